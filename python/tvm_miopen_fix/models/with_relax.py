"""Compiling and running with TVM 0.25 and later."""

import contextlib
import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import tvm

from .interface import Array

if TYPE_CHECKING:
    import onnx

NAME = "relax"
NEEDS_STATIC_SHAPES = False

_ENTRY = "main"


def import_model(model: "onnx.ModelProto") -> Any:
    from tvm.relax.frontend.onnx import from_onnx

    _hide_batch_from_resize(model.graph)
    # The importer prints the operator that it failed on, with all of its weights.
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            return from_onnx(model)
        except Exception as error:
            if operator := re.search(r"converting operator (\w+)", printed.getvalue()):
                raise ValueError(f"operator {operator[1]}: {error}") from error
            raise


def _hide_batch_from_resize(graph: "onnx.GraphProto") -> None:
    """PyTorch writes Resize's sizes as Concat(batch and channels, image size). The importer ignores
    the first part, but fails on it where the batch is symbolic.
    """
    from onnx import numpy_helper

    from .onnx_graph import constant_tensors, known_shapes

    constants, shapes = constant_tensors(graph), known_shapes(graph)
    parts = {node.output[0]: node.input for node in graph.node if node.op_type == "Concat"}
    for node in graph.node:
        if node.op_type != "Resize" or len(node.input) < 4:
            continue
        image_size = constants.get(parts.get(node.input[3], [""])[-1])
        if image_size and list(image_size.dims) == [len(shapes.get(node.input[0]) or ()) - 2]:
            sizes = np.concatenate([[1, 1], numpy_helper.to_array(image_size)])
            node.input[3] = f"{node.output[0]}.sizes"
            graph.initializer.append(numpy_helper.from_array(sizes, node.input[3]))


def build(imported: Any, target: Any) -> Any:
    return tvm.compile(imported, target)


def to_device(array: Array, device: Any) -> Any:
    return tvm.runtime.tensor(array, device)


def to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.numpy())


class _VirtualMachine:
    """Uses the stateful calls, since tuples cannot travel over RPC."""

    def __init__(self, module: Any, device: Any) -> None:
        from tvm.runtime.vm import VirtualMachine

        self._device = device
        self._machine = VirtualMachine(module, device)

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        self._inputs = [to_device(array, self._device) for array in arrays.values()]
        self._machine.set_input(_ENTRY, *self._inputs)

    def launch(self) -> None:
        self._machine.invoke_stateful(_ENTRY)

    def time_launches(self, count: int) -> list[float]:
        timer = self._machine.time_evaluator("invoke_stateful", self._device, 1, count)
        return list(timer(_ENTRY).results)

    def outputs(self) -> list[Array]:
        results = self._machine.get_outputs(_ENTRY)
        return list(map(to_numpy, results if isinstance(results, tuple) else [results]))


def load(module: Any, device: Any) -> _VirtualMachine:
    return _VirtualMachine(module, device)
