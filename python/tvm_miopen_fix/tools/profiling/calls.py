"""One row of a profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ...library.signature import format_shape

Operand = tuple[str, tuple[int, ...]]  # A tensor's type and shape.
_LONGEST_NAME = 48


@dataclass(frozen=True)
class Call:
    """The fields are keys of `tvm-miopen bench --json`, which users' scripts read."""

    kind: str  # "convolution", "matrix product" or "kernel".
    name: str
    tensors: str  # The operands and then the results, for people.
    calls: int  # In one inference.
    time_ms: float  # Of one call.
    bytes: int  # Of all its tensors, as if each were read or written once.
    bytes_per_second: float

    @property
    def total_ms(self) -> float:
        return self.time_ms * self.calls

    @property
    def short_name(self) -> str:
        """The name, cut short, since TVM lists every fused operator in it."""
        return self.name if len(self.name) <= _LONGEST_NAME else f"{self.name[:_LONGEST_NAME]}..."

    @property
    def gigabytes_per_second(self) -> str:
        """The rate as a table shows it."""
        rate = self.bytes_per_second / 1e9
        return f"{rate:.0f}" if rate >= 100 else f"{rate:.3g}"


def measured(kind: str, name: str, tensors: Sequence[Operand], calls: int, seconds: float) -> Call:
    size = sum(np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in tensors)
    listed = " ".join(f"{dtype}{format_shape(shape)}" for dtype, shape in tensors)
    return Call(kind, name, listed, calls, seconds * 1e3, size, size / seconds if seconds else 0.0)
