"""ROCm targets that are right for the GPU, on both TVM generations."""

import logging
from typing import Any

from .choices import Choices
from .errors import SetupError
from .rocm.architectures import device_architecture, normalise, wavefront_size

_log = logging.getLogger(__name__)
# Compiling with no GPU, TVM marks every kernel for this many threads at most.
PORTABLE_THREAD_LIMIT = 256


def target(arch: str | None = None, *, layout: str = "auto", depthwise: str = "own") -> Any:
    """Makes a target that uses MIOpen and rocBLAS and has the GPU's true wavefront size.

    Args:
        arch: An architecture such as "gfx1102". By default, that of the GPU present.
        layout: The layout that convolutions run in: "nchw", "nhwc", or "auto" for the one that is
            faster on `arch`. Inputs and outputs keep the model's layout.
        depthwise: Whose kernels run depthwise convolutions on Relax: "own" or "miopen".

    Returns:
        A `tvm.target.Target`.

    Raises:
        ValueError: `arch` is not the name of an AMD GPU architecture, or a choice is unknown.
        SetupError: There is neither an `arch` nor a GPU.
    """
    import tvm

    name = present_architecture() if arch is None else normalise(arch)
    return tvm.target.Target(
        {
            "kind": "rocm",
            "keys": Choices(layout, depthwise).target_keys(),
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
        _log.info("No architecture was given; the GPU present is a %s", arch)
        return arch
    raise SetupError(
        "No architecture was given and there is no AMD GPU here to ask. Name the one to compile "
        'for: tvm_miopen_fix.target("gfx1102"), mcpu in a target of your own (-mcpu=gfx1102), or '
        "--arch gfx1102 on the command line."
    )
