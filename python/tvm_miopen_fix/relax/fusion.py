"""Joins neighbouring operators into one kernel."""

import warnings
from typing import Any

import tvm
from tvm import relax

from .passes import run_passes


def fuse_kernels(mod: Any) -> Any:
    try:
        return run_passes(mod, [relax.transform.FuseOps(), relax.transform.FuseTIR()])
    except tvm.error.InternalError as error:
        if not tvm.__version__.startswith("0.26.") or "remap_" not in str(error):
            raise
    warnings.warn(
        "TVM 0.26 cannot fuse operators on sizes computed from a symbol, so this model gets one "
        "kernel for each operator. TVM 0.25 and 0.27 can; so can 0.26 with a fixed image size.",
        stacklevel=1,
    )
    return relax.transform.DeadCodeElimination()(mod)
