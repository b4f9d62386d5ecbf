"""Settings, statistics and plan files of the runtime. None of this needs TVM."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any


def _native() -> Any:
    # Loaded late, so that it binds to the core inside a TVM that has one.
    return import_module("._core", __package__)


def configure(
    *,
    search: str | None = None,
    deterministic: bool | str | None = None,
    workspace_limit: int | str | None = None,
    max_plans: int | str | None = None,
) -> None:
    """Changes the given settings for the whole process, in this order.

    search: "exhaustive" (the default), "fast", "none" or "tune".
    deterministic: use only solvers that give the same bits at every run.
    workspace_limit: bytes, a size such as "512MiB", or "none".
    max_plans: how many workloads a thread keeps ready on a device and stream.
    """
    given = {
        "search": search,
        "deterministic": deterministic,
        "workspace_limit": workspace_limit,
        "max_plans": max_plans,
    }
    for name, value in given.items():
        if value is not None:
            _native().configure(name, str(value))


def stats() -> dict[str, Any]:
    """What the runtime has done and holds, with a row in "layers" for each workload and device."""
    statistics: dict[str, Any] = json.loads(_native().stats())
    return statistics


def save_plans(path: str | os.PathLike[str]) -> int:
    """Writes every plan found or loaded so far, with its kernels, and returns their number."""
    count: int = _native().save_plans(os.fsencode(path))
    return count


def load_plans(path: str | os.PathLike[str]) -> int:
    """Adds the plans of a file and returns their number. The file holds code: trust it as such.

    A file that is damaged, or made for another GPU or MIOpen, gives a warning on stderr and 0.
    """
    count: int = _native().load_plans(os.fsencode(path))
    return count


@dataclass(frozen=True)
class WarmUp:
    """What a warm-up cost."""

    finds: int
    seconds: float


def warm_up(run: Callable[..., object], /, *args: Any, **kwargs: Any) -> WarmUp:
    """Calls `run(*args, **kwargs)` once, so that later calls with these shapes only launch kernels.

    Call it on each thread and stream that will serve requests or capture a graph.
    """
    finds_before = stats()["finds"]
    start = time.perf_counter()
    run(*args, **kwargs)
    seconds = time.perf_counter() - start
    return WarmUp(finds=stats()["finds"] - finds_before, seconds=seconds)
