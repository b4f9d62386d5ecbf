"""An ATen graph that runs in a session.

Its weights are inputs like any other, read anew by every call. A copy in the library could go
stale unseen: `p.data.mul_(2)`, or a write through NumPy, leaves no trace on a tensor.
"""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ...errors import ModelError
from ...serving.session import Session
from ...serving.torch_tensors import from_array
from . import gpu
from .exporting import to_onnx
from .nodes import arguments_of, value_of
from .partition import Partition
from .program import carrier, make_program
from .sizes import Formulas, places_of_symbols, symbols_in
from .tracing import Traced


class CompiledGraph:
    """Takes and gives what the ATen graph does, with the same strides and on the same devices."""

    def __init__(self, traced: Traced, parts: Partition, options: Mapping[str, Any]) -> None:
        """Compiles the graph. `options` are those of `Session`."""
        arguments = [value_of(node) for node in arguments_of(traced.module)]
        results = [value_of(node) for node in parts.computed]
        self._device = _device_for([*arguments, *results])
        if not all(statically_known_true(result.storage_offset() == 0) for result in results):
            raise ModelError("It changes a tensor that begins in the middle of its storage.")
        with TracingContext.get().fake_mode:
            program = make_program(traced.module, parts.computed)
        self._outputs = [f"output_{number}" for number in range(len(results))]
        model = to_onnx(program.exported, self._outputs).model_proto

        # The exporter may have fixed some sizes, so the formulas come after it.
        shapes = [list(result.shape) for result in results]
        follow_from_inputs = symbols_in(shapes) <= places_of_symbols(arguments).keys()
        self._shapes = Formulas(shapes, arguments) if follow_from_inputs else None
        strides = [result.stride() for result in results]
        numbers = [value_of(node) for node in parts.numbers]
        self._strides_and_numbers = Formulas((strides, numbers), [*arguments, *results])
        self._kinds = [(result.dtype, result.device) for result in results]
        self._finish = parts.finish

        self._gpu = self._device.index or 0
        self._session = Session(model, self._gpu, **options)
        if self._device.type != "cpu":  # Closing tells of a fault in the last call, also at exit.
            weakref.finalize(self, self._session.close)
        names = (spec.name for spec in self._session.inputs)
        self._positions = dict(zip(names, program.positions, strict=True))
        self._weights = {
            name
            for name, at in self._positions.items()
            if at in traced.weights
            and arguments[at].device == self._device
            and arguments[at].is_contiguous()
        }

    def __call__(self, *arguments: Any) -> Any:
        run = self._run_from_host if self._device.type == "cpu" else self._run_on_gpu
        results = run(arguments)
        strides, numbers = self._strides_and_numbers([*arguments, *results])
        laid_out = map(_laid_out, results, strides, (device for _, device in self._kinds))
        return self._finish(*arguments, *laid_out, *numbers)

    def _inputs(self, arguments: Sequence[Any]) -> dict[str, torch.Tensor]:
        return {
            name: value if isinstance(value := arguments[at], torch.Tensor) else carrier(value)
            for name, at in self._positions.items()
        }

    def _run_from_host(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        arrays = self._session.run(self._inputs(arguments))
        results = [from_array(arrays[name]) for name in self._outputs]
        if self._shapes and self._shapes(arguments) != [list(each.shape) for each in results]:
            raise ModelError("Its shapes differ from PyTorch's. Please report this.")
        return results

    def _run_on_gpu(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        device, inputs = self._device, self._inputs(arguments)
        if self._shapes is None:  # Sizes that depend on data cannot be known without a wait.
            tensors = self._session.run(inputs, on_device=True)
            return [torch.from_dlpack(tensors[name]) for name in self._outputs]
        weights = {name: inputs.pop(name) for name in self._weights}
        inputs = {name: _moved(tensor, device) for name, tensor in inputs.items()}
        results = [
            torch.empty(shape, dtype=dtype, device=device)
            for shape, (dtype, _) in zip(self._shapes(arguments), self._kinds, strict=True)
        ]
        out = dict(zip(self._outputs, results, strict=True))
        stream = torch.cuda.current_stream(device).cuda_stream
        gpu.queue(self._session, self._gpu, stream, inputs, weights, out)
        return results


def _device_for(fakes: Sequence[Any]) -> torch.device:
    """Returns the graph's GPU, or the CPU if it has none."""
    devices = {fake.device for fake in fakes if torch.is_tensor(fake)} - {torch.device("cpu")}
    names = " and ".join(sorted(map(str, devices)))
    if len(devices) > 1:
        raise ModelError(f"It has tensors on {names}, and a session has one GPU.")
    if any(device.type != "cuda" or torch.version.hip is None for device in devices):
        raise ModelError(f"It has tensors on {names}, which is neither the CPU nor an AMD GPU.")
    return devices.pop() if devices else torch.device("cpu")


def _moved(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if tensor.device != device and tensor.dim() == 0:  # A Python number. Copying it would wait.
        return torch.full((), tensor.item(), dtype=tensor.dtype, device=device)
    return tensor.to(device).resolve_neg().contiguous()


def _laid_out(tensor: torch.Tensor, strides: tuple[int, ...], device: torch.device) -> torch.Tensor:
    if tensor.stride() == strides and tensor.device == device:
        return tensor
    wanted = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=device)
    return wanted.copy_(tensor)
