"""A tiling of a layer, and what follows from it for a given matrix instruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....rocm.matrix_instructions import MatrixInstruction
from ..builders import bytes_of
from ..memory import VECTOR_BYTES

WORD_BYTES = 4  # Shared memory and registers are seen as words, whatever the type.
_SUM_PADDING = 4  # Words after each line of sums, which keep the lanes' banks apart.


@dataclass(frozen=True)
class LayerTiling:
    """A block computes `rows` by `columns` sums, and takes `depth` terms of each line in a step."""

    rows: int
    columns: int
    depth: int
    waves: tuple[int, int, int]  # How many share the rows, the columns and the depth.
    # If given, the rows are a box of so many images and pixels along each axis. The block then
    # loads `depth` channels of the patch of input under the box, and uses them for every tap.
    box: tuple[int, ...] = ()
    taps: int = 1  # How many of those one step takes: all, one line of the window, or one.

    def __str__(self) -> str:
        size, waves, box = ("x".join(map(str, part)) for part in (self.size, self.waves, self.box))
        return f"{size} waves {waves}" + f" box {box} taps {self.taps}" * bool(box)

    @property
    def size(self) -> tuple[int, int, int]:
        return self.rows, self.columns, self.depth


class WindowAxis(NamedTuple):
    taps: int
    stride: int
    reach: int  # The pixels that the taps span.


def patch_shape(box: Sequence[int], window: Sequence[WindowAxis]) -> list[int]:
    """Returns the images, and the pixels along each axis, that a box of outputs reads."""
    axes = zip(box[1:], window, strict=True)
    return [box[0], *((size - 1) * axis.stride + axis.reach for size, axis in axes)]


@dataclass(frozen=True)
class Layout:
    """How a block's tiles lie in shared memory and in registers.

    The *inner* side of the sums is the one whose neighbours are neighbours in the output. Its lines
    are the instruction's operand `a`, and those of the *outer* side are `b`.
    """

    tiling: LayerTiling
    instruction: MatrixInstruction
    stores_rows: bool

    @cached_property
    def threads(self) -> int:
        return math.prod(self.tiling.waves) * self.instruction.lanes

    @cached_property
    def per_word(self) -> int:
        return WORD_BYTES // bytes_of(self.instruction.dtype)

    @cached_property
    def vector(self) -> int:
        """The terms in the widest load or store."""
        return VECTOR_BYTES // bytes_of(self.instruction.dtype)

    def inner_first(self, of_rows: int, of_columns: int) -> tuple[int, int]:
        return (of_rows, of_columns) if self.stores_rows else (of_columns, of_rows)

    @cached_property
    def lines(self) -> tuple[int, int]:
        """The block's lines on the inner and the outer side."""
        return self.inner_first(self.tiling.rows, self.tiling.columns)

    @cached_property
    def waves(self) -> tuple[int, int]:
        return self.inner_first(*self.tiling.waves[:2])

    @cached_property
    def fragments(self) -> tuple[int, int]:
        """How many times the instruction's shape fits into a wave's tile, on each side."""
        inner, outer = (
            lines // (waves * size)
            for lines, waves, size in zip(
                self.lines, self.waves, self.instruction.shape, strict=True
            )
        )
        return inner, outer

    @cached_property
    def span(self) -> int:
        """How many neighbouring terms a lane reads at once, for one or several instructions."""
        share = self.tiling.depth // (self.tiling.waves[2] * self.instruction.parts)
        return share and math.gcd(share, max(self.vector, self.instruction.terms))

    @cached_property
    def turns(self) -> int:
        """How many spans of each line a lane takes in a step, for one tap."""
        return self.tiling.depth // (self.span * self.instruction.parts * self.tiling.waves[2])

    @cached_property
    def sum_pitch(self) -> int:
        return self.lines[0] + _SUM_PADDING

    def sum_words(self, passes: int) -> int:
        """Returns the shared memory that the sums need, if they leave in so many passes."""
        return self.tiling.waves[2] * self.lines[1] // passes * self.sum_pitch

    def pitch(self, terms: int) -> int:
        """Pads a line of so many terms, so that lanes which read together use different banks."""
        instruction = self.instruction
        is_shared = instruction.part(1) != instruction.part(0)
        run = max(self.vector, self.span * instruction.parts if is_shared else 0)
        return (-(-terms // run) | 1) * run
