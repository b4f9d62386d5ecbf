"""Gives every function of TIR in a module its GPU kernels."""

import functools
import logging

import tvm
from tvm import tirx

from ...offload.report import Decision, record
from ...offload.target_queries import PORTABLE_THREAD_LIMIT, wavefront_size
from ...rocm.families import family_of
from ...tvm_compat import tir
from ...tvm_compat.types import IRModule, PrimFunc, Stmt, Target
from ..graph.reshape_views import reshapes_as_views
from . import builders, launches, loops
from .lowering import lower
from .reading import NotAStageError, Reader
from .thread_groups import Gpu

_log = logging.getLogger(__name__)


def schedule_kernels(mod: IRModule) -> IRModule:
    """Returns a copy of a fused module in which the host touches no memory of a ROCm device."""
    mod = reshapes_as_views(mod).clone()  # While they can still be recognised.
    for name, function in mod.functions_items():
        if not isinstance(function, tirx.PrimFunc) or function.attrs.get("tirx.is_host_func"):
            continue
        target = function.attrs.get("target") or tvm.target.Target.current(allow_none=False)
        if target.kind.name != "rocm":
            continue
        try:
            body = _scheduled(function, describe(target), name.name_hint)
        except loops.HostAccessError as error:
            raise ValueError(
                f"The operator {name.name_hint} cannot run on the GPU: {error}. Replace it, or "
                "bind its loops to threads so that only kernels touch its tensors."
            ) from None
        mod[name] = function.with_body(body).with_attr("tirx.is_scheduled", True)
    return mod


def describe(target: Target) -> Gpu:
    """Returns what the schedules may assume of a ROCm target."""
    limits = (target.attrs[name] for name in ("max_num_threads", "max_threads_per_block"))
    block = 1 << (min(PORTABLE_THREAD_LIMIT, *map(int, limits)).bit_length() - 1)
    lanes = family_of(target.attrs["mcpu"]).lanes
    # A shuffle does not reach the other half of RDNA's optional wavefront of 64.
    reach = lanes if lanes == wavefront_size(target) else 1
    return Gpu(min(reach, block) if block >= lanes else 1, block)


def _scheduled(function: PrimFunc, gpu: Gpu, name: str) -> Stmt:
    @functools.cache  # A function may have several loop nests of one kind.
    def report(schedule: str, reason: str) -> None:
        record(Decision("kernel", name, reason, own_kernel=True, slow_schedule=schedule))

    if launches.MARK in function.attrs:
        return launches.on_gpu(function.body, report)
    try:
        return _fused(function.body, gpu)
    except NotAStageError as reason:
        _log.debug("%s is scheduled a statement at a time: %s", name, reason)
        return loops.on_gpu(function.body, gpu, report)


def _fused(body: Stmt, gpu: Gpu) -> Stmt:
    """Schedules a function that is made of stages, each of which reads only complete tensors."""
    reader, buffers = Reader(), []
    if tir.kind(body) == "SBlockRealize" and body.block.name_hint == "root":
        if body.block.match_buffers:
            raise NotAStageError("it has views of its buffers")
        body, buffers = body.block.body, body.block.alloc_buffers
    stages = [reader.stage(statement) for statement in builders.statements(body)]
    intermediates = set(map(reader.tensor, buffers))
    outputs = [tensor for stage in stages for tensor in stage.outputs]
    pending = intermediates.union(outputs)
    for stage in stages:
        if not pending.isdisjoint(stage.inputs) or not pending.issuperset(stage.outputs):
            raise NotAStageError("it uses a buffer for more than one tensor")
        pending.difference_update(stage.outputs)
    return tir.in_root_block(lower(stages, intermediates, gpu))
