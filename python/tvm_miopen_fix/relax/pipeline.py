"""The passes that `tvm.compile` runs when a ROCm target names MIOpen or rocBLAS in its libs."""

import warnings
from typing import Any

import tvm
from tvm import relax
from tvm.relax.backend.rocm import pipeline as stock

from . import ir
from .convolutions import offload_convolution
from .folding import fold_scaling
from .matmul import offload_matmul
from .scheduling import schedule_kernels
from .shapes import assume_sizes_agree
from .softmax import offload_softmax
from .split_layouts import merge_split_axes


def offload_to_miopen(mod: Any) -> Any:
    # TVM fuses only inside dataflow blocks.
    mod = relax.transform.ConvertToDataflow()(mod)
    mod = ir.rewrite(ir.rewrite(mod, assume_sizes_agree), merge_split_axes)
    mod = fold_scaling(mod)
    return ir.rewrite(ir.rewrite(mod, offload_convolution), offload_softmax)


def library_pipeline(target: Any) -> Any:
    """TVM's pipeline for ROCm, after the offloads that the target asks for."""

    def run(mod: Any, _context: Any) -> Any:
        if "miopen" in target.attrs["libs"]:
            mod = offload_to_miopen(mod)
        if "rocblas" in target.attrs["libs"]:
            mod = ir.rewrite(mod, offload_matmul)
        with target:
            mod = _apply(
                mod,
                *stock.library_dispatch_passes(target),
                relax.transform.LegalizeOps(),
                relax.transform.AnnotateTIROpPattern(),
                relax.transform.FoldConstant(),
            )
            mod = schedule_kernels(_fuse(mod))
            return _apply(mod, *stock.dataflow_lower_passes(target), *stock.finalize_passes(target))

    return tvm.transform.module_pass(run, opt_level=0, name="MIOpenPipeline")


def _apply(mod: Any, *passes: Any) -> Any:
    return tvm.transform.Sequential(list(passes))(mod)


def _fuse(mod: Any) -> Any:
    try:
        return _apply(mod, relax.transform.FuseOps(), relax.transform.FuseTIR())
    except tvm.error.InternalError as error:
        if not tvm.__version__.startswith("0.26.") or "remap_" not in str(error):
            raise
    warnings.warn(
        "TVM 0.26 cannot fuse operators on sizes computed from a symbol, so this model gets one "
        "kernel for each operator. TVM 0.25 and 0.27 can; so can 0.26 with a fixed image size.",
        stacklevel=1,
    )
    return relax.transform.DeadCodeElimination()(mod)
