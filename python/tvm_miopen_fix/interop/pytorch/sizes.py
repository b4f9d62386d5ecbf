"""Computes the symbolic numbers of a graph from the tensors and integers of one call."""

import functools
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

from ...errors import ModelError
from .nodes import SYMBOLIC

_PYTHON_TYPES = dict(zip(SYMBOLIC, (int, float, bool), strict=True))


def known_equal(first: Sequence[int], second: Sequence[int]) -> bool:
    """Compares sizes without adding a guard."""
    return all(statically_known_true(a == b) for a, b in zip(first, second, strict=True))


def symbols_in(numbers: Any) -> set[sympy.Symbol]:
    """Returns the symbols of the numbers in nested lists and tuples."""
    symbolic = (each for each in pytree.tree_leaves(numbers) if isinstance(each, SYMBOLIC))
    return {symbol for number in symbolic for symbol in number.node.expr.free_symbols}


def places_of_symbols(fakes: Sequence[Any]) -> dict[sympy.Symbol, tuple[int, int | None]]:
    """Returns for each symbol the value that tells it, with the axis if that is a tensor."""
    places: dict[sympy.Symbol, tuple[int, int | None]] = {}
    for position, fake in enumerate(fakes):
        for axis, size in enumerate(fake.shape) if torch.is_tensor(fake) else [(None, fake)]:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                places.setdefault(size.node.expr, (position, axis))
    return places


class Formulas:
    """Gives nested lists of symbolic numbers their values."""

    def __init__(self, numbers: Any, fakes: Sequence[Any]) -> None:
        """`fakes` stand for the values that each call gives."""
        places = places_of_symbols(fakes)
        symbols = list(symbols_in(numbers))
        if not places.keys() >= set(symbols):
            raise ModelError("It returns a number or a size that is read from a tensor.")
        self._places = [places[symbol] for symbol in symbols]
        leaves, structure = pytree.tree_flatten(numbers)
        formulas = [
            (_PYTHON_TYPES[type(leaf)], leaf.node.expr) if isinstance(leaf, SYMBOLIC) else leaf
            for leaf in leaves
        ]

        @functools.lru_cache(maxsize=256)  # SymPy is slow.
        def evaluate(*sizes: int) -> Any:
            known = dict(zip(symbols, map(sympy.Integer, sizes), strict=True))
            values = (f[0](f[1].xreplace(known)) if isinstance(f, tuple) else f for f in formulas)
            return pytree.tree_unflatten(values, structure)

        self._evaluate = evaluate

    def __call__(self, values: Sequence[Any]) -> Any:
        return self._evaluate(
            *(values[at] if axis is None else values[at].shape[axis] for at, axis in self._places)
        )
