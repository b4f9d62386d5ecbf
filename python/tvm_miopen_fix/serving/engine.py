"""What a session needs from TVM to serve requests, and the simplest way to give it."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ..library.manifest import Manifest
from ..support.arrays import Array
from .executor import Executor, installed_runtime

Tensor = Any  # One of TVM's, whose class depends on the TVM version.
CLOSED = "The session is closed."


@dataclass(frozen=True)
class Status:
    """How a session runs, and what it holds."""

    mode: Literal["graph", "ordinary"]  # Of the last request.
    reason: str  # Why that was ordinary.
    graphs: int = 0
    replays: int = 0
    streams: int = 0
    device_bytes: int | None = None  # Weights and working memory, without MIOpen's workspaces.


class Engine(Protocol):
    """A loaded library. Every method is safe from any thread."""

    def run(
        self, inputs: Mapping[str, Array | Tensor], out: Mapping[str, Tensor], on_device: bool
    ) -> dict[str, Array | Tensor]:
        """Takes checked inputs in the manifest's order. Arrays are in C order."""

    def import_tensor(self, tensor: Any) -> Tensor:
        """Takes a GPU tensor by DLPack, so that `run` comes after the work that fills it."""

    def status(self) -> Status: ...

    def close(self) -> None: ...


class SerialEngine:
    """One request at a time on TVM's own executor: for the CPU, and for an RPC server."""

    def __init__(self, module: Any, device: Any, manifest: Manifest, reason: str) -> None:
        self._executor: Executor | None = installed_runtime().load(module, device)
        self._device = device
        self._names = [spec.name for spec in manifest.outputs]
        self._reason = reason
        self._lock = threading.Lock()

    def run(
        self, inputs: Mapping[str, Array], out: Mapping[str, Tensor], on_device: bool
    ) -> dict[str, Array]:
        if on_device:
            raise self._no_gpu_tensors()
        with self._lock:
            executor = self._with_inputs(inputs)
            executor.launch()
            self._device.sync()
            return dict(zip(self._names, executor.outputs(), strict=True))

    def time(self, inputs: Mapping[str, Array], count: int) -> list[float]:
        """The seconds of each of `count` inferences, measured beside the device."""
        with self._lock:
            return self._with_inputs(inputs).time_launches(count)

    def import_tensor(self, tensor: Any) -> Tensor:
        raise self._no_gpu_tensors()

    def status(self) -> Status:
        return Status("ordinary", self._reason)

    def close(self) -> None:
        with self._lock:
            self._executor = None

    def _with_inputs(self, inputs: Mapping[str, Array]) -> Executor:
        if self._executor is None:
            raise ValueError(CLOSED)
        self._executor.set_inputs(inputs)
        return self._executor

    def _no_gpu_tensors(self) -> ValueError:
        return ValueError(f"This session works with NumPy arrays only, because {self._reason}.")
