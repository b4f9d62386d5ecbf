"""Guards and checks the indices of each operator before Relay fuses it with others."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import tvm
from tvm import relay

from ..offload.checks import as_calls
from ..offload.index_guards import guard_indices
from ..tvm_compat.types import IRModule, Target, TvmObject
from .flags import is_lowering_checks, lowering_checks
from .stages import Transform, hook_stages

_NOTE_FAULT = "tvm_miopen_fix.note_constant_index"
# These take indices from their caller. The other operators clamp theirs, or compute them.
_INDEXING = {
    *("adv_index", "gather", "gather_nd", "invert_permutation", "reverse_sequence", "take"),
    *("scatter_elements", "scatter_nd", "sparse_to_dense", "dyn.sparse_to_dense"),
    *("nn.nll_loss", "nn.sparse_add", "nn.sparse_dense"),
    *("image.crop_and_resize", "vision.roi_align", "vision.roi_pool"),
}


@contextmanager
def checking_indices(mod: IRModule) -> Iterator[None]:
    """Is the context to compile a module in. Without indices, that is the caller's own."""
    found: list[TvmObject] = []
    for function in mod.functions.values():
        if isinstance(function, relay.Function):
            relay.analysis.post_order_visit(function, found.append)
    if not any(isinstance(x, relay.Call) and _is_indexing(x.op, x.attrs) for x in found):
        yield
        return
    faults: list[tuple[int, str]] = []

    def note(index: int, where: str) -> bool:
        faults.append((index, where))
        return False  # The guard takes this for whether the index is inside.

    tvm.register_func(_NOTE_FAULT, note, override=True)
    with lowering_checks():
        yield
    if faults:
        raise IndexError("The constant index {} is out of range in {}.".format(*faults[0]))


def _is_indexing(op: TvmObject, attrs: TvmObject) -> bool:
    name = getattr(op, "name", None)
    return name in _INDEXING and (name != "take" or attrs.mode == "fast")


def install() -> None:
    hook_stages(_guards_for)


def _guards_for(op: TvmObject, attrs: TvmObject, target: Target) -> Transform | None:
    node = op.name if _is_indexing(op, attrs) else None
    if node and node.startswith("scatter"):  # It has a check of each axis, with another flag.
        node += " after flattening"
    if target.kind.name == "rocm":
        return functools.partial(guard_indices, node=node)
    if node and is_lowering_checks():  # Relay folds constants on the CPU, which has no flags.
        return lambda body: as_calls(guard_indices(body, node), _NOTE_FAULT)
    return None
