"""A wave's part of a tile: its sums, the instructions that add to them, and their way out."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import NamedTuple

from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import Buffer, PrimExpr, Stmt
from .. import builders, indices
from ..code import Code, Register
from ..evaluation import Point
from ..indices import Index, index
from ..integers import repeat
from .panels import Panel
from .tilings import Layout
from .words import WORDS_IN_A_VECTOR, SharedMemory, as_type, vector_at, word

Loop = Callable[[Index], AbstractContextManager[Index]]
# In longer straight code LLVM reads so far ahead that it runs out of registers.
_MOST_MULTIPLY_ADDS, _MOST_MATRIX_INSTRUCTIONS = 256, 96
_MOST_WITH_LONG_FRAGMENTS = 16  # Those of gfx11 take twice the registers.


class Source(NamedTuple):
    """Where the lines of one side lie."""

    shared: SharedMemory
    start: Callable[[Index, Point], Index]  # Of a line, for a tap.


def source_of(shared: SharedMemory, step: Index, panel: Panel, first: int = 0) -> Source:
    """Returns the lines of a panel that starts at the cell `first`."""
    return Source(shared, lambda line, tap: panel.start(line, step, tap) + first)


class Wave:
    """The fragments of the waves take turns along each side of the tile."""

    def __init__(self, code: Code, layout: Layout, thread: Index) -> None:
        self._code, self._layout = code, layout
        instruction = self._instruction = layout.instruction
        shape = list(map(index, (layout.tiling.waves[2], *layout.waves)))
        self._share, *self._position = indices.split(thread // instruction.lanes, shape)
        self._lane = thread % instruction.lanes
        self._lines = instruction.a_lines(self._lane), instruction.b_lines(self._lane)
        self._count = len(instruction.sums(0))
        self._words = layout.span // layout.per_word
        self._operands = [self.new_operand(side) for side in (0, 1)]
        self._sums = code.array("float32", math.prod(layout.fragments) * self._count)
        self.clear()

    def clear(self) -> None:
        size, zero = math.prod(self._layout.fragments) * self._count, tirx.const(0, "float32")
        self._code.do(lambda: _for_each([size], partial(tirx.BufferStore, self._sums, zero)))

    def sum(self, inner: int, outer: int, position: int) -> Register:
        """Returns one of the lane's sums, in the fragment with these numbers on the two sides."""
        fragment = inner * self._layout.fragments[1] + outer
        return Register(self._sums, fragment * self._count + position)

    def outer_lines(self) -> list[Index]:
        """Returns the lines of the outer side that the lane has, fragment by fragment."""
        return self._lines_of(1)

    def new_operand(self, side: int) -> Buffer:
        """Returns registers for one turn's terms of each of the lane's lines on a side."""
        lines = self._layout.fragments[side] * len(self._lines[side])
        return self._code.array("uint32", lines * self._words)

    def multiply(self, sources: Sequence[Source], window: Sequence[int], rolled: Loop) -> None:
        """Adds the products of one step. `sources` are those of the inner and the outer side."""
        code, layout, instruction = self._code, self._layout, self._instruction
        counts, body = (*window, layout.turns), self._body
        most = _MOST_MULTIPLY_ADDS if instruction.is_per_lane else _MOST_MATRIX_INSTRUCTIONS
        most = _MOST_WITH_LONG_FRAGMENTS if layout.span > layout.vector else most
        with ExitStack() as loops:
            counters = []
            for level, count in enumerate(counts):
                is_short = math.prod([*counts[level:], *body]) <= most
                loop = repeat(code, index(count)) if is_short else rolled(index(count))
                counters.append(loops.enter_context(loop))
            *tap, turn = counters
            for side, source in enumerate(sources):
                self.read(side, source, turn, self._operands[side], tuple(tap))
            code.do(lambda: _for_each(body, partial(self._add, self._operands)))

    def multiply_held(self, inner: Source, outer: Sequence[Buffer]) -> None:
        """Like `multiply`, for an outer side that is in registers already, turn by turn."""
        for turn, held in enumerate(outer):
            self.read(0, inner, index(turn), self._operands[0])
            add = partial(self._add, (self._operands[0], held))
            self._code.do(partial(_for_each, self._body, add))

    def read(self, side: int, source: Source, turn: Index, into: Buffer, tap: Point = ()) -> None:
        layout, instruction = self._layout, self._instruction
        term = (turn * layout.tiling.waves[2] + self._share) * layout.span * instruction.parts
        term += instruction.part(self._lane) * layout.span
        for position, line in enumerate(self._lines_of(side)):
            word = (source.start(line, tap) + term) // layout.per_word
            source.shared.read(word, self._words, into, position * self._words)

    def write_sums(
        self, shared: SharedMemory, fragments: range, cell: Callable[[Index, Index, Index], Index]
    ) -> None:
        """Stores some fragments of the outer side. `cell` places a share and two lines."""
        layout, sums, zero = self._layout, self._instruction.sums(0), index(0)
        neighbours = next((k for k, at in enumerate(sums) if at != (k, 0)), len(sums))
        width = min(neighbours, WORDS_IN_A_VECTOR)
        a, b = self._instruction.sums(self._lane)[0]
        corner = cell(self._share, self._first_line(0, 0) + a, self._first_line(1, 0) + b)

        def distance(a: int, b: int) -> int:
            return cell(zero, index(a), index(b)).offset

        rows, columns = (self._first_line(side, 1) - self._first_line(side, 0) for side in (0, 1))
        steps = distance(rows.offset, 0), distance(0, columns.offset)

        def store(first: PrimExpr, at: Sequence[PrimExpr]) -> Stmt:
            own = (at[0] * layout.fragments[1] + at[1] + fragments.start) * self._count
            place = first + at[0] * steps[0] + at[1] * steps[1]
            stores = []
            for k in range(0, self._count, width):
                value = tirx.BufferLoad(self._sums, vector_at(own + k, width))
                stores.append(shared.store(place + distance(*sums[k]), width, value))
            return builders.sequence(stores)

        counts = [layout.fragments[0], len(fragments)]
        shared.access(corner, width, lambda first: _for_each(counts, partial(store, first)))

    @property
    def _body(self) -> list[int]:
        """The instructions of one turn, along the terms and the two sides."""
        return [self._layout.span // self._instruction.terms, *self._layout.fragments]

    def _lines_of(self, side: int) -> list[Index]:
        lines = itertools.product(range(self._layout.fragments[side]), self._lines[side])
        return [self._first_line(side, fragment) + line for fragment, line in lines]

    def _first_line(self, side: int, fragment: int) -> Index:
        turn = self._position[side] + fragment * self._layout.waves[side]
        return turn * self._instruction.shape[side]

    def _add(self, arrays: Sequence[Buffer], at: Sequence[PrimExpr]) -> Stmt:
        instruction, (turn, *fragments) = self._instruction, at
        words = instruction.terms // self._layout.per_word
        operands = [
            tirx.BufferLoad(
                array, vector_at((fragment * len(lines) + k) * self._words + turn * words, words)
            )
            for array, fragment, lines in zip(arrays, fragments, self._lines, strict=True)
            for k in range(len(lines))
        ]
        first = (fragments[0] * self._layout.fragments[1] + fragments[1]) * self._count
        where = vector_at(first, self._count)
        total: PrimExpr = tirx.BufferLoad(self._sums, where)
        if instruction.intrinsic is None:
            for a, b in zip(*(_floats(bits, instruction.dtype) for bits in operands), strict=True):
                total = a * b + total
        else:
            dtype = "int16" if instruction.dtype == "bfloat16" else instruction.dtype
            total = tirx.call_llvm_pure_intrin(
                tir.dtype_of(total),
                instruction.intrinsic,
                *(as_type(dtype, instruction.terms, operand) for operand in operands),
                total,
                *(tirx.const(0, flag) for flag in instruction.flags),
            )
        return tirx.BufferStore(self._sums, total, where)


def _floats(bits: PrimExpr, dtype: str) -> list[PrimExpr]:
    """Returns the numbers in a word, as float32."""
    if dtype == "float32":
        return [tir.reinterpret(dtype, bits)]
    if dtype == "bfloat16":
        return [tir.reinterpret("float32", b) for b in (bits << word(16), bits & word(0xFFFF0000))]
    halves = (half.astype("uint16") for half in (bits, bits >> word(16)))
    return [tir.reinterpret(dtype, half).astype("float32") for half in halves]


def _for_each(counts: Sequence[int], body: Callable[[Sequence[PrimExpr]], Stmt]) -> Stmt:
    """Returns nested loops that TVM unrolls late, so that the arrays end up in registers."""
    variables = [tirx.Var("k", "int32") for _ in counts]
    statement = body(variables)
    for variable, count in reversed(list(zip(variables, counts, strict=True))):
        statement = tirx.For(variable, 0, count, tirx.ForKind.UNROLLED, statement)
    return statement
