"""The table of GPU families. What the compiler knows of a kind of GPU is one row here."""

import re
from dataclasses import dataclass

from .architectures import normalise


@dataclass(frozen=True)
class GpuFamily:
    """GPUs that we compile for in the same way."""

    name: str
    architectures: str  # A regular expression for their names, and for their generic targets.
    lanes: int  # In a wavefront, unless the target asks for 64.
    # The types whose convolutions MIOpen runs faster channels-last. docs/layout.md has the data.
    channels_last: tuple[str, ...] = ()
    # False where a shuffle works on each half of a wavefront of 64 lanes separately.
    shuffles_reach_64_lanes: bool = True


_HALF = ("float16", "bfloat16")
# The first row that matches counts.
_FAMILIES = (
    GpuFamily("CDNA 3 and later", "gfx9[4-9].|gfx9-4-generic", 64, (*_HALF, "float32")),
    GpuFamily("CDNA 2", "gfx90a", 64, _HALF),
    GpuFamily("GCN and CDNA 1", "gfx[6-9].*", 64),
    GpuFamily("RDNA 1 to 3", "gfx1[01].*", 32, shuffles_reach_64_lanes=False),
    GpuFamily("RDNA 4 and later", "gfx1[2-9].*", 32),
)


def family_of(arch: str) -> GpuFamily:
    """Returns the family of an architecture such as gfx1102 or gfx90a:xnack-."""
    name = normalise(arch)
    return next(family for family in _FAMILIES if re.fullmatch(family.architectures, name))
