"""Mends a race in the kernel that decodes the boxes of an SSD network.

In it each thread marks its box, and the first threads add up the marks with no wait for the others.
"""

from tvm import tir

from ..tvm_compat.tir import find, rewrite
from ..tvm_compat.types import Stmt, Target, TvmObject
from .stages import Transform, hook_stages


def install() -> None:
    hook_stages(_split_for)


def _split_for(op: TvmObject, _attrs: TvmObject, target: Target) -> Transform | None:
    is_racy = op.name == "vision.multibox_transform_loc" and target.kind.name == "rocm"
    return _in_two_kernels if is_racy else None


def _in_two_kernels(body: Stmt) -> Stmt:
    """The sum is the last step, and the only step of either kernel that is a loop in a branch."""
    for steps in find(body, tir.SeqStmt):
        *marking, last = steps.seq
        if isinstance(last, tir.IfThenElse) and find(last, tir.For):
            parts = (tir.SeqStmt(marking), last)
            return tir.SeqStmt([_replaced(body, steps, part) for part in parts])
    return body


def _replaced(body: Stmt, old: Stmt, new: Stmt) -> Stmt:
    return rewrite(body, (tir.SeqStmt,), lambda steps: new if steps.same_as(old) else steps)
