"""The session of the command line, which may be behind an RPC server and can be timed."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..library.signature import check_inputs
from ..support.arrays import Array
from .engine import SerialEngine
from .executor import installed_runtime
from .machines import Machine
from .session import DEFAULT_MAX_GRAPHS, Session


class LoadedModel:
    """Takes an inference in steps: its inputs, any number of runs, and the last outputs."""

    def __init__(
        self, library: Path, machine: Machine | None = None, max_graphs: int = DEFAULT_MAX_GRAPHS
    ) -> None:
        self.session = _SessionOnMachine(library, machine, max_graphs)
        self.library = library
        self.manifest = self.session.manifest
        self.machine = self.session.machine
        self.device_name = self.session.device_name()
        self._inputs: dict[str, Array] = {}
        self._outputs: dict[str, Array] = {}

    @property
    def simulated(self) -> bool:
        """Goes by the device's name, which also works over RPC."""
        return "simulated" in self.device_name.lower()

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        self.set_inputs(inputs)
        self.infer()
        return self.outputs()

    def set_inputs(self, inputs: Mapping[str, Array]) -> None:
        specs = self.manifest.inputs
        check_inputs(specs, inputs)
        self._inputs = {s.name: np.array(inputs[s.name], s.dtype, order="C") for s in specs}

    def infer(self) -> None:
        """Runs the model once and waits for it."""
        self._outputs = self.session.run(self._inputs)

    def time_inferences(self, count: int) -> list[float]:
        """In seconds, without the network or copies to and from the host."""
        with self.machine.explaining("The model failed"):
            return self.session.time(self._inputs, count)

    def outputs(self) -> dict[str, Array]:
        return self._outputs


class _SessionOnMachine(Session):
    def __init__(self, library: Path, machine: Machine | None, max_graphs: int) -> None:
        self._open(library, machine, 0, None, max_graphs)

    def device_name(self) -> str:
        with self.machine.explaining("Cannot ask for the GPU's name"):
            return str(self._device.device_name) if self.manifest.device == "rocm" else "CPU"

    def time(self, arrays: Mapping[str, Array], count: int) -> list[float]:
        if isinstance(self._engine, SerialEngine):
            return self._engine.time(arrays, count)
        to_device = installed_runtime().to_device
        inputs = {name: to_device(array, self._device) for name, array in arrays.items()}
        out = self._engine.run(inputs, {}, True)  # This run captures the graph, if there is one.
        times = []
        for _ in range(count):
            start = time.perf_counter()
            self._engine.run(inputs, out, True)
            times.append(time.perf_counter() - start)
        return times
