"""Finds what an export has assumed about the sizes that it leaves symbolic.

`torch.export` follows one side of `if x.shape[2] % 2:`, and the ONNX model says nothing of that.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils._sympy.functions import Mod, PythonMod
from torch.utils._sympy.value_ranges import ValueRanges

from .nodes import arguments_of, value_of
from .onnx_formulas import Axes

_LARGEST_SIZE = 1 << 62


@dataclass(frozen=True)
class Assumptions:
    axes: Axes
    conditions: list[sympy.Basic]


@contextmanager
def noting_branches() -> Iterator[list[sympy.Basic]]:
    """Yields a list that gets the conditions on sizes which a module's own code finds true.

    PyTorch's guards lack those that one of its operators has happened to ask first.
    """
    taken: list[sympy.Basic] = []
    original = torch.SymBool.__bool__

    def decide(condition: torch.SymBool) -> bool:
        holds = bool(original(condition))
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] != "torch":
            taken.append(condition.node.expr if holds else sympy.Not(condition.node.expr))
        return holds

    torch.SymBool.__bool__ = decide
    try:
        yield taken
    finally:
        torch.SymBool.__bool__ = original


def assumptions_of(program: ExportedProgram, branches: Sequence[sympy.Basic]) -> Assumptions:
    """Returns the conditions under which the program does what its module does."""
    sizes = {
        (node.name, axis): size.node
        for node in arguments_of(program.graph_module)
        if node.name in program.graph_signature.user_inputs and torch.is_tensor(value_of(node))
        for axis, size in enumerate(value_of(node).shape)
        if isinstance(size, torch.SymInt)
    }
    if not sizes:
        return Assumptions({}, [])
    known = next(iter(sizes.values())).shape_env
    guards = (guard.expr for guard in known.guards if not _only_excludes_0_or_1(guard.expr))
    conditions = [known.replace(condition) for condition in (*branches, *guards)]

    axes = {size.expr: place for place, size in sizes.items() if size.expr.is_Symbol}
    solved: dict[sympy.Symbol, sympy.Basic] = {}
    for place, size in sizes.items():
        for symbol in size.expr.free_symbols:
            conditions += _within(symbol, known.var_to_range[symbol])
        if not size.expr.is_Symbol:  # As for `2 * Dim("half")`, or a size that the exporter fixed.
            axes[length := sympy.Dummy(integer=True)] = place
            conditions.append(sympy.Eq(length, size.expr))
            for symbol in size.expr.free_symbols - axes.keys() - solved.keys():
                solved[symbol] = sympy.floor(sympy.solve(size.expr - length, symbol)[0])
    conditions = [condition.xreplace(solved) for condition in dict.fromkeys(conditions)]
    return Assumptions(axes, [c for c in conditions if set() < c.free_symbols <= axes.keys()])


def _only_excludes_0_or_1(guard: sympy.Basic) -> bool:
    """PyTorch's operators ask that to work out strides. The ONNX model holds for those sizes."""
    if not guard.is_Relational or not (guard := guard.canonical).rhs.is_Number:
        return False
    highest = {"!=": 1, ">": 1, ">=": 2}.get(guard.rel_op)
    return highest is not None and bool(guard.rhs <= highest) and not guard.has(Mod, PythonMod)


def _within(symbol: sympy.Symbol, limits: ValueRanges) -> list[sympy.Basic]:
    lower = [symbol >= limits.lower] if limits.lower > 2 else []
    return [*lower, *([symbol <= limits.upper] if limits.upper < _LARGEST_SIZE else [])]
