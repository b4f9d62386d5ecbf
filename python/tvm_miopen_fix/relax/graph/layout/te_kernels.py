"""Changes the layout of a kernel that an importer has written in TE."""

import logging

import tvm
from tvm.s_tir import dlight

from ....tvm_compat import tir
from ....tvm_compat.types import PrimFunc
from .views import Order

_log = logging.getLogger(__name__)


def with_buffers_in(order: Order, inputs: list[int], kernel: PrimFunc) -> PrimFunc | None:
    """The kernel with these inputs and its result stored in `order`. None if it is too involved."""
    schedule = tvm.s_tir.Schedule(kernel)
    try:
        blocks = schedule.get_child_blocks(dlight.analysis.get_root_block(schedule))
        if len(blocks) != 1 or len(schedule.get(blocks[0]).writes) != 1:
            return None
        (block,) = blocks
        for position in inputs:
            buffer = tir.parameter_buffer(schedule.mod["main"], position)
            schedule.transform_layout(block, buffer, _permuting(order, len(order)))
        schedule.transform_layout(block, ("write", 0), _permuting(order, len(order)))
        # So that neighbouring threads still write neighbouring values.
        loops = len(schedule.get(block).iter_vars)
        schedule.transform_block_layout(block, _permuting(order, loops))
    except (tvm.s_tir.ScheduleError, AssertionError, ValueError) as error:
        _log.debug("A kernel keeps its layout: %s", error)
        return None
    moved: PrimFunc = schedule.mod["main"]
    return moved


def _permuting(order: Order, count: int) -> object:
    """Indices after the first `len(order)`, those of a reduction, stay where they are."""
    return tvm.tirx.IndexMap.from_func(
        lambda *index: [*(index[axis] for axis in order), *index[len(order) :]], ndim=count
    )
