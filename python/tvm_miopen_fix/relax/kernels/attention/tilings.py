"""A tiling of fused attention, and where it puts the scores among the lanes."""

import math
from dataclasses import dataclass
from functools import cached_property

from ....rocm.matrix_instructions import MatrixInstruction
from ..builders import bytes_of
from ..indices import Index
from ..memory import VECTOR_BYTES
from ..tiled.tilings import WORD_BYTES, LayerTiling, Layout

_SPARE_REGISTERS = 32
_FRAGMENTS_AHEAD = 4  # That LLVM reads before a matrix instruction needs them.


@dataclass(frozen=True)
class FusedTiling:
    """A block has so many queries, which its waves share out, and takes so many keys in a step."""

    queries: int
    keys: int
    waves: int

    def __str__(self) -> str:
        return f"{self.queries} queries x {self.keys} keys waves {self.waves}"


@dataclass(frozen=True)
class FusedLayout:
    """Both products have the queries on their outer side, so a lane keeps its queries throughout.

    The lanes that have sums of one query are its *holders*.
    """

    tiling: FusedTiling
    instruction: MatrixInstruction
    depth: int  # The features of a key,
    width: int  # and of a value.

    @cached_property
    def scoring(self) -> Layout:
        """The product of the keys and the queries."""
        instruction = self.instruction
        unit = VECTOR_BYTES // bytes_of(instruction.dtype) if instruction.is_per_lane else 16
        return self._product(self.tiling.keys, _padded(self.depth, unit))

    @cached_property
    def weighing(self) -> Layout:
        """The product of the values and the weights."""
        return self._product(_padded(self.width, self.instruction.shape[0]), self.tiling.keys)

    @cached_property
    def held(self) -> int:
        """How many sums of a query one holder has in a fragment."""
        return len(self.instruction.sums(0)) // len(self.instruction.b_lines(0))

    @cached_property
    def holders(self) -> int:
        return self.instruction.shape[0] // self.held

    @cached_property
    def holder_bits(self) -> list[int]:
        """The bits of a lane's number in which the holders of a query differ."""
        lines, bits = self.instruction.b_lines, range(self.instruction.lanes.bit_length() - 1)
        return [1 << bit for bit in bits if lines(1 << bit) == lines(0)]

    @cached_property
    def run(self) -> int:
        """How many neighbouring keys a holder has."""
        return min(self.scoring.vector, self.tiling.keys // self.holders)

    @property
    def keeps_weights(self) -> bool:
        """Whether each lane computes just those weights that the second product needs from it."""
        return self.holders == self.instruction.parts

    @property
    def keeps_queries(self) -> bool:
        """Whether the queries stay in registers."""
        return not self.instruction.is_per_lane

    def holder(self, lane: Index) -> Index:
        first: Index = self.instruction.sums(lane)[0][0]
        return first // self._steps[0]

    def line_for(self, position: Index, run: int) -> Index:
        """Returns the inner line for a key or feature, such that each holder gets runs of them."""
        if run == self.held and self._steps[1] == 1:
            return position
        reach, held = run * self.holders, self.held
        within = position % run
        fragment = position // reach * (run // held) + within // held
        line = position % reach // run * self._steps[0] + within % held * self._steps[1]
        return fragment * self.instruction.shape[0] + line

    @cached_property
    def shared_bytes(self) -> int:
        """An estimate, as if every panel were transposed."""

        def cells(lines: int, layout: Layout) -> int:
            return lines * layout.pitch(layout.tiling.depth) + lines // 8 * layout.vector

        queries, keys = (cells(n, self.scoring) for n in (self.tiling.queries, self.tiling.keys))
        weights = 0 if self.keeps_weights else cells(self.tiling.queries, self.weighing)
        *others, largest = sorted([keys, cells(self.weighing.lines[0], self.weighing), weights])
        largest = max(largest, queries) if self.keeps_queries else largest + queries
        return (sum(others) + largest) * WORD_BYTES // self.scoring.per_word

    @cached_property
    def registers(self) -> int:
        scoring, weighing, instruction = self.scoring, self.weighing, self.instruction
        count = len(instruction.sums(0))
        sums = sum(math.prod(layout.fragments) * count for layout in (scoring, weighing))
        lines = scoring.fragments[1] * len(instruction.b_lines(0))
        ahead = math.inf if instruction.is_per_lane else _FRAGMENTS_AHEAD
        inner = max(int(min(each.fragments[0], ahead)) * each.span for each in (scoring, weighing))
        outer = lines * scoring.span * (scoring.turns if self.keeps_queries else 1)
        staged = self.tiling.keys * max(self.depth, self.width) // scoring.threads
        # Each score may have a mask beside it, and each key an address.
        masks = (math.prod(scoring.fragments) * count + self.tiling.keys // self.holders) // 2
        operands = (inner + outer + staged) // scoring.per_word
        return sums + masks + operands + 2 * lines + _SPARE_REGISTERS

    @cached_property
    def _steps(self) -> tuple[int, int]:
        """The inner lines from one holder to the next, and from one of its sums to the next."""
        step = self.instruction.sums(0)[1][0] if self.held > 1 else 1
        return (self.held, 1) if step == 1 else (1, step)

    def _product(self, columns: int, depth: int) -> Layout:
        tiling = LayerTiling(self.tiling.queries, columns, depth, (self.tiling.waves, 1, 1))
        return Layout(tiling, self.instruction, stores_rows=False)


def _padded(size: int, unit: int) -> int:
    return -(-size // unit) * unit
