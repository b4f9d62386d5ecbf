"""Spreads the operators that stay with TVM over the GPU's threads."""

import logging
from typing import Any

import tvm
from tvm.s_tir import dlight

_log = logging.getLogger(__name__)


class _IfItFits(dlight.ScheduleRule):  # type: ignore[misc]
    """Keeps one of TVM's specialised rules from the functions that it claims but cannot do.

    The rule for matrix products takes convolutions. On some it stops the build, and on others
    TVM 0.25 gives wrong numbers.
    """

    def __init__(self, rule: Any) -> None:
        self._rule = rule

    def apply(self, function: Any, target: Any, tunable: bool) -> Any:
        if not self._rule.is_target_available(target) or _has_convolution(function):
            return None
        try:
            schedule = self._rule.apply(function, target, tunable)
            if schedule is not None:  # Some schedules fail only here, such as a grouped sum's.
                tvm.s_tir.transform.LowerCrossThreadReduction()(schedule.mod)
        except (tvm.s_tir.ScheduleError, AssertionError, ValueError) as error:
            _log.debug("TVM's rule %s does not fit: %s", type(self._rule).__name__, error)
            return None
        return schedule


def _has_convolution(function: Any) -> bool:
    """Whether a stage combines two tensors over several axes."""
    schedule = tvm.s_tir.Schedule(function)
    blocks = map(schedule.get, schedule.get_child_blocks(dlight.analysis.get_root_block(schedule)))
    return any(
        len(block.reads) > 1
        and sum(axis.iter_type == axis.CommReduce for axis in block.iter_vars) > 1
        for block in blocks
    )


def schedule_kernels(mod: Any) -> Any:
    gpu = dlight.gpu
    specialised = (gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction())
    return dlight.ApplyDefaultSchedule(*map(_IfItFits, specialised), gpu.Fallback())(mod)
