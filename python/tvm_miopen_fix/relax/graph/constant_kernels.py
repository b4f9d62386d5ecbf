"""Runs the kernels whose operands are all constant while compiling."""

from tvm import relax

from ...tvm_compat import ir
from ...tvm_compat.types import IRModule
from ..rewriting import run_passes


def fold_constant_kernels(mod: IRModule) -> IRModule:
    """TVM's FoldConstant. That of TVM 0.25 would also call kernels that take symbolic sizes."""
    hidden = {
        name: function for name, function in mod.functions_items() if ir.takes_sizes(function)
    }
    mod = mod.clone()
    for name in hidden:
        mod[name] = relax.ExternFunc(name.name_hint)
    mod = run_passes(mod, [relax.transform.FoldConstant()])
    for name, function in hidden.items():
        mod[name] = function
    return mod
