"""ROCm targets that are right for the GPU, on both TVM generations."""

from .. import relay
from ..library.options import CompileOptions
from ..offload.target_queries import PORTABLE_THREAD_LIMIT
from ..relax import backend
from ..rocm.families import family_of
from ..tvm_compat import llvm
from ..tvm_compat.releases import has_relay_tvm, require_supported_relax
from ..tvm_compat.types import Target


def target(
    arch: str | None = None, *, layout: str = "auto", depthwise: str = "own", kernels: str = "auto"
) -> Target:
    """Makes a target that uses MIOpen and rocBLAS and has the GPU's true wavefront size.

    Args:
        arch: An architecture such as "gfx1102", or a card such as "RX 7600". By default, that of
            the GPU present.
        layout: The layout that convolutions run in: "nchw", "nhwc", or "auto" for the one that is
            faster on `arch`. Inputs and outputs keep the model's layout.
        depthwise: Whose kernels run depthwise convolutions on Relax: "own" or "miopen".
        kernels: Whose kernels run other convolutions and matrix products on Relax: "own", which
            needs only HIP, "miopen" for MIOpen and rocBLAS, or "auto" for the faster in each layer.

    Returns:
        A `tvm.target.Target`.

    Raises:
        ValueError: `arch` is not an architecture that TVM's LLVM knows, or a choice is unknown.
        SetupError: There is neither an `arch` nor a GPU, or the installed TVM is not supported.
    """
    import tvm

    _require_back_end()
    options = CompileOptions(arch, layout=layout, depthwise=depthwise, kernels=kernels)
    if kernels == "own" and has_relay_tvm():
        raise ValueError(
            "--kernels own needs Relax, but this TVM has Relay, where MIOpen runs the "
            "convolutions. Leave the option out, or use TVM 0.25 or later."
        )
    name, *others = options.architectures
    if others:
        raise ValueError(
            f"A target is for one architecture, but arch is {arch!r}. Make one for each, or give "
            "them all to compile_onnx."
        )
    llvm.require_architecture(name, allow_generic=not has_relay_tvm())
    return tvm.target.Target(
        {
            "kind": "rocm",
            "keys": options.target_keys(),
            "mcpu": name,
            "libs": ["miopen", "rocblas"],
            "thread_warp_size": family_of(name).lanes,
            "max_num_threads": PORTABLE_THREAD_LIMIT,
            "max_threads_per_block": PORTABLE_THREAD_LIMIT,
        }
    )


def _require_back_end() -> None:
    """Without it, TVM would take the target and compile with no MIOpen."""
    if has_relay_tvm():
        relay.require_active()
    else:
        require_supported_relax()
        backend.load()
