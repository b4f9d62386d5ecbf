"""Turns operators into kernels that are right in half precision and stay inside their tensors."""

from collections.abc import Callable

import tvm
from tvm import relax

from ..offload import checks
from ..tvm_compat.types import Pass, PrimFunc, Target
from .graph.shapes import legalize_reshape
from .numerics.flags import pass_flags
from .numerics.index_checks import guard_kernels, mark_unchecked_kernels, wrap_operators_indices
from .numerics.stock_kernels import dispatch_passes, legalize_mended
from .numerics.widening.kernels import widen_kernel
from .numerics.widening.operators import legalize_in_float32
from .numerics.widening.statistics import widen_statistics
from .numerics.zeros import keep_zero_operand
from .operators.scans import legalize_scan
from .rewriting import named, rewriting


def legalize_passes(target: Target) -> list[Pass]:
    """The passes that take the place of TVM's library dispatch and `LegalizeOps`."""
    return [
        relax.transform.ConvertToDataflow(),  # Casts fuse only inside dataflow blocks.
        rewriting("WrapIndices", wrap_operators_indices),
        named("MarkUncheckedKernels", mark_unchecked_kernels),
        rewriting("LegalizeScans", legalize_scan),
        rewriting("KeepZeroOperands", keep_zero_operand),
        rewriting("LegalizeMended", legalize_mended),
        *dispatch_passes(target),
        named("WidenStatistics", widen_statistics),
        rewriting("LegalizeInFloat32", legalize_in_float32),
        relax.transform.LegalizeOps({"relax.reshape": legalize_reshape}),
        _for_each_kernel("WidenKernels", widen_kernel),
        named("GuardIndices", guard_kernels),
        pass_flags(checks.INDEX),  # Now, or a check of constants would be folded away.
    ]


def _for_each_kernel(name: str, transform: Callable[[PrimFunc], PrimFunc]) -> Pass:
    return tvm.tirx.transform.prim_func_pass(
        lambda function, _mod, _context: transform(function), opt_level=0, name=name
    )
