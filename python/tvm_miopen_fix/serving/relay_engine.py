"""Serves requests on TVM 0.14 to 0.19, each on a worker of its own."""

import threading
from typing import cast

import tvm

from ..library.manifest import Manifest
from ..tvm_compat.errors import summarise
from ..tvm_compat.types import Device, DeviceTensor, RuntimeModule, TvmObject
from .engine import CLOSED, Engine, Status, Tensors
from .relay_worker import Program, Worker, current_stream

_MAX_WORKERS = 16


class RelayEngine(Engine):
    def __init__(self, module: RuntimeModule, device: Device, manifest: Manifest) -> None:
        self.device, self._outputs = device, manifest.outputs
        self._program: Program | None = Program(module, device)
        self._idle = [Worker(self._program, self._outputs)]
        self._workers = 1
        self._max_workers = _MAX_WORKERS
        self._changed = threading.Condition()

    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        worker = self._take()
        try:
            return worker.run(inputs, out, on_device)
        finally:
            with self._changed:
                self._idle.append(worker)
                self._changed.notify_all()

    def import_tensor(self, tensor: TvmObject) -> DeviceTensor:
        try:
            return cast(
                DeviceTensor, tvm.nd.from_dlpack(tensor.__dlpack__(stream=current_stream()))
            )
        except tvm.TVMError as error:
            raise ValueError(
                f"TVM cannot take this tensor ({summarise(error)}). Pass a contiguous copy."
            ) from error

    def status(self) -> Status:
        return Status("ordinary", "graphs need TVM 0.25 or later", streams=self._workers)

    def close(self) -> None:
        with self._changed:
            self._program = None
            self._changed.notify_all()
            self._changed.wait_for(lambda: len(self._idle) == self._workers)
            while self._idle:
                self._idle.pop().close()
            self._workers = 0

    def _take(self) -> Worker:
        with self._changed:
            while self._program is not None:
                if self._idle:
                    return self._idle.pop()
                if self._workers >= self._max_workers:
                    self._changed.wait()
                    continue
                try:
                    self._idle.append(Worker(self._program, self._outputs))
                    self._workers += 1
                except tvm.TVMError:  # The GPU has no room for another, so requests take turns.
                    self._max_workers = self._workers
        raise ValueError(CLOSED)
