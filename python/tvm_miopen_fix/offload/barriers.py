"""Barriers with memory fences, for the kernels of every TVM version.

TVM emits a bare `s_barrier` for a block and nothing for a wavefront, so a thread can read shared
memory before another's store has arrived. TIR cannot express a fence, so the barriers become calls
of functions in LLVM IR, which are linked into the kernels.
"""

from pathlib import Path

from ..tvm_compat.types import PrimExpr, TvmObject

DEFINITIONS = Path(__file__).with_suffix(".ll")
BLOCK_BARRIER = "tvm_miopen_block_barrier"
WAVEFRONT_BARRIER = "tvm_miopen_wavefront_barrier"

_ABOVE_TVMS_RULES = 20
_FUNCTIONS = {"shared": BLOCK_BARRIER, "shared.dyn": BLOCK_BARRIER, "warp": WAVEFRONT_BARRIER}


def install(operator: TvmObject) -> None:
    """Lowers TVM's `tvm_storage_sync` operator for ROCm."""
    from ..tvm_compat.tir import nodes  # The simulator reads this module's names without TVM.

    def lower(call: PrimExpr) -> PrimExpr:
        function = _FUNCTIONS.get(call.args[0].value)
        return call if function is None else nodes.call_extern("void", function)

    operator.set_attr("rocm.FLowerIntrinsic", lower, _ABOVE_TVMS_RULES)
