"""Estimates how long a layer takes under a tiling. That only ranks them: every tiling is right.

The weights were fitted to times on an NVIDIA GPU standing in; docs/dev/tiled-kernels.md says how.
"""

import math
from functools import cached_property

from .problems import Problem, ceil_div
from .tilings import WORD_BYTES, Layout, patch_shape

_SPARE_REGISTERS = 24
_SQUARE_REGISTERS = 16  # For transposing a square.
_UNIT_SHARED_BYTES, _UNIT_REGISTERS = 64 * 1024, 64 * 1024  # Of a compute unit.

# Cycles for 32 lanes:
_READ, _BROADCAST = 0.75, 0.35  # to read a word of a fragment, or one that several lanes share;
_LOAD, _STORE = 2.1, 13.5  # to load from memory, and to finish and store outputs;
_SCATTERED, _SORTED = 3, 15  # more for a load with an address of its own, or of weights to sort.
# Cycles for a word that is copied, for a line that a step starts, and for a sum on its way out.
_WORD, _LINE, _SUM = 0.03, 0.55, 0.09
_LATENCY, _LAUNCH = 115, 3500  # Of a step and of the kernel, in cycles.
_ALONE = 1.25  # The time that a lone wave waits, for each cycle that it works.
_PLAIN_SHARE = 0.6  # GPUs issue more multiply-adds than the instruction's record says.


class Costs:
    """What a block needs under a tiling. Counts of instructions are for one thread and step."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem, self.layout = problem, layout
        tiling = self._tiling = layout.tiling
        self._is_scattered = problem.is_scattered and not tiling.box
        self._period = problem.taps // tiling.taps if tiling.box else 1
        self._patch = patch_shape(tiling.box, problem.window) if tiling.box else [tiling.rows]
        # The terms of a panel, of the left and the right operand.
        self._copied = (
            math.prod(self._patch) * tiling.depth,
            math.prod(tiling.size[1:]) * tiling.taps,
        )

    @cached_property
    def shared_bytes(self) -> int:
        problem, layout, tiling = self._problem, self.layout, self._tiling
        stride = problem.window[-1].stride if tiling.box else 1
        lines = math.prod(self._patch[:-1]) * ceil_div(self._patch[-1], stride) * stride
        cells = lines * layout.pitch(tiling.depth)
        cells += tiling.columns * layout.pitch(tiling.depth * tiling.taps)
        cells += (lines + tiling.columns) * layout.vector // 2 * problem.transposes  # Their skew.
        return max(cells // layout.per_word, layout.sum_words(layout.fragments[1])) * WORD_BYTES

    @cached_property
    def registers(self) -> int:
        layout = self.layout
        sums = math.prod(layout.fragments) * len(layout.instruction.sums(0))
        staged = sum(
            loads * (max(1, width // layout.per_word) + (width > 1))
            for loads, width in zip(self._loads, self._widths, strict=True)
        )
        addresses = self._loads[0] * 2 * self._is_scattered
        squares = _SQUARE_REGISTERS * self._problem.transposes
        squares *= 3 if layout.span > layout.vector else 1  # Or gfx11 spills.
        return sums + self._fragment_words + staged + addresses + squares + _SPARE_REGISTERS

    def cycles(self, problem: Problem, units: int) -> float:
        """Returns the time for the same layer at any size, on a GPU of so many compute units."""
        tiling, period = self._tiling, self._period
        tiles = problem.boxes(tiling.box) if tiling.box else ceil_div(problem.rows, tiling.rows)
        share = ceil_div(problem.batches * tiles * ceil_div(problem.columns, tiling.columns), units)
        steps = ceil_div(problem.terms, tiling.depth * tiling.taps * period) * period
        matrix, memory, end = self._work
        busy = steps * math.hypot(matrix, memory) + end
        waiting = (steps * (matrix + memory) + end) * _ALONE / math.prod(tiling.waves)
        rounds = max(1, share / self._resident_blocks)
        return _LAUNCH + share * busy + rounds * (steps * _LATENCY + waiting)

    @cached_property
    def _widths(self) -> tuple[int, int]:
        vector = self.layout.vector
        if self._tiling.box:
            return vector if self._problem.channels_last else 1, vector
        left, right = (min(width, vector) for width in self._problem.widths)
        return left, right

    @cached_property
    def _loads(self) -> list[int]:
        vector, threads = self.layout.vector, self.layout.threads
        return [
            ceil_div(terms, threads * vector) * (vector // width)
            for terms, width in zip(self._copied, self._widths, strict=True)
        ]

    @cached_property
    def _fragment_words(self) -> int:
        layout, instruction = self.layout, self.layout.instruction
        lines = len(instruction.a_lines(0)), len(instruction.b_lines(0))
        count = sum(n * each for n, each in zip(layout.fragments, lines, strict=True))
        return count * layout.span // layout.per_word

    @cached_property
    def _resident_blocks(self) -> int:
        registers = (self.registers + _SPARE_REGISTERS) * self.layout.threads
        return max(1, min(_UNIT_SHARED_BYTES // self.shared_bytes, _UNIT_REGISTERS // registers))

    @cached_property
    def _work(self) -> tuple[float, float, float]:
        """The cycles of a block for a step's products, for its data, and for the epilogue."""
        problem, tiling, layout = self._problem, self._tiling, self.layout
        instruction, outputs = layout.instruction, tiling.rows * tiling.columns
        matrix = outputs * tiling.depth * tiling.taps / instruction.rate
        matrix *= _PLAIN_SHARE if instruction.is_per_lane else 1
        stores = outputs / math.gcd(problem.store_run, layout.vector, outputs // layout.threads)
        return (
            matrix,
            self._memory_cycles(),
            outputs * tiling.waves[2] * _SUM + stores / 32 * _STORE,
        )

    def _memory_cycles(self) -> float:
        problem, tiling, layout = self._problem, self._tiling, self.layout
        instruction, (left, right) = layout.instruction, self._loads
        turns = tiling.taps * layout.turns
        reads = turns * self._fragment_words * (_BROADCAST if instruction.is_per_lane else _READ)
        sorts_taps = bool(tiling.box) and not problem.channels_last
        loads = left / self._period * (_LOAD + _SCATTERED * self._is_scattered)
        loads += right * (_LOAD + _SORTED * sorts_taps)
        words = (self._copied[0] / self._period + self._copied[1]) / layout.per_word
        lines = 0 if sorts_taps or problem.transposes else words * layout.per_word / tiling.depth
        return (reads + loads) * layout.threads / 32 + words * _WORD + lines * _LINE
