"""One object that serves a compiled model to any number of threads."""

import functools
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import relay
from ..compiler.cache.content import Model
from ..control import WarmUp
from ..errors import SetupError
from ..library.manifest import read_manifest
from ..library.signature import TensorSpec, check_inputs
from ..support.arrays import Array
from ..support.files import require_file
from ..tvm_compat.errors import summarise
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.types import DeviceTensor, RuntimeModule
from .engine import Engine, GraphOptions, Status, Tensors, require_on_gpu, whole_number
from .machines import LocalMachine, Machine
from .serial_engine import SerialEngine
from .sources import LibraryFile, Source, source_for
from .torch_tensors import readable, without_gradient

_log = logging.getLogger(__name__)
_Self = TypeVar("_Self", bound="Session")
_Result = TypeVar("_Result")
# DLPack's kinds of device. PyTorch calls its pinned memory CUDA's, also on ROCm.
_CPU, _CUDA_HOST, _ROCM_HOST = 1, 3, 11


class Session:
    """Runs an ONNX model or its compiled library. Any number of threads may share it."""

    def __init__(
        self,
        library: Model,
        device: int = 0,
        plans: str | os.PathLike[str] | None = None,
        *,
        max_graphs: int = GraphOptions.max_graphs,
        replay: bool | None = None,
        **options: Any,
    ) -> None:
        """Loads the library and copies its weights to the GPU.

        Args:
            library: A file from `compile_onnx`, which holds code: trust it as such. Or an ONNX
                model, as a path, bytes or a `ModelProto`, which is compiled for the GPU once and
                then found in the cache. A file may be replaced or removed afterwards.
            device: The number of the GPU.
            plans: A file from `tvm-miopen tune`, which spares the first request its search.
            max_graphs: How many HIP graphs each stream keeps. 0 turns them off.
            replay: Whether to replay a repeated shape as a HIP graph. None does so only where it
                is safe. True also does on a ROCm that may replay wrongly, and where that takes a
                capture, which makes some HIP calls of other libraries fail while it lasts.
            **options: For an ONNX model, `shapes`, `fp16`, `keep_fp32`, `layout`, `depthwise` and
                `kernels`, as `compile_onnx` takes them.

        Raises:
            ValueError: A file is missing, damaged or of another kind, the model has a node that
                is not supported, or there is no such GPU.
            SetupError: TVM or ROCm is missing, or does not fit the library.
        """
        graphs = GraphOptions(max_graphs, replay)
        source = source_for(library, options)
        self._open(source, None, device, None if plans is None else Path(plans), graphs)

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """The name, type and shape of each input. A size that requests choose is a name."""
        return self.manifest.inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """The name, type and shape of each output."""
        return self.manifest.outputs

    @property
    def mode(self) -> str:
        """How the last request ran: "graph" or "ordinary". `status` says why."""
        return self.status.mode

    @property
    def status(self) -> Status:
        """The mode with its reason, and the graphs, streams and memory that the session holds."""
        return self._engine.status()

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        on_device: bool = False,
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs the model once, and waits for it. Other threads run meanwhile.

        Args:
            inputs: By name, NumPy arrays, PyTorch's tensors or others that have `__dlpack__`. A GPU
                tensor is read after the work that is queued on its library's current stream.
            on_device: Gives new outputs as GPU tensors with `__dlpack__`, not as NumPy arrays.
            out: By name, GPU tensors to write outputs to. That spares their allocation.

        Returns:
            Every output by name. It is complete, and no later run touches it.

        Raises:
            TypeError: An input is neither an array nor a tensor.
            ValueError: A name, type, shape or device is wrong, an index in an input is out of
                range, or the session is closed.
            SetupError: The model failed, for example for lack of GPU memory.
        """
        arranged = self._arrange(inputs)
        destinations = {name: self._destination(name, value) for name, value in (out or {}).items()}
        results = self._request(self._engine.run, arranged, destinations, bool(on_device))
        return {**results, **(out or {})}

    def queue(
        self,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any],
        stream: int,
        *,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        """Queues one run behind the work on a stream, and returns without waiting for it.

        The stream's later work follows the run. Until then, nothing else may use the tensors.

        Args:
            inputs: By name, contiguous GPU tensors that have `__dlpack__`.
            out: By name, such a tensor for every output.
            stream: The handle of a HIP stream on the session's GPU. 0 is the null stream.
            weights: Further inputs, which keep their addresses from run to run. They are read
                where they lie, and the others are copied first.

        Raises:
            ValueError: As for `run`. What a kernel finds, such as an index out of range, is raised
                by a later request.
            SetupError: The model failed, for example for lack of GPU memory.
        """
        if isinstance(stream, bool) or not isinstance(stream, int) or stream < 0:
            raise ValueError(f"stream must be the handle of a HIP stream, not {stream!r}.")
        self._request(self._engine.queue, inputs, weights or {}, out, stream)

    def warm_up(self, inputs: Mapping[str, Any]) -> WarmUp:
        """Runs the model once, with a contest for each layer that has had none at these sizes.

        Args:
            inputs: As for `run`, whose errors it also raises.

        Returns:
            The searches made, the contests held and the seconds taken.
        """
        return self.machine.warm_up(lambda: self.run(inputs))

    def close(self) -> None:
        """Waits for the requests under way, and frees the model's host and GPU memory."""
        self._engine.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def on_machine(cls, library: Path, machine: Machine, replay: bool | None) -> "Session":
        """Opens a session for the command line, which may be behind an RPC server."""
        session = cls.__new__(cls)
        graphs = GraphOptions(replay=replay)
        session._open(LibraryFile(library), machine, 0, None, graphs)
        return session

    @functools.cached_property
    def device_name(self) -> str:
        """The name of the GPU, or "CPU"."""
        with self.machine.explaining("Cannot ask for the GPU's name"):
            return str(self._device.device_name) if self.manifest.device == "rocm" else "CPU"

    @property
    def simulated(self) -> bool:
        """Whether the GPU is the simulator's. Its name tells that, also over RPC."""
        return "simulated" in self.device_name.lower()

    def time(self, inputs: Mapping[str, Array], count: int) -> list[float]:
        """Returns the seconds of `count` inferences, without the network or copies to the host."""
        with self.machine.explaining("The model failed"):
            return self._engine.time(self._arrange(inputs), count)

    def _open(
        self,
        source: Source,
        machine: Machine | None,
        device: int,
        plans: Path | None,
        graphs: GraphOptions,
    ) -> None:
        self._device_index = whole_number("device", device)
        self.library = library = source.path
        if plans is not None:
            require_file(plans, "a plan file made by `tvm-miopen tune`")
        self.machine = machine or LocalMachine()
        with self.machine.explaining(f"Cannot open a device on {self.machine.name}"):
            self._device = self.machine.device(source.device, self._device_index)
            has_device = source.device != "rocm" or self._has_gpu()
        if not has_device:
            raise ValueError(f"There is no GPU {device} on {self.machine.name}. Count from 0.")
        with source.copy(self._device_index) as copy:
            self.manifest = read_manifest(copy)  # The file may have been replaced meanwhile.
            described = f"{library}, compiled with TVM {self.manifest.tvm_version},"
            with self.machine.explaining(f"Cannot load {described} on {self.machine.name}"):
                self._engine = self._start_engine(self.machine.load_copy(copy), graphs)
        self.manifest = self.machine.fitted(self.manifest, self._device_index)
        if plans is not None:
            self.machine.load_plans(plans)
        _log.info("Opened %s with %s", library, type(self._engine).__name__)

    def _has_gpu(self) -> bool:
        self.machine.require_runtime()
        if not self.machine.device("rocm").exist:
            raise SetupError(
                f"TVM finds no AMD GPU on {self.machine.name}. `tvm-miopen doctor` says why; "
                "`tvm-miopen sim -- COMMAND` compiles and runs without one."
            )
        return bool(self._device.exist)

    def _start_engine(self, module: RuntimeModule, graphs: GraphOptions) -> Engine:
        if not isinstance(self.machine, LocalMachine):
            reason = "the model runs behind an RPC server"
        elif self.manifest.device != "rocm":
            reason = "the model was compiled for the CPU"
        elif installed_generation() is not RELAY:
            from .relax_engine import RelaxEngine

            return RelaxEngine(module, self._device, self.manifest, graphs)
        else:
            relay.require_active()
            from .relay_engine import RelayEngine

            return RelayEngine(module, self._device, self.manifest)
        return SerialEngine(module, self._device, self.manifest, reason)

    def _request(self, call: Callable[..., _Result], *arguments: object) -> _Result:
        with self.machine.explaining("The model failed", keeping=ValueError):
            try:
                return call(*arguments)
            except (IndexError, ValueError) as error:  # Such as what a kernel has found.
                raise ValueError(summarise(error).removeprefix("ValueError: ")) from error

    def _arrange(self, inputs: Tensors) -> Tensors:
        if not isinstance(inputs, Mapping):
            example = ", ".join(f"{spec.name!r}: array" for spec in self.inputs)
            raise TypeError(f"Give the inputs by name, as in run({{{example}}}).")
        given = {name: self._accept(name, value) for name, value in inputs.items()}
        check_inputs(self.inputs, given)
        # The bytes are copied as they lie, so they must be in C order and native byte order.
        return {
            spec.name: np.asarray(value, spec.dtype, "C")
            if isinstance(value, np.ndarray)
            else value
            for spec in self.inputs
            for value in [given[spec.name]]
        }

    def _accept(self, name: str, value: Any) -> Any:
        if isinstance(value := readable(value), np.ndarray | np.generic):
            return np.asarray(value)
        if not hasattr(value, "__dlpack_device__"):
            raise TypeError(
                f"Input {name!r} is a {type(value).__name__}. "
                "Give a NumPy array, or a tensor that has __dlpack__."
            )
        if value.__dlpack_device__()[0] in (_CPU, _CUDA_HOST, _ROCM_HOST):
            return np.from_dlpack(value)
        return self._gpu_tensor(f"Input {name!r}", value)

    def _destination(self, name: str, value: Any) -> DeviceTensor:
        if name not in (spec.name for spec in self.outputs):
            known = ", ".join(map(str, self.outputs))
            raise ValueError(f"The model has no output {name!r}. It gives {known}.")
        return self._gpu_tensor(f"The tensor for output {name!r}", without_gradient(value))

    def _gpu_tensor(self, subject: str, value: Any) -> DeviceTensor:
        require_on_gpu(subject, value, self._device_index)
        return self._engine.import_tensor(value)
