"""A layer in plain numbers, for choosing its tilings. Symbolic sizes are guessed."""

import itertools
import math
from dataclasses import dataclass, replace

from ..indices import Index
from .gemms import Operand
from .layers import SizedLayer
from .tilings import WindowAxis

_MOST_TAPS = 9  # For a box.
# The usual values of a symbolic batch and of other symbols, and the usual multiply-adds of a layer.
_BATCHES, _SIZES = (1, 4, 16), (7, 14, 20, 28, 40, 56, 80, 160, 320, 1280)
_LEAST_WORK, _MOST_WORK = 2**24, 2**34


@dataclass(frozen=True)
class Problem:
    batches: int
    rows: int
    columns: int
    terms: int
    widths: tuple[int, int]  # The neighbours that one load can take, of the left and the right.
    is_scattered: bool  # Whether each term of the left operand needs an address of its own.
    transposes: bool  # Whether an operand has neighbouring lines side by side.
    store_run: int
    # These describe a convolution that can take boxes.
    sizes: tuple[int, ...] = ()  # The images, and the pixels along each axis.
    window: tuple[WindowAxis, ...] = ()
    channels_last: bool = False

    @property
    def outputs(self) -> int:
        return self.batches * self.rows * self.columns

    @property
    def is_tiny(self) -> bool:
        return self.outputs * self.terms < _LEAST_WORK

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.window)

    def boxes(self, box: tuple[int, ...]) -> int:
        return math.prod(map(ceil_div, self.sizes, box))


def ceil_div(size: int, length: int) -> int:
    return -(-size // length)


def likely_problems(layer: SizedLayer) -> list[Problem]:
    """Returns the one problem of fixed sizes, or those that symbols are likely to make."""
    gemm = layer.gemm
    if (gemm.batches * gemm.rows * gemm.columns * gemm.terms).constant is not None:
        return [problem_of(layer)]
    guesses = (problem_of(layer, *guess) for guess in itertools.product(_BATCHES, _SIZES))
    problems = sorted(dict.fromkeys(guesses), key=lambda problem: problem.outputs)
    usual = [p for p in problems if _LEAST_WORK <= p.outputs * p.terms <= _MOST_WORK]
    return usual if len(usual) > 1 else problems


def problem_of(layer: SizedLayer, batch: int = 1, symbol: int = 1) -> Problem:
    gemm, images = layer.gemm, layer.images

    def number(size: Index) -> int:
        return layer.memory.sizes.estimate(size, batch, symbol)

    problem = Problem(
        number(gemm.batches),
        number(gemm.rows),
        number(gemm.columns),
        number(gemm.terms),
        widths=(_width(gemm.left), _width(gemm.right)),
        is_scattered=gemm.left.terms.length.alignment % 2 == 1,
        transposes=gemm.left.lines.is_contiguous or gemm.right.lines.is_contiguous,
        store_run=gemm.store_run.alignment,
    )
    if images is None or not 1 < math.prod(images.window) <= _MOST_TAPS:
        return problem
    return replace(
        problem,
        sizes=tuple(map(number, (images.count, *images.y_sizes))),
        window=images.window_axes,
        channels_last=images.convolution.channels_last,
    )


def _width(operand: Operand) -> int:
    lengths = (run.length.alignment for run in (operand.terms, operand.lines) if run.is_contiguous)
    return max((length & -length for length in lengths), default=1)
