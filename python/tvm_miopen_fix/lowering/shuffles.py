"""Refuses the one configuration in which lanes cannot exchange values as TVM assumes."""

from typing import Any

from ..rocm.architectures import normalise, wavefront_size

# With 64 lanes on these, the instruction works on each half of the wavefront separately.
_SPLIT_WAVEFRONTS = ("gfx10", "gfx11")
_SHUFFLE = "llvm.amdgcn.ds.bpermute"


def require_sound_shuffles(kernels: Any, target: Any) -> None:
    """Raises ValueError if the lowered `kernels` would lose half of a reduction's terms."""
    arch = normalise(target.attrs["mcpu"])
    lanes = wavefront_size(arch, target.attrs.get("mattr", ()))
    if lanes == 64 and arch.startswith(_SPLIT_WAVEFRONTS) and _SHUFFLE in kernels.script():
        raise ValueError(
            f"With +wavefrontsize64, the two halves of a wavefront on {arch} cannot exchange "
            "values, so reductions would be wrong. Remove that feature from the target's mattr."
        )
