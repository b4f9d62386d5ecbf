"""Gives every function of TIR in a module its GPU kernels."""

import functools
import logging

import tvm
from tvm import tirx

from ...offload.report import Decision, record
from ...offload.target_queries import PORTABLE_THREAD_LIMIT, wavefront_size
from ...rocm.families import family_of
from ...support import progress
from ...tvm_compat import tir
from ...tvm_compat.types import Expr, IRModule, PrimFunc, Stmt, Target
from ..amdgpu.parallel import STANDS_ALONE, start_building
from ..numerics.flags import raising_flags
from . import launches, loops
from .lowering import lower
from .reading import NotAStageError, Reader
from .stages import SLICES
from .thread_groups import Gpu

_log = logging.getLogger(__name__)
_DONE = "tvm_miopen_fix.has_kernels"  # An attribute of a function.


def schedule_kernels(mod: IRModule) -> IRModule:
    """Returns a copy of a fused module in which the host touches no memory of a ROCm device."""
    mod = mod.clone()
    targets = {name: rocm_target_of(function) for name, function in mod.functions_items()}
    waiting = [(name, target) for name, target in targets.items() if target is not None]
    for done, (name, target) in enumerate(waiting):
        progress.report("Generating kernels", done, len(waiting))
        try:
            mod[name] = _scheduled(mod[name], describe(target), name.name_hint)
        except loops.HostAccessError as error:
            raise ValueError(
                f"The operator {name.name_hint} cannot run on the GPU: {error}. Replace it, or "
                "bind its loops to threads so that only kernels touch its tensors."
            ) from None
        start_building(name, mod[name])
    return mod


def rocm_target_of(function: PrimFunc | Expr) -> Target | None:
    """Returns the target of a function that still needs its kernels, or None for any other."""
    if not isinstance(function, tirx.PrimFunc) or function.attrs.get("tirx.is_host_func"):
        return None
    target: Target = function.attrs.get("target") or tvm.target.Target.current(allow_none=False)
    return target if target.kind.name == "rocm" and _DONE not in function.attrs else None


def with_kernels(function: PrimFunc, body: Stmt) -> PrimFunc:
    """Returns the finished function, whose body is the scheduled `body`."""
    scheduled = function.with_body(body).without_attr(SLICES)
    return raising_flags(scheduled.with_attr({"tirx.is_scheduled": True, _DONE: True}))


def describe(target: Target) -> Gpu:
    """Returns what the schedules may assume of a ROCm target."""
    limits = (target.attrs[name] for name in ("max_num_threads", "max_threads_per_block"))
    block = 1 << (min(PORTABLE_THREAD_LIMIT, *map(int, limits)).bit_length() - 1)
    lanes = family_of(target.attrs["mcpu"]).lanes
    # A shuffle does not reach the other half of RDNA's optional wavefront of 64.
    reach = lanes if lanes == wavefront_size(target) else 1
    return Gpu(min(reach, block) if block >= lanes else 1, block)


def _scheduled(function: PrimFunc, gpu: Gpu, name: str) -> PrimFunc:
    @functools.cache  # A function may have several loop nests of one kind.
    def report(schedule: str, reason: str) -> None:
        record(Decision("kernel", name, reason, own_kernel=True, slow_schedule=schedule))

    if launches.MARK in function.attrs:
        return with_kernels(function, launches.on_gpu(function.body, report))
    try:
        body = tir.in_root_block(lower(*Reader().stages(function), gpu))
    except NotAStageError as reason:
        _log.debug("%s is scheduled a statement at a time: %s", name, reason)
        return with_kernels(function, loops.on_gpu(function.body, gpu, report))
    return with_kernels(function.with_attr(STANDS_ALONE, True), body)
