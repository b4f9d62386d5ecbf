"""Makes TVM compile its ROCm kernels for the simulated GPU."""

import functools
from importlib.util import find_spec
from typing import Any


def build(tvm_generator: Any, module: Any, target: Any) -> Any:
    """The simulator's `target.build.rocm`, in whichever generation of TVM is installed."""
    if find_spec("tvm.relay"):
        from . import relay_codegen

        return relay_codegen.build(module, target)
    from . import relax_codegen

    return relax_codegen.build(tvm_generator, module, target)


@functools.cache
def install_codegen() -> None:
    """Makes a TVM that has not loaded this package compile its ROCm kernels for the simulator."""
    import tvm

    register = tvm.register_func if find_spec("tvm.relay") else tvm.register_global_func
    tvm_generator = tvm.get_global_func("target.build.rocm", allow_missing=True)
    register("target.build.rocm", functools.partial(build, tvm_generator), override=True)
