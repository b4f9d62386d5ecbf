"""Joins neighbouring operators into one kernel."""

import warnings
from typing import Any

import tvm
from tvm import relax

from . import ir
from .passes import run_passes


def fuse_kernels(mod: Any) -> Any:
    is_faulty = tvm.__version__.startswith("0.26.")
    try:
        fused = run_passes(mod, [relax.transform.FuseOps(), relax.transform.FuseTIR()])
        if not (is_faulty and _has_lost_a_shape(fused)):
            return fused
    except tvm.error.InternalError as error:
        if not is_faulty or "remap_" not in str(error):
            raise
    warnings.warn(
        "TVM 0.26 cannot fuse operators on sizes computed from a symbol, so this model gets one "
        "kernel for each operator. TVM 0.25 and 0.27 can; so can 0.26 with a fixed image size.",
        stacklevel=1,
    )
    return relax.transform.DeadCodeElimination()(mod)


def _has_lost_a_shape(mod: Any) -> bool:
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
