"""Turns stages into as few kernels as is worthwhile."""

import logging
from collections.abc import Collection, Sequence

from ...tvm_compat.types import Stmt
from . import builders, indices
from .analysis import AccessAnalysis, NeedsMemoryError
from .emission import emit
from .heuristics import choose_tiling
from .memory import Memory
from .sizes import Sizes
from .stages import Stage, Tensor, split_reduction
from .thread_groups import Gpu
from .tilings import Tiling

_log = logging.getLogger(__name__)


def lower(stages: Sequence[Stage], intermediates: Collection[Tensor], gpu: Gpu) -> Stmt:
    """Returns the launches that compute every output of the stages, except the intermediates.

    With symbolic sizes there are two variants, and the host picks one for each call.
    """
    tensors = list(dict.fromkeys(t for s in stages for t in (*s.inputs, *s.outputs)))
    kept = [tensor for tensor in tensors if tensor not in intermediates]

    def variant(sizes: Sizes) -> Stmt:
        return _Variant(list(stages), Memory(sizes, kept), gpu).launches()

    ordinary = Sizes(tensors, ordinary=True)
    if any(size.constant == 0 for tensor in tensors for size in ordinary.shape(tensor)):
        return variant(Sizes(tensors, ordinary=False))
    fast = variant(ordinary)
    if (assumptions := ordinary.assumptions()) is None:
        return fast
    return builders.host_branch(assumptions, fast, variant(Sizes(tensors, ordinary=False)))


class _Variant:
    def __init__(self, stages: list[Stage], memory: Memory, gpu: Gpu) -> None:
        self._stages, self._memory, self._gpu = stages, memory, gpu
        self._splits: dict[Stage, Tiling] = {}

    def launches(self) -> Stmt:
        for stage in self._stages:
            if any(tensor in self._memory for tensor in stage.outputs):
                self._keep(stage)
        while True:
            try:
                chosen_tilings = {
                    stage: self._tiling(stage) for stage in self._stages if self._runs(stage)
                }
                break
            except NeedsMemoryError as error:
                self._keep(error.stage)
        kernels = []
        for stage, chosen in chosen_tilings.items():
            _log.debug("Tiles %s for %s", [fused.tile for fused in chosen.rows], chosen.group)
            kernels.append(emit(stage, chosen, self._gpu, self._memory, self._producers))
        return builders.sequence([*map(builders.allocation, self._memory.temporaries), *kernels])

    @property
    def _producers(self) -> dict[Tensor, Stage]:
        return {tensor: stage for stage in self._stages for tensor in stage.outputs}

    def _keep(self, stage: Stage) -> None:
        for tensor in stage.outputs:
            self._memory.add(tensor)

    def _runs(self, stage: Stage) -> bool:
        output = stage.outputs[0]
        elements = indices.volume(self._memory.sizes.shape(output))
        return output in self._memory and elements.constant != 0

    def _tiling(self, stage: Stage) -> Tiling:
        if stage in self._splits:
            return self._splits[stage]
        analysis = AccessAnalysis(stage, self._memory, self._producers)
        chosen = choose_tiling(analysis, self._gpu)
        if chosen.splits == 1 or not self._memory.sizes.ordinary:
            return chosen
        longest = max(analysis.totals, key=lambda total: analysis.estimate(*total.extents)).stage
        if chosen.columns or len(analysis.totals) > 1:
            raise NeedsMemoryError(next(t.stage for t in analysis.totals if t.stage is not stage))
        raise NeedsMemoryError(self._split(longest, chosen.splits))

    def _split(self, stage: Stage, splits: int) -> Stage:
        """Replaces a long reduction with two. Returns the first, which is split among blocks."""
        whole = choose_tiling(AccessAnalysis(stage, self._memory, self._producers), self._gpu)
        first, second = split_reduction(stage, splits)
        position = self._stages.index(stage)
        self._stages[position : position + 1] = first, second
        self._splits[first] = whole.with_leading_axis(splits)
        return first
