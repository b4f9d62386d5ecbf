"""Tries expressions on many values of the symbolic sizes, to tell what is worth assuming.

No result depends on the samples: what is assumed because of them is checked at run time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....tvm_compat import tir
from ....tvm_compat.types import Size
from .expressions import Number, as_python, fingerprint, is_number, is_symbol, kind_of, operands_of

Column = NDArray[np.float64]

_COUNT = 4096
_WITH_EMPTY_INPUTS = 256  # In the first so many samples, an input's size may be 0.
_FEWEST = 128  # Fewer say too little about the sizes that users will choose.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Mod": np.fmod},
    **{"FloorDiv": np.floor_divide, "FloorMod": np.mod, "Min": np.minimum, "Max": np.maximum},
    **{"EQ": np.equal, "NE": np.not_equal, "LT": np.less, "LE": np.less_equal},
    **{"GT": np.greater, "GE": np.greater_equal, "Cast": np.asarray},
    **{"And": np.logical_and, "Or": np.logical_or, "Not": np.logical_not},
    **{"Select": np.where, "if_then_else": np.where, "fabs": np.abs, "sqrt": np.sqrt},
    **{"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "nearbyint": np.rint},
    **{"round": np.rint, "pow": np.power, "log": np.log, "exp": np.exp},
}


class Samples:
    """A table with a column for each symbol, and a row for each imagined run of the model."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._columns: dict[int, Column] = {}
        self._possible = np.ones(_COUNT, bool)

    def copy(self) -> "Samples":
        samples = Samples()
        samples._random, samples._columns = self._random, dict(self._columns)
        samples._possible = self._possible
        return samples

    def add_input_size(self, symbol: Size) -> None:
        column = self._draw()
        column[:_WITH_EMPTY_INPUTS] *= self._random.integers(0, 2, _WITH_EMPTY_INPUTS)
        self._columns[fingerprint(symbol)] = column

    def define(self, symbol: Size, value: Size) -> None:
        self._columns[fingerprint(symbol)] = self._evaluate(value)

    def values(self, number: Number, *, with_empty_inputs: bool = False) -> Column:
        """Its value in each run that passes the checks so far."""
        first = 0 if with_empty_inputs else _WITH_EMPTY_INPUTS
        return self._evaluate(number)[first:][self._possible[first:]]

    def assume(self, condition: Number) -> None:
        """Forgets the runs in which the condition is false, if enough are left."""
        possible = self._possible & (self._evaluate(condition) == 1)
        if possible[_WITH_EMPTY_INPUTS:].sum() >= _FEWEST:
            self._possible = possible

    def _draw(self) -> Column:
        """Tiny, ordinary and huge sizes, and the multiples of 64 that many networks need."""
        kind = np.arange(_COUNT) % 4
        exponent = self._random.uniform(0, np.array([4, 12, 24, 7])[kind])
        column: Column = np.floor(2**exponent) * np.where(kind == 3, 64, 1)
        return column

    @np.errstate(all="ignore")
    def _evaluate(self, number: Number) -> Column:
        if is_number(number := as_python(number)):
            return np.full(_COUNT, float(number))
        if is_symbol(number):
            if (key := fingerprint(number)) not in self._columns:  # It depends on data.
                self._columns[key] = self._draw() * (self._random.random(_COUNT) > 0.1)
            return self._columns[key]
        if (operation := _OPERATIONS.get(kind_of(number))) is None:
            return self._draw()
        column = np.asarray(operation(*map(self._evaluate, operands_of(number))), np.float64)
        return np.trunc(column) if tir.dtype_of(number).startswith("int") else column
