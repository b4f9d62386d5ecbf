"""Serves requests on TVM 0.14 to 0.19, each on a lane of its own."""

import threading
from collections.abc import Mapping
from typing import Any

import tvm

from ..library.manifest import Manifest
from ..support.arrays import Array
from ..tvm_compat.errors import summarise
from .engine import CLOSED, Status, Tensor
from .relay_lane import Lane, Program, current_stream

_MAX_LANES = 16


class RelayEngine:
    def __init__(self, module: Any, device: Any, manifest: Manifest) -> None:
        self._outputs = manifest.outputs
        self._program: Program | None = Program(module, device)
        self._idle = [Lane(self._program, self._outputs)]
        self._lanes = 1
        self._max_lanes = _MAX_LANES
        self._changed = threading.Condition()

    def run(
        self, inputs: Mapping[str, Array | Tensor], out: Mapping[str, Tensor], on_device: bool
    ) -> dict[str, Array | Tensor]:
        lane = self._take()
        try:
            return lane.run(inputs, out, on_device)
        finally:
            with self._changed:
                self._idle.append(lane)
                self._changed.notify_all()

    def import_tensor(self, tensor: Any) -> Tensor:
        try:
            return tvm.nd.from_dlpack(tensor.__dlpack__(stream=current_stream()))
        except tvm.TVMError as error:
            raise ValueError(
                f"TVM cannot take this tensor ({summarise(error)}). Pass a contiguous copy."
            ) from error

    def status(self) -> Status:
        return Status("ordinary", "graphs need TVM 0.25 or later", streams=self._lanes)

    def close(self) -> None:
        with self._changed:
            self._program = None
            self._changed.notify_all()
            self._changed.wait_for(lambda: len(self._idle) == self._lanes)
            while self._idle:
                self._idle.pop().close()
            self._lanes = 0

    def _take(self) -> Lane:
        with self._changed:
            while self._program is not None:
                if self._idle:
                    return self._idle.pop()
                if self._lanes >= self._max_lanes:
                    self._changed.wait()
                    continue
                try:
                    self._idle.append(Lane(self._program, self._outputs))
                    self._lanes += 1
                except tvm.TVMError:  # The GPU has no room for another, so requests take turns.
                    self._max_lanes = self._lanes
        raise ValueError(CLOSED)
