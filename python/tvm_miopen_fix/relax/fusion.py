"""Joins neighbouring operators into one kernel."""

import logging
import warnings
from typing import Any

import tvm
from tvm import relax

from . import ir
from .passes import run_passes

_log = logging.getLogger(__name__)


def fuse_kernels(mod: Any) -> Any:
    release = ".".join(tvm.__version__.split(".")[:2])
    try:
        fused = run_passes(mod, [relax.transform.FuseOps(), relax.transform.FuseTIR()])
        if not (release == "0.26" and _has_lost_a_shape(fused)):
            return fused
    except tvm.error.InternalError as error:
        # TVM 0.27 fails on rarer sizes, such as those of Swin's windows. Fusion only saves time.
        _log.debug("Fusion failed: %s", error)
    warnings.warn(
        f"TVM {release} cannot fuse operators on the sizes that this model computes from "
        "a symbol, so it gets one kernel for each operator. Fixing the sizes avoids that.",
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
