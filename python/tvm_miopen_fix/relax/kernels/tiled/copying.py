"""Copies a panel to shared memory, through registers."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import PrimExpr, Stmt
from .. import indices
from ..code import Register, Value
from ..evaluation import Point
from ..indices import Index, index
from ..integers import Condition, all_within, both
from ..memory import last_indices
from ..sizes import ORDINARY_ELEMENTS
from ..stages import Tensor
from .launching import TileLaunch
from .panels import Panel
from .tilings import Layout
from .words import SharedMemory, as_type, vector_at, word


class Copier:
    """Loads a panel ahead of time, and stores it when the last one is no longer read.

    Where the sizes are ordinary, every load is made, from the tensor's start if need be, and zeros
    are put in at the store. So the loads have no branches, and nothing waits for them early.
    """

    def __init__(
        self, launch: TileLaunch, layout: Layout, panel: Panel, tensor: Tensor, ordinary: bool
    ) -> None:
        code = self._code = launch.code
        self._layout, self._panel, self._tensor = layout, panel, tensor.stored
        self._ordinary, self._is_small, self._integer = ordinary, launch.is_small, launch.integer
        self._width, self._elements = panel.unit(layout.vector)
        self._corners = list(_corners(panel, launch.thread, layout.threads))
        self._per_word = min(self._width, layout.per_word)  # A lone half has a word to itself.
        self._words = len(self._elements) // self._per_word
        self._staged = code.array("uint32", len(self._corners) * self._words)
        self._masks: dict[tuple[int, int], Register] = {}  # By unit and position.

    def load(self, period: Index) -> None:
        code, width, panel = self._code, self._width, self._panel
        for unit, corner in enumerate(self._corners):
            for first in range(0, len(self._elements), width):
                element, offset = self._elements[first], index(0)
                if first == 0 or not panel.is_dense:
                    base, exists = self._address(period, _moved(corner, element), (unit, first))
                else:
                    strides = (axis.stride or index(0) for axis in panel.axes)
                    offset = sum(map(Index.__mul__, strides, element), offset)
                target = unit * self._words + first // self._per_word
                with code.when(exists):
                    further = self._bounded(self._integer(offset // width))
                    code.do(partial(self._load, target), base, further)

    def store(self, shared: SharedMemory, first_cell: int) -> None:
        code, panel, per_word = self._code, self._panel, self._layout.per_word
        axis, length = panel.terms, panel.axes[panel.terms].unit
        words = length // per_word
        packed = code.array("uint32", words)
        for unit, corner in enumerate(self._corners):
            for first in (element for element in self._elements if element[axis] == 0):
                run = ((*first[:axis], term, *first[axis + 1 :]) for term in range(length))
                positions = list(map(self._elements.index, run))
                for k in range(words):
                    parts = positions[k * per_word : (k + 1) * per_word]
                    code.do(partial(self._pack, Register(packed, k), unit, parts))
                start = (panel.cell(_moved(corner, first)) + first_cell) // per_word
                shared.write(start, words, packed, 0)

    def _address(
        self, period: Index, point: Point, key: tuple[int, int]
    ) -> tuple[Value, Condition]:
        """Returns the number of an element's vector, and the condition for loading it."""
        code = self._code
        address, nonzero, present = self._panel.place(period, point)
        assert address.alignment % self._width == 0
        counts = all_within(code, nonzero)
        exists = both(code, all_within(code, present), counts)
        if nonzero:  # Even where this period needs no test, a later one may.
            if key not in self._masks:
                self._masks[key] = code.register("bool")
            known = code.constant("bool", counts) if isinstance(counts, bool) else counts
            code.write(self._masks[key], known)
        vector = self._integer(address // self._width)
        if self._ordinary and exists is not True:
            zero = code.constant(vector.dtype, 0)
            vector = code.select(exists, vector, zero) if isinstance(exists, Value) else zero
        vector = self._bounded(vector)
        vector.needs_register = True
        return vector, self._ordinary or exists

    def _bounded(self, vector: Value) -> Value:
        """Shows LLVM the range of an address, so that a load takes 32 bits from a common base."""
        if not self._is_small:
            return self._code.cast(vector, "int64")
        limit = self._code.constant("int32", ORDINARY_ELEMENTS // self._width - 1)
        return self._code.value("int32", tirx.bitwise_and, vector, limit)

    def _load(self, target: int, base: PrimExpr, offset: PrimExpr) -> Stmt:
        width, words = self._width, self._width // self._per_word
        where = last_indices(self._tensor, 0, width, base + offset)
        value: PrimExpr = tirx.BufferLoad(self._tensor, where)
        if self._per_word < self._layout.per_word:
            value = tir.reinterpret("uint16", value).astype("uint32")
        return tirx.BufferStore(
            self._staged, as_type("uint32", words, value), vector_at(target, words)
        )

    def _pack(self, target: Register, unit: int, positions: Sequence[int]) -> Stmt:
        """Makes one word of the elements at these positions in a unit."""
        first = positions[0]
        if list(positions) == list(range(first, first + self._per_word)):
            return target.store(self._word(unit, first))
        low, high = (self._half(unit, position) for position in positions)
        return target.store(low | high << word(16))

    def _word(self, unit: int, position: int) -> PrimExpr:
        """Returns the word that an element was loaded to, or zero."""
        value = Register(self._staged, unit * self._words + position // self._per_word).load()
        first = 0 if self._panel.is_dense else position - position % self._width
        mask = self._masks.get((unit, first))
        if mask is None:
            return value
        return value & tirx.Select(mask.load(), word(2**32 - 1), word(0))

    def _half(self, unit: int, position: int) -> PrimExpr:
        value = self._word(unit, position)
        if self._per_word == 1:
            return value
        return value >> word(16) if position % 2 else value & word(0xFFFF)


def _corners(panel: Panel, thread: Index, threads: int) -> Iterator[Point]:
    """Yields the first element of each of a thread's units. Surplus threads repeat other units."""
    outer, *inner = (axis.extent // axis.unit for axis in panel.axes)
    across = math.prod(inner)
    for first in range(0, outer * across, threads):
        line, rest = indices.divide(thread + first, index(across))
        line = indices.minimum(line, index(outer - 1))
        corner = (line, *indices.split(rest, list(map(index, inner))))
        yield tuple(at * axis.unit for at, axis in zip(corner, panel.axes, strict=True))


def _moved(corner: Point, steps: Sequence[int]) -> Point:
    return tuple(at + step for at, step in zip(corner, steps, strict=True))
