"""Spreads the operators that stay with TVM over the GPU's threads."""

from typing import Any

import tvm
from tvm.s_tir import dlight


class _IfItFits(dlight.ScheduleRule):  # type: ignore[misc]
    """Passes a function on to the next rule, where TVM would stop the build.

    TVM's specialised rules claim functions that they then fail on: the one for matrix products
    takes padded convolutions, for one.
    """

    def __init__(self, rule: Any) -> None:
        self._rule = rule

    def apply(self, function: Any, target: Any, tunable: bool) -> Any:
        try:
            schedule = self._rule.apply(function, target, tunable)
            if schedule is not None:  # Some schedules fail only here, such as a grouped sum's.
                tvm.s_tir.transform.LowerCrossThreadReduction()(schedule.mod)
        except (tvm.s_tir.ScheduleError, AssertionError, ValueError):
            return None
        return schedule


def schedule_kernels(mod: Any) -> Any:
    gpu = dlight.gpu
    specialised = (gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction())
    return dlight.ApplyDefaultSchedule(*map(_IfItFits, specialised), gpu.Fallback())(mod)
