"""Turns operators into kernels that are right in half precision and stay inside their tensors."""

from collections.abc import Callable

import tvm
from tvm import relax
from tvm.relax.backend.rocm import pipeline as stock

from ..offload.index_guards import guard_indices
from ..tvm_compat.types import Pass, PrimFunc, Target
from .graph.shapes import legalize_reshape
from .numerics.index_checks import report_bad_indices, wrap_operators_indices
from .numerics.widening.kernels import widen_kernel
from .numerics.widening.operators import legalize_in_float32
from .numerics.widening.statistics import widen_statistics
from .numerics.zeros import keep_zero_operand
from .operators.extrema import legalize_max_pool
from .operators.scans import legalize_scan
from .rewriting import named, rewriting


def legalize_passes(target: Target) -> list[Pass]:
    """The passes that take the place of TVM's library dispatch and `LegalizeOps`."""
    # A library for a target with no libs needs nothing of ours to run.
    has_our_runtime = {"miopen", "rocblas"} & set(target.attrs.get("libs", ()))
    return [
        relax.transform.ConvertToDataflow(),  # Casts fuse only inside dataflow blocks.
        rewriting("WrapIndices", wrap_operators_indices),
        *([rewriting("ReportBadIndices", report_bad_indices)] if has_our_runtime else []),
        rewriting("LegalizeScans", legalize_scan),
        rewriting("LegalizeMaxPools", legalize_max_pool),
        *stock.library_dispatch_passes(target),
        named("WidenStatistics", widen_statistics),
        rewriting("LegalizeInFloat32", legalize_in_float32),
        rewriting("KeepZeroOperands", keep_zero_operand),
        relax.transform.LegalizeOps({"relax.reshape": legalize_reshape}),
        _for_each_kernel("WidenKernels", widen_kernel),
        guard_kernels(),
    ]


def guard_kernels() -> Pass:
    """A pass that keeps every kernel inside its tensors. It suits any target."""
    return _for_each_kernel("GuardIndices", lambda func: func.with_body(guard_indices(func.body)))


def _for_each_kernel(name: str, transform: Callable[[PrimFunc], PrimFunc]) -> Pass:
    return tvm.tirx.transform.prim_func_pass(
        lambda function, _mod, _context: transform(function), opt_level=0, name=name
    )
