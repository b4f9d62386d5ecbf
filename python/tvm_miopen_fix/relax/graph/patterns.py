"""Tells TVM how each kernel may be fused, whether its sizes are fixed or symbolic."""

import tvm
from tvm import relax, tirx

from ...tvm_compat import ir, tir
from ...tvm_compat.types import IRModule, PrimExpr, PrimFunc
from .shapes import REGROUPS

_ANY_SIZE = 7
_REVISED = "tvm_miopen_fix.revised_pattern"  # An attribute of a kernel.


def annotate_patterns(mod: IRModule) -> IRModule:
    """TVM takes a symbolic size in an index for a loop, and would not fuse such a kernel."""
    annotate = relax.transform.AnnotateTIROpPattern()
    annotated = annotate(mod)
    fixed = {
        name: _with_fixed_indices(function)
        for name, function in mod.functions_items()
        if isinstance(function, tirx.PrimFunc) and "op_pattern" not in function.attrs
        if annotated[name].attrs["op_pattern"] == ir.NOT_FUSED["op_pattern"]
    }
    for name, function in annotate(tvm.IRModule(fixed)).functions_items():
        pattern = function.attrs["op_pattern"]
        annotated[name] = mod[name].with_attr({"op_pattern": pattern, _REVISED: True})
    return annotated


def kernels_that_index_by_sizes(mod: IRModule) -> list[str]:
    """Returns the names of those that TVM may fail to fuse."""
    return [
        name.name_hint
        for name, function in mod.functions_items()
        if isinstance(function, tirx.PrimFunc)
        and (_REVISED in function.attrs or REGROUPS in function.attrs)
    ]


def _with_fixed_indices(kernel: PrimFunc) -> PrimFunc:
    parameters = tir.parameters(kernel)
    sizes = (size for each in parameters for size in getattr(each, "shape", [each]))
    symbols = {node for size in sizes for node in tir.find(size) if tir.kind(node) == "Var"}

    def fixed(node: PrimExpr) -> PrimExpr:
        return tirx.const(_ANY_SIZE, tir.dtype_of(node)) if node in symbols else node

    return kernel.with_body(tir.rewrite(kernel.body, (tirx.Var,), fixed)) if symbols else kernel
