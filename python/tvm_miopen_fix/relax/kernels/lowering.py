"""Turns stages into as few kernels as is worthwhile."""

import logging
from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce

from tvm import tirx

from ...tvm_compat.types import PrimExpr, Stmt
from . import builders, indices
from .analysis import AccessAnalysis, NeedsMemoryError
from .emission import emit
from .heuristics import choose_tiling
from .memory import Memory
from .row_lengths import SHORTER_ROWS, ShorterRows, suits
from .sizes import Sizes
from .stages import Stage, Tensor, producers_of, split_reduction, tensors_of
from .thread_groups import Gpu
from .tilings import Tiling

_log = logging.getLogger(__name__)


def lower(stages: Sequence[Stage], intermediates: Collection[Tensor], gpu: Gpu) -> Stmt:
    """Returns the launches that compute every output of the stages, except the intermediates.

    With symbolic sizes there are several variants, and the host picks one for each call.
    """
    tensors = tensors_of(stages)
    ordinary = Sizes(tensors, ordinary=True)
    if any(size.constant == 0 for tensor in tensors for size in ordinary.shape(tensor)):
        return _Variant(stages, intermediates, gpu, Sizes(tensors, ordinary=False)).launches()
    fast = _by_row_length(partial(_Variant, stages, intermediates, gpu, ordinary))
    if (assumptions := ordinary.assumptions()) is None:
        return fast
    return builders.host_branch(assumptions, fast, for_any_size(stages, intermediates, gpu))


def for_any_size(stages: Sequence[Stage], intermediates: Collection[Tensor], gpu: Gpu) -> Stmt:
    """Returns only the launches of the variant that also takes empty and huge tensors."""
    results = [t for stage in stages for t in stage.outputs if t not in intermediates]
    sizes = Sizes(tensors_of(stages), ordinary=False, results=results)
    return sizes.guarded(_Variant(stages, intermediates, gpu, sizes).launches())


def _by_row_length(variant: Callable[[ShorterRows | None], "_Variant"]) -> Stmt:
    """Returns the launches for long rows, behind those for each shorter class that needs others."""
    longer = variant(None)
    launches = longer.launches()
    for rows in SHORTER_ROWS if longer.has_symbolic_rows else ():
        shorter = variant(rows)
        if shorter.tilings != longer.tilings and (tests := shorter.tests(rows)):
            launches = builders.host_branch(reduce(tirx.And, tests), shorter.launches(), launches)
            longer = shorter
    return launches


class _Variant:
    """The stages that get kernels, and their tilings, for one class of sizes."""

    def __init__(
        self,
        stages: Sequence[Stage],
        intermediates: Collection[Tensor],
        gpu: Gpu,
        sizes: Sizes,
        shorter: ShorterRows | None = None,
    ) -> None:
        self._stages, self._gpu, self._shorter = list(stages), gpu, shorter
        self._memory = Memory(sizes, (t for t in tensors_of(stages) if t not in intermediates))
        self._splits: dict[Stage, Tiling] = {}
        self._analyses: dict[Stage, AccessAnalysis] = {}
        self.tilings = self._choose_tilings()

    @property
    def has_symbolic_rows(self) -> bool:
        totals = (total for analysis in self._analyses.values() for total in analysis.totals)
        return any(indices.volume(total.extents).constant is None for total in totals)

    def tests(self, rows: ShorterRows) -> list[PrimExpr]:
        """Returns what the host tests to see that all rows of symbolic length are in a class."""
        tests = (
            suits(rows, self._analyses[stage], tiling, self._gpu)
            for stage, tiling in self.tilings.items()
            if stage not in self._splits
        )
        return [test for test in tests if test is not None]

    def launches(self) -> Stmt:
        kernels = []
        for stage, chosen in self.tilings.items():
            _log.debug("Tiles %s for %s", [fused.tile for fused in chosen.rows], chosen.group)
            kernels.append(emit(stage, chosen, self._gpu, self._memory, self._producers))
        return builders.sequence([*map(builders.allocation, self._memory.temporaries), *kernels])

    def _choose_tilings(self) -> dict[Stage, Tiling]:
        for stage in self._stages:
            if any(tensor in self._memory for tensor in stage.outputs):
                self._keep(stage)
        while True:
            try:
                return {stage: self._tiling(stage) for stage in self._stages if self._runs(stage)}
            except NeedsMemoryError as error:
                self._keep(error.stage)

    @property
    def _producers(self) -> dict[Tensor, Stage]:
        return producers_of(self._stages)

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
        analysis = self._analyses[stage] = AccessAnalysis(stage, self._memory, self._producers)
        chosen = choose_tiling(analysis, self._gpu, self._shorter)
        if chosen.splits == 1 or not self._memory.sizes.ordinary:
            return chosen
        if chosen.columns or len(analysis.totals) > 1:
            raise NeedsMemoryError(next(t.stage for t in analysis.totals if t.stage is not stage))
        raise NeedsMemoryError(self._split(analysis.longest_total.stage, chosen.splits))

    def _split(self, stage: Stage, splits: int) -> Stage:
        """Replaces a long reduction with two. Returns the first, which is split among blocks."""
        analysis = self._analyses[stage] = AccessAnalysis(stage, self._memory, self._producers)
        whole = choose_tiling(analysis, self._gpu)
        first, second = split_reduction(stage, splits)
        position = self._stages.index(stage)
        self._stages[position : position + 1] = first, second
        self._splits[first] = whole.with_leading_axis(splits)
        return first
