"""The table of our converters for Relax. A module enters its own when it is imported."""

from collections.abc import Callable
from typing import Any, TypeAlias

from .node import Node

# It gives the node's output or a list of them: expressions, arrays, or None for an unused one.
Converter: TypeAlias = Callable[[Node], Any]

_CONVERTERS: dict[tuple[str, str], Converter] = {}


def converter(*operators: str, domain: str = "") -> Callable[[Converter], Converter]:
    """Makes the decorated function the converter of these operators, in place of TVM's."""

    def register(function: Converter) -> Converter:
        for operator in operators:
            if _CONVERTERS.setdefault((domain, operator), function) is not function:
                raise ValueError(f"{operator} has two converters.")
        return function

    return register


def find_converter(operator: str, domain: str = "") -> Converter | None:
    return _CONVERTERS.get((domain, operator))


def our_operators(domain: str = "") -> set[str]:
    return {operator for own_domain, operator in _CONVERTERS if own_domain == domain}
