"""One row of a profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ...library.signature import format_shape

Operand = tuple[str, tuple[int, ...]]  # A tensor's type and shape.
Nodes = Sequence[Sequence[str]]  # Each one's operator and name, the main one first.
_LONGEST_NAME = 48
_MOST_OPERATORS = 4


@dataclass(frozen=True)
class Call:
    """The fields are keys of `tvm-miopen bench --json`, which users' scripts read."""

    kind: str  # "convolution", "matrix product", "attention" or "kernel".
    name: str  # Of the layer or the function.
    tensors: str  # The operands and then the results, for people.
    calls: int  # In one inference.
    time_ms: float  # Of one call.
    bytes: int  # Of all its tensors, as if each were read or written once.
    bytes_per_second: float
    # These come from the library's manifest, which has them only on Relax.
    nodes: Sequence[Nodes] = field(default_factory=list)  # For each of the calls.
    launches: int | None = None  # Of one call.
    flop: int | None = None  # Likewise.
    flop_per_second: float | None = None

    @property
    def total_ms(self) -> float:
        return self.time_ms * self.calls

    @property
    def short_name(self) -> str:
        """The name, cut short, since TVM lists every fused operator in it."""
        return self.name if len(self.name) <= _LONGEST_NAME else f"{self.name[:_LONGEST_NAME]}..."

    @property
    def title(self) -> str | None:
        """The first call's main node and what is fused with it, if the library names them."""
        if not self.nodes or not self.nodes[0]:
            return None
        (operator, name), *fused = self.nodes[0]
        name = name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"
        others = list(dict.fromkeys(other for other, _ in fused))
        others[_MOST_OPERATORS:] = ["..."] * (len(others) > _MOST_OPERATORS)
        title = " + ".join([f"{operator} {name!r}", *others])
        return title if self.calls == 1 else f"{title}, and {self.calls - 1} alike"


def in_billions(rate: float | None) -> str:
    """Returns a rate as a table shows it, in GB/s or GFLOP/s."""
    if rate is None:
        return ""
    return f"{rate / 1e9:.0f}" if rate >= 100e9 else f"{rate / 1e9:.3g}"


def measured(
    kind: str,
    name: str,
    tensors: Sequence[Operand],
    calls: int,
    seconds: float,
    nodes: Sequence[Nodes] = (),
    launches: int | None = None,
    flop: int | None = None,
) -> Call:
    size = sum(np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in tensors)
    listed = " ".join(f"{dtype}{format_shape(shape)}" for dtype, shape in tensors)
    per_second = 1 / seconds if seconds else 0.0
    noted = list(nodes), launches, flop, None if flop is None else flop * per_second
    return Call(kind, name, listed, calls, seconds * 1e3, size, size * per_second, *noted)
