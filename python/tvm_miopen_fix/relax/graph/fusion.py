"""Joins neighbouring operators into one kernel."""

import logging
import warnings
from collections.abc import Iterable, Iterator

import tvm
from tvm import relax

from ...tvm_compat import ir
from ...tvm_compat.releases import fusion_may_lose_shapes, tvm_version
from ...tvm_compat.types import Expr, IRModule
from ..kernels.stages import LAYER
from ..kernels.tiled.layers import plain_layer_in
from ..numerics.flags import with_numbered_checks
from ..rewriting import run_passes
from .patterns import kernels_that_index_by_sizes

_log = logging.getLogger(__name__)

_OPAQUE = ir.NOT_FUSED["op_pattern"]


def fuse_kernels(mod: IRModule) -> IRModule:
    for kept_apart in dict.fromkeys([(), tuple(kernels_that_index_by_sizes(mod))]):
        try:
            fused = _fuse(_not_fusing(mod, kept_apart))
            if not (fusion_may_lose_shapes() and _has_lost_a_shape(fused)):
                return fused
        except tvm.error.InternalError as error:
            # TVM 0.27 fails on rarer sizes, such as Swin's windows. Fusion only saves time.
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
        if not (names := _stretched_layers(grouped)):
            fused = run_passes(grouped, [relax.transform.FuseTIR()])
            if not (names := _layers_without_plain_epilogue(fused, grouped)):
                return fused
    except tvm.error.InternalError:
        for find in (_kernels_that_tvm_cannot_merge, _kernels_with_a_size_beside_a_shape):
            if names := [n for n in find(grouped) if mod[n].attrs.get("op_pattern") != _OPAQUE]:
                break
        else:
            raise
    _log.debug("Fusing again without %s", sorted(names))
    return _fuse(_not_fusing(mod, names))


def _not_fusing(mod: IRModule, names: Iterable[str]) -> IRModule:
    mod = mod.clone()
    for name in names:
        mod[name] = mod[name].with_attr("op_pattern", _OPAQUE)
    return mod


def _layers_without_plain_epilogue(fused: IRModule, grouped: IRModule) -> list[str]:
    """TVM also fuses a layer with what slices or broadcasts its result."""
    kernels = {name.name_hint: function for name, function in fused.functions_items()}
    return [
        call.args[0].name_hint
        for group, call in _layer_calls(grouped)
        if group in kernels and plain_layer_in(with_numbered_checks(kernels[group])) is None
    ]


def _stretched_layers(grouped: IRModule) -> list[str]:
    """Finds the usual ones of those by their shapes alone, as in squeeze-and-excitation."""

    def ones(tensor: Expr) -> list[bool] | None:
        info = ir.tensor_info(tensor)
        return None if info is None else list(map(ir.is_one, info.shape))

    return [
        call.args[0].name_hint
        for group, call in _layer_calls(grouped)
        if ones(grouped[group].body.body) not in (None, ones(call))
    ]


def _layer_calls(grouped: IRModule) -> Iterator[tuple[str, Expr]]:
    """Yields each call of a layer in a group, after the group's name."""
    for name, group in grouped.functions_items():
        for call in relax.analysis.get_var2val(group).values() if ir.is_fused_group(group) else ():
            if ir.operator_name(call) == "call_tir" and LAYER in grouped[call.args[0]].attrs:
                yield name.name_hint, call


def _kernels_that_tvm_cannot_merge(grouped: IRModule) -> set[str]:
    """Returns the kernels of each group that fails alone, such as on sizes spelled differently."""
    found: set[str] = set()
    for name, group in grouped.functions_items():
        if ir.is_fused_group(group):
            kernels = {kernel: grouped[kernel] for kernel in relax.analysis.all_global_vars(group)}
            exported = group.with_attr("global_symbol", name.name_hint)  # Or it would be dropped.
            try:
                relax.transform.FuseTIR()(tvm.IRModule({name: exported, **kernels}))
            except tvm.error.InternalError:
                found.update(kernel.name_hint for kernel in kernels)
    return found


def _kernels_with_a_size_beside_a_shape(grouped: IRModule) -> set[str]:
    """Returns those that take a size in a group that takes a shape. Only its call would fail."""
    return {
        call.args[0].name_hint
        for group in grouped.functions.values()
        if ir.is_fused_group(group)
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
