"""Guards and checks the indices of each operator before Relay fuses it with others."""

import functools
from contextlib import AbstractContextManager, nullcontext

from tvm import relay

from ..offload.index_guards import guard_indices
from ..tvm_compat.types import IRModule, Target, TvmObject
from .flags import lowering_checks
from .stages import Transform, hook_stages

# These take indices from their caller. The other operators clamp theirs, or compute them.
_INDEXING = {
    *("adv_index", "gather", "gather_nd", "invert_permutation", "reverse_sequence", "take"),
    *("scatter_elements", "scatter_nd", "sparse_to_dense", "dyn.sparse_to_dense"),
    *("nn.nll_loss", "nn.sparse_add", "nn.sparse_dense"),
    *("image.crop_and_resize", "vision.roi_align", "vision.roi_pool"),
}


def checking_indices(mod: IRModule) -> AbstractContextManager[None]:
    """Returns the context to compile a module in. Without indices, that is the caller's own."""
    found: list[TvmObject] = []
    for function in mod.functions.values():
        if isinstance(function, relay.Function):
            relay.analysis.post_order_visit(function, found.append)
    calls = (expr for expr in found if isinstance(expr, relay.Call))
    return lowering_checks() if any(_is_indexing(c.op, c.attrs) for c in calls) else nullcontext()


def _is_indexing(op: TvmObject, attrs: TvmObject) -> bool:
    name = getattr(op, "name", None)
    return name in _INDEXING and (name != "take" or attrs.mode == "fast")


def install() -> None:
    hook_stages(_guards_for)


def _guards_for(op: TvmObject, attrs: TvmObject, target: Target) -> Transform | None:
    if target.kind.name != "rocm":
        return None
    return functools.partial(guard_indices, node=op.name if _is_indexing(op, attrs) else None)
