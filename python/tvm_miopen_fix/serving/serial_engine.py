"""Serves one request at a time on TVM's own executor: for the CPU, and for an RPC server."""

import threading
from collections.abc import Mapping

from ..library.manifest import Manifest
from ..support.arrays import Array
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.tensors import to_device, to_numpy
from ..tvm_compat.types import Device, DeviceTensor, RuntimeModule, TvmObject
from .engine import Engine, Status, Tensors


class SerialEngine(Engine):
    """On Relax it uses the virtual machine's stateful calls, since RPC cannot carry a tuple."""

    def __init__(self, module: RuntimeModule, device: Device, manifest: Manifest, reason: str):
        self.device, self._reason, self._lock = device, reason, threading.Lock()
        self._names = [spec.name for spec in manifest.outputs]
        self._on_relay = installed_generation() is RELAY
        self._entry = ("run",) if self._on_relay else ("invoke_stateful", "main")
        self._inputs: dict[str, DeviceTensor] = {}  # The executor does not keep them alive.
        self._executor: TvmObject | None
        if self._on_relay:
            from tvm.contrib.graph_executor import GraphModule

            self._executor = GraphModule(module["default"](device))
        else:
            from tvm.runtime.vm import VirtualMachine

            self._executor = VirtualMachine(module, device)

    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        if on_device:
            raise self._no_gpu_tensors()
        with self._lock:
            executor = self._with_inputs(inputs)
            executor.module[self._entry[0]](*self._entry[1:])
            self.device.sync()
            if self._on_relay:
                results = list(map(executor.get_output, range(len(self._names))))
            else:
                found = executor.get_outputs("main")
                results = list(found) if isinstance(found, tuple) else [found]
            return dict(zip(self._names, map(to_numpy, results), strict=True))

    def time(self, arrays: Mapping[str, Array], count: int) -> list[float]:
        with self._lock:
            module = self._with_inputs(arrays).module
            timer = module.time_evaluator(self._entry[0], self.device, number=1, repeat=count)
            return list(timer(*self._entry[1:]).results)

    def import_tensor(self, tensor: TvmObject) -> DeviceTensor:
        raise self._no_gpu_tensors()

    def status(self) -> Status:
        return Status("ordinary", self._reason)

    def close(self) -> None:
        with self._lock:
            self._executor, self._inputs = None, {}

    def _with_inputs(self, arrays: Tensors) -> TvmObject:
        if (executor := self._executor) is None:
            raise ValueError("The session is closed.")
        self._inputs = {name: to_device(array, self.device) for name, array in arrays.items()}
        if self._on_relay:
            for name, tensor in self._inputs.items():
                if executor.get_input_index(name) >= 0:  # Relay drops an input that nothing reads.
                    executor.get_input(name).copyfrom(tensor)
        else:
            executor.set_input("main", *self._inputs.values())
        return executor

    def _no_gpu_tensors(self) -> ValueError:
        return ValueError(f"This session works with NumPy arrays only, because {self._reason}.")
