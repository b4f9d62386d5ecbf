"""Makes TVM compile its ROCm kernels for the simulated GPU."""

import functools

from ..rocm.stand_in import Generator
from ..tvm_compat.releases import has_relay_tvm
from ..tvm_compat.types import IRModule, Target


def build(tvm_generator: Generator, module: IRModule, target: Target) -> object:
    """The simulator's `target.build.rocm`, in whichever generation of TVM is installed."""
    if has_relay_tvm():
        from . import relay_codegen

        return relay_codegen.build(module, target)
    from . import relax_codegen

    return relax_codegen.build(tvm_generator, module, target)


@functools.cache
def install_codegen() -> None:
    """Makes a TVM that has not loaded this package compile its ROCm kernels for the simulator."""
    import tvm

    register = tvm.register_func if has_relay_tvm() else tvm.register_global_func
    tvm_generator = tvm.get_global_func("target.build.rocm", allow_missing=True)
    register("target.build.rocm", functools.partial(build, tvm_generator), override=True)
