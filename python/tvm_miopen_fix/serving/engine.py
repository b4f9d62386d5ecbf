"""What a session needs from TVM to serve requests."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..support.arrays import Array
from ..tvm_compat.tensors import to_device
from ..tvm_compat.types import Device, DeviceTensor, TvmObject

Tensors = Mapping[str, Any]  # By name, NumPy's arrays or TVM's tensors.
_ROCM = 10  # DLPack's kind of device.


@dataclass(frozen=True)
class Status:
    """How a session runs, and what it holds."""

    mode: Literal["graph", "ordinary"]  # Of the last request.
    reason: str  # Why that was ordinary.
    graphs: int = 0
    replays: int = 0
    streams: int = 0
    device_bytes: int | None = None  # Weights, and each stream's memory, handles and workspace.


@dataclass(frozen=True)
class GraphOptions:
    """The arguments of `Session` that decide about HIP graphs."""

    max_graphs: int = 16
    replay: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.replay, bool | None):
            raise ValueError(f"replay must be None, True or False, not {self.replay!r}.")
        object.__setattr__(self, "max_graphs", whole_number("max_graphs", self.max_graphs))


class Engine(ABC):
    """A loaded library on one device. Every method is safe from any thread."""

    device: Device

    @abstractmethod
    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        """Takes checked inputs in the manifest's order. Arrays are in C order."""

    @abstractmethod
    def import_tensor(self, tensor: TvmObject) -> DeviceTensor:
        """Takes a GPU tensor by DLPack, so that `run` comes after the work that fills it."""

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def close(self) -> None: ...

    def queue(self, inputs: Tensors, weights: Tensors, out: Tensors, stream: int) -> None:
        """Does the work of `Session.queue`, with tensors that have not been checked."""
        raise ValueError(
            "Only a session on this machine's GPU, with TVM 0.25 or later, can queue a request. "
            "Call run."
        )

    def time(self, arrays: Mapping[str, Array], count: int) -> list[float]:
        """Returns the seconds of `count` inferences, without the network or copies to the host."""
        inputs = {name: to_device(array, self.device) for name, array in arrays.items()}
        out = self.run(inputs, {}, True)  # This run captures the graph, if there is one.
        times = []
        for _ in range(count):
            start = time.perf_counter()
            self.run(inputs, out, True)
            times.append(time.perf_counter() - start)
        return times


def whole_number(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 0 <= value < 2**31:
        raise ValueError(f"{name} must be a whole number of 0 or more, not {value!r}.")
    return int(value)


def require_on_gpu(subject: str, value: Any, gpu: int) -> None:
    place = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else ()
    if tuple(place) != (_ROCM, gpu):
        raise ValueError(f"{subject} is not on the session's GPU, rocm:{gpu}.")
