"""Measures a library's first and steady latency, and what each layer adds to it."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..library.signature import Shapes
from ..offload.report import plain_sizes
from ..serving.session import Session
from ..support.arrays import Array
from .profiling.calls import Call

SIMULATOR_NOTICE = "Measured on the simulator: these times say nothing about a real GPU."


@dataclass(frozen=True)
class Layer:
    workload: str
    solver: str
    algorithm: str
    time_ms: float  # Of one call, as MIOpen measured it in its search.
    workspace_bytes: int
    calls: int  # In one inference.

    @property
    def total_ms(self) -> float:
        return self.time_ms * self.calls


@dataclass(frozen=True)
class Candidate:
    name: str  # A tiling of ours, "MIOpen" or "rocBLAS".
    time_ms: float | None  # Of the whole layer. None if it was not timed.
    note: str  # Why it was not timed, or is ruled out.


@dataclass(frozen=True)
class Contest:
    name: str
    sizes: list[list[int]]  # The shapes of the two operands.
    candidates: list[Candidate]
    winner: str
    loaded: bool
    calls: int  # In one inference.

    @property
    def total_ms(self) -> float:
        times = {candidate.name: candidate.time_ms for candidate in self.candidates}
        return (times.get(self.winner) or 0.0) * self.calls

    @property
    def is_ours(self) -> bool:
        return self.winner != self.candidates[-1].name


@dataclass(frozen=True)
class Latency:
    runs: int
    min_ms: float
    median_ms: float
    max_ms: float


@dataclass(frozen=True)
class Benchmark:
    """The fields are the keys of `tvm-miopen bench --json`, which users' scripts read."""

    library: str
    device: str
    simulated: bool
    inputs: Shapes
    first_run_ms: float
    finds: int
    steady: Latency
    workspace_bytes: int
    layers: list[Layer]  # The costliest first.
    profile: list[Call] = field(default_factory=list)  # Likewise. Empty without --profile.
    mode: str = "ordinary"  # Of the session in the steady runs.
    mode_reason: str = ""  # Why they replayed no graph.
    contests: list[Contest] = field(default_factory=list)  # The costliest first.
    launches: int | None = None  # In one inference. None unless the profile has counted them.

    def with_profile(self, profile: list[Call]) -> "Benchmark":
        counts = [call.launches * call.calls for call in profile if call.launches is not None]
        return replace(self, profile=profile, launches=sum(counts) if counts else None)


@dataclass(frozen=True)
class FirstRun:
    seconds: float
    stats: dict[str, Any]  # The runtime's, with the calls of just this inference.


def first_run(model: Session, inputs: Mapping[str, Array]) -> FirstRun:
    """Needs a model that has not run yet."""
    start = time.perf_counter()
    model.run(inputs)
    return FirstRun(time.perf_counter() - start, model.machine.stats())


def steady_runs(
    model: Session, inputs: Mapping[str, Array], first: FirstRun, runs: int
) -> Benchmark:
    times = [seconds * 1e3 for seconds in model.time(inputs, runs)]
    layers = [_layer(fields) for fields in first.stats["layers"] if fields["calls"]]
    contests = [_contest(fields) for fields in first.stats["contests"] if fields["calls"]]
    return Benchmark(
        library=model.library.name,
        device=model.device_name,
        simulated=model.simulated,
        inputs={name: array.shape for name, array in inputs.items()},
        first_run_ms=first.seconds * 1e3,
        finds=first.stats["finds"],
        steady=Latency(runs, min(times), statistics.median(times), max(times)),
        workspace_bytes=first.stats["workspace_bytes"],
        layers=sorted(layers, key=lambda layer: -layer.total_ms),
        mode=model.status.mode,
        mode_reason=model.status.reason,
        contests=sorted(contests, key=lambda contest: -contest.total_ms),
    )


def _contest(fields: dict[str, Any]) -> Contest:
    fields = {**fields, "candidates": [Candidate(**row) for row in fields["candidates"]]}
    fields["name"] = plain_sizes(fields["name"])  # Older libraries and plan files have TVM's text.
    return Contest(**{name: fields[name] for name in Contest.__dataclass_fields__})


def _layer(fields: dict[str, Any]) -> Layer:
    return Layer(**{name: fields[name] for name in Layer.__dataclass_fields__})
