"""Loads a library made by `build_library` and runs it on arrays keyed by their ONNX names."""

from collections.abc import Mapping
from pathlib import Path

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ..errors import SetupError, explaining_tvm_errors
from ..generation import installed_generation
from ..interface import Array, check_inputs
from .executor import installed_runtime
from .machines import LocalMachine, Machine
from .manifest import read_manifest


class LoadedModel:
    def __init__(self, library: Path, machine: Machine | None = None) -> None:
        self.library = library
        self.manifest = read_manifest(library)
        generation = installed_generation()
        if self.manifest.generation != generation.NAME:
            raise SetupError(
                f"{library} was compiled with TVM {self.manifest.tvm_version} "
                f"({self.manifest.generation.title()}), which the installed TVM "
                f"({generation.NAME.title()}) cannot load. Use that TVM, or compile it again."
            )
        self.machine = machine or LocalMachine()
        described = f"{library}, compiled with TVM {self.manifest.tvm_version},"
        with explaining_tvm_errors(f"Cannot load {described} on {self.machine.name}"):
            self._device = self.machine.device(self.manifest.device)
            if self.manifest.device == "rocm":
                self._require_gpu()
            module = self.machine.load_module(library)
            self._executor = installed_runtime().load(module, self._device)

    @property
    def device_name(self) -> str:
        return str(self._device.device_name) if self.manifest.device == "rocm" else "CPU"

    @property
    def simulated(self) -> bool:
        """Goes by the device's name, which also works over RPC."""
        return "simulated" in self.device_name.lower()

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        self.set_inputs(inputs)
        self.infer()
        return self.outputs()

    def set_inputs(self, inputs: Mapping[str, Array]) -> None:
        check_inputs(self.manifest.inputs, inputs)
        # TVM copies the bytes as they lie, so they must be in C order and native byte order.
        arrays = {s.name: np.asarray(inputs[s.name], s.dtype, "C") for s in self.manifest.inputs}
        with explaining_tvm_errors("Cannot copy the inputs to the device"):
            self._executor.set_inputs(arrays)

    def infer(self) -> None:
        """Runs the model once and waits for it."""
        with explaining_tvm_errors("The model failed"):
            self._executor.launch()
            self._device.sync()

    def time_inferences(self, count: int) -> list[float]:
        """In seconds, without copies or network."""
        with explaining_tvm_errors("The model failed"):
            return self._executor.time_launches(count)

    def outputs(self) -> dict[str, Array]:
        with explaining_tvm_errors("Cannot read the outputs"):
            arrays = self._executor.outputs()
        return {s.name: array for s, array in zip(self.manifest.outputs, arrays, strict=True)}

    def _require_gpu(self) -> None:
        self.machine.require_runtime()
        if not self._device.exist:
            raise SetupError(
                f"TVM finds no AMD GPU on {self.machine.name}. `tvm-miopen doctor` says why; "
                "`tvm-miopen sim -- COMMAND` compiles and runs without one."
            )
