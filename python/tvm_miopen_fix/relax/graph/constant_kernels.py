"""Runs the kernels whose operands are all constant while compiling."""

from tvm import relax, tirx

from ...offload.opaque_arithmetic import hide_values
from ...tvm_compat import ir
from ...tvm_compat.types import IRModule
from ..rewriting import run_passes


def fold_constant_kernels(mod: IRModule) -> IRModule:
    """TVM's FoldConstant, with kernels that compute as they do on the GPU."""
    kernels = {name: f for name, f in mod.functions_items() if isinstance(f, tirx.PrimFunc)}
    mod = mod.clone()
    for name, kernel in kernels.items():
        if ir.takes_sizes(kernel):  # TVM 0.25 would call it without them.
            mod[name] = relax.ExternFunc(name.name_hint)
        else:
            mod[name] = kernel.with_body(hide_values(kernel.body))
    mod = run_passes(mod, [relax.transform.FoldConstant()])
    for name, kernel in kernels.items():
        mod[name] = kernel
    return mod
