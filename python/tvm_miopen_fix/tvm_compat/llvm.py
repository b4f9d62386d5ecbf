"""What TVM's LLVM can take. It ends the process when it is given anything else."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import SetupError
from ..rocm.architectures import is_generic, isa_version, normalise
from ..rocm.bitcode import why_unreadable

NO_AMDGPU = "This TVM has no LLVM with AMDGPU, so it cannot compile for a real GPU."
INSTALL_AMDGPU = "Build TVM with an LLVM that has it, such as ROCm's or your distribution's."


def generates_amdgpu_code() -> bool:
    import tvm

    list_targets = tvm.get_global_func("target.llvm_get_targets", allow_missing=True)
    if list_targets is None:  # No LLVM, or a TVM from before this function.
        return tvm.get_global_func("target.build.rocm", allow_missing=True) is not None
    return any(str(name).startswith("amdg") for name in list_targets())


def major_version() -> int:
    """Returns that of TVM's LLVM, which must be there."""
    import tvm

    return int(tvm.get_global_func("target.llvm_version_major")())


def require_architecture(arch: str, *, allow_generic: bool = True) -> None:
    """Refuses an architecture that TVM's LLVM does not know, and lists the nearest that it does."""
    name, known = normalise(arch), _known_architectures()
    if is_generic(name) and not allow_generic:
        raise ValueError(f"{name} needs TVM 0.25 or later. Compile for one GPU, such as gfx1100.")
    if not known or name in known:
        return
    nearest = sorted(known, key=lambda other: abs(isa_version(other) - isa_version(name)))[:6]
    raise ValueError(
        f"TVM's LLVM {major_version()} does not know the architecture {name}. The nearest that it "
        f"knows are {', '.join(sorted(nearest))}. Check the name with `tvm-miopen doctor`, or use "
        "a TVM whose LLVM supports this GPU."
    )


def require_readable(files: Iterable[str]) -> None:
    """Refuses bitcode that TVM has chosen by itself, if it is damaged or from a newer LLVM."""
    for file in map(Path, files):
        if file.suffix == ".bc" and (reason := why_unreadable(file, major_version())):
            raise SetupError(
                f"TVM cannot read ROCm's device bitcode: {reason}. Set ROCM_PATH to another ROCm "
                "while you compile, or build TVM with this ROCm's LLVM."
            )


@functools.cache
def _known_architectures() -> frozenset[str]:
    """Empty where TVM cannot say."""
    import tvm

    ask = tvm.get_global_func("target.llvm_get_cpu_archlist", allow_missing=True)
    if ask is None or not generates_amdgpu_code():  # It would crash without that target.
        return frozenset()
    names = ask(tvm.target.Target({"kind": "llvm", "mtriple": "amdgcn-amd-amdhsa-hcc"}))
    return frozenset(
        name for name in map(str, names) if re.fullmatch(r"gfx\w+|gfx.*-generic", name)
    )
