"""ROCm targets that are right for the GPU, on both TVM generations."""

from typing import Any

from .architectures import device_architecture, normalise, wavefront_size
from .errors import SetupError

# Compiling with no GPU, TVM marks every kernel for this many threads at most.
PORTABLE_THREAD_LIMIT = 256


def target(arch: str | None = None) -> Any:
    """A `tvm.target.Target` for `arch`, or for the GPU present, that uses MIOpen and rocBLAS."""
    import tvm

    name = present_architecture() if arch is None else normalise(arch)
    return tvm.target.Target(
        {
            "kind": "rocm",
            "mcpu": name,
            "libs": ["miopen", "rocblas"],
            "thread_warp_size": wavefront_size(name),
            "max_num_threads": PORTABLE_THREAD_LIMIT,
            "max_threads_per_block": PORTABLE_THREAD_LIMIT,
        }
    )


def present_architecture() -> str:
    """The architecture to compile for when the user names none."""
    if arch := device_architecture():
        return arch
    raise SetupError(
        "No architecture was given and there is no AMD GPU here to ask. Name the one to compile "
        'for: tvm_miopen_fix.target("gfx1102"), mcpu in a target of your own (-mcpu=gfx1102), or '
        "--arch gfx1102 on the command line."
    )
