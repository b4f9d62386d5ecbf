"""The sliding window of a pool or a convolution."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...tvm_compat.types import Size
from .operation import Operation


@dataclass(frozen=True)
class Window:
    kernel: list[int]
    strides: list[int]
    dilations: list[int]

    @property
    def extents(self) -> list[int]:
        return [
            (k - 1) * dilation + 1 for k, dilation in zip(self.kernel, self.dilations, strict=True)
        ]

    def slack(self, sizes: Sequence[Size], pads: Sequence[Size]) -> list[Size]:
        """How far the window can move on each axis."""
        rank = len(sizes)
        return [sizes[a] + (pads[a] + pads[a + rank] - self.extents[a]) for a in range(rank)]

    def counts(self, sizes: Sequence[Size], pads: Sequence[Size]) -> list[Size]:
        """How many whole windows fit on each axis."""
        room = zip(self.slack(sizes, pads), self.strides, strict=True)
        return [slack // stride + 1 for slack, stride in room]


def window_of(op: Operation, kernel: Sequence[int]) -> Window:
    ones = [1] * len(kernel)
    window = Window(list(kernel), *(list(op.attribute(a, ones)) for a in ("strides", "dilations")))
    numbers = (window.kernel, window.strides, window.dilations)
    if any(len(each) != len(kernel) or min(each) < 1 for each in numbers):
        op.refuse(
            "needs a positive kernel size, stride and dilation for each axis. Export it again."
        )
    return window
