"""What a library records about each call of an inference, for the profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

CONVOLUTION, PRODUCT, ATTENTION, KERNEL = "convolution", "matrix product", "attention", "kernel"

Factor = int | tuple[int, int]  # A number, or the position of an argument and one of its axes.


@dataclass(frozen=True)
class CallNote:
    """One call of a kernel, of a library or of a layer. Equal kernels have a note for each call."""

    caller: str  # "main", or the function of a branch.
    callee: str
    kind: str
    nodes: tuple[tuple[str, str], ...]  # Each one's operator and name, the main one first.
    launches: int  # The fewest, where sizes decide.
    flop: tuple[Factor, ...] = ()  # Their product. Empty if it is not known.

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> "CallNote":
        """Reads a note as JSON holds it."""
        return cls(
            fields["caller"],
            fields["callee"],
            fields["kind"],
            tuple((operator, name) for operator, name in fields["nodes"]),
            fields["launches"],
            tuple(f if isinstance(f, int) else (f[0], f[1]) for f in fields["flop"]),
        )

    def flop_for(self, arguments: Sequence[Any]) -> int | None:
        """Returns the floating-point operations of a call with these arguments."""
        sizes = [f if isinstance(f, int) else int(arguments[f[0]].shape[f[1]]) for f in self.flop]
        return math.prod(sizes) if sizes else None
