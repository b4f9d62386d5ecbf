"""Decides which operators around a half-precision reduction compute in float32.

Exporters spell a norm as `sqrt(mean(x * x) + epsilon)`. A float32 accumulator does not save that:
the square overflows before it, or the sum after it. So the operator that feeds a reduction, and the
arithmetic on its result, are widened too.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

HALF_DTYPES = ("float16", "bfloat16")


def wide_type(dtype: str) -> str:
    """Returns the type in which values of `dtype` are computed and summed."""
    return "float32" if dtype in HALF_DTYPES else dtype


class Role(enum.Enum):
    REDUCTION = enum.auto()
    PRODUCT = enum.auto()  # Elementwise, with a result that can be far larger than its operands.
    ARITHMETIC = enum.auto()  # Any other elementwise operator.
    VIEW = enum.auto()
    OTHER = enum.auto()


# Relay and Relax name most of these alike.
REDUCTIONS = ("sum", "mean", "variance", "std", "prod")
PRODUCTS = ("multiply", "power", "square", "exp")
_ROLES = {
    **dict.fromkeys(REDUCTIONS, Role.REDUCTION),
    **dict.fromkeys(PRODUCTS, Role.PRODUCT),
    **dict.fromkeys(("add", "subtract", "divide", "negative", "abs"), Role.ARITHMETIC),
    **dict.fromkeys(("sqrt", "rsqrt", "log", "maximum", "minimum", "clip"), Role.ARITHMETIC),
    **dict.fromkeys(("reshape", "expand_dims", "squeeze"), Role.VIEW),
}


def role_of(operator: str | None, dtype: str | None) -> Role:
    """The role of an operator whose result has the type `dtype`."""
    return _ROLES.get(operator or "", Role.OTHER) if dtype in HALF_DTYPES else Role.OTHER


@dataclass(frozen=True)
class Node:
    """One value of a graph. Equal shapes mean that the values have the same size."""

    role: Role
    operands: Sequence[Hashable]
    shape: str


@dataclass(frozen=True)
class WideValues:
    """The values of a graph that are computed in float32."""

    computed_wide: set[Hashable]
    # Those of them that reach the others unrounded.
    passed_wide: set[Hashable]


def choose_wide_values(graph: Mapping[Any, Node]) -> WideValues:
    """Chooses the values to compute in float32, in a graph that lists operands before their users.

    Only a reduction's small result stays in float32 between kernels. A reduction that has no such
    neighbours is left out.
    """
    users = defaultdict(set)
    for value, node in graph.items():
        for operand in node.operands:
            users[operand].add(value)

    def feeds_arithmetic(value: Hashable) -> bool:
        return any(
            graph[user].role in (Role.PRODUCT, Role.ARITHMETIC)
            or (graph[user].role is Role.VIEW and feeds_arithmetic(user))
            for user in users[value]
        )

    def products_before(value: Hashable) -> set[Hashable]:
        found = {
            operand
            for operand in graph[value].operands
            if operand in graph and graph[operand].role is Role.PRODUCT and len(users[operand]) == 1
        }
        return found.union(*map(products_before, found))

    statistics: set[Hashable] = set()
    products: set[Hashable] = set()
    rounded: set[Hashable] = set()
    for value, node in graph.items():
        shapes = [graph[operand].shape for operand in node.operands if operand in statistics]
        if node.role is Role.REDUCTION:
            products |= (before := products_before(value))
            if before or shapes or feeds_arithmetic(value):
                statistics.add(value)
        elif shapes and node.role is Role.VIEW:
            if feeds_arithmetic(value):
                statistics.add(value)
        elif shapes and node.role is not Role.OTHER:
            (statistics if node.shape in shapes else rounded).add(value)
    return WideValues(statistics | products | rounded, statistics | products)
