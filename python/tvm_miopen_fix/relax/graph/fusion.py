"""Joins neighbouring operators into one kernel."""

import logging
import warnings

import tvm
from tvm import relax

from ...tvm_compat import ir
from ...tvm_compat.releases import fusion_may_lose_shapes, tvm_version
from ...tvm_compat.types import IRModule
from ..kernels.stages import LAYER
from ..kernels.tiled.layers import plain_layer_in
from ..numerics.flags import with_numbered_checks
from ..rewriting import run_passes

_log = logging.getLogger(__name__)

_OPAQUE = ir.NOT_FUSED["op_pattern"]


def fuse_kernels(mod: IRModule) -> IRModule:
    try:
        fused = _fuse(mod)
        if not (fusion_may_lose_shapes() and _has_lost_a_shape(fused)):
            return fused
    except tvm.error.InternalError as error:
        # TVM 0.27 fails on rarer sizes, such as those of Swin's windows. Fusion only saves time.
        _log.debug("Fusion failed: %s", error)
    warnings.warn(
        f"TVM {tvm_version()} cannot fuse operators on the sizes that this model computes from "
        "a symbol, so it gets one kernel for each operator. Fixing the sizes avoids that.",
        stacklevel=1,
    )
    return relax.transform.DeadCodeElimination()(mod)


def _fuse(mod: IRModule) -> IRModule:
    grouped = run_passes(mod, [relax.transform.FuseOps()])
    try:
        fused = run_passes(grouped, [relax.transform.FuseTIR()])
        if not (names := _layers_without_plain_epilogue(fused, grouped)):
            return fused
    except tvm.error.InternalError:
        suspects = _kernels_that_tvm_cannot_merge(grouped)
        names = [name for name in suspects if mod[name].attrs.get("op_pattern") != _OPAQUE]
        if not names:
            raise
    _log.debug("Fusing again without %s", sorted(names))
    mod = mod.clone()
    for name in names:
        mod[name] = mod[name].with_attr("op_pattern", _OPAQUE)
    return _fuse(mod)


def _layers_without_plain_epilogue(fused: IRModule, grouped: IRModule) -> list[str]:
    """TVM also fuses a layer with what slices or broadcasts its result."""
    kernels = {name.name_hint: function for name, function in fused.functions_items()}
    return [
        call.args[0].name_hint
        for name, group in grouped.functions_items()
        if isinstance(group, relax.Function) and "Primitive" in group.attrs
        for call in relax.analysis.get_var2val(group).values()
        if ir.operator_name(call) == "call_tir" and LAYER in grouped[call.args[0]].attrs
        if name.name_hint in kernels
        and plain_layer_in(with_numbered_checks(kernels[name.name_hint])) is None
    ]


def _kernels_that_tvm_cannot_merge(grouped: IRModule) -> set[str]:
    """Returns the kernels that take a size as a scalar, in a group that takes a shape."""
    return {
        call.args[0].name_hint
        for group in grouped.functions.values()
        if isinstance(group, relax.Function) and "Primitive" in group.attrs
        if any(isinstance(ir.type_of(parameter), ir.ShapeType) for parameter in group.params)
        for call in relax.analysis.get_var2val(group).values()
        if ir.operator_name(call) == "call_tir"
        and any(isinstance(ir.type_of(operand), tvm.ir.PrimType) for operand in call.args[1].fields)
    }


def _has_lost_a_shape(mod: IRModule) -> bool:
    """Whether the result of some kernel could not be allocated."""
    results = (
        value.ty
        for function in mod.functions.values()
        if isinstance(function, relax.Function)
        for value in relax.analysis.get_var2val(function).values()
        if ir.operator_name(value) == "call_tir"
    )
    tensors = (part for result in results for part in getattr(result, "fields", [result]))
    return any(tensor.shape is None for tensor in tensors)
