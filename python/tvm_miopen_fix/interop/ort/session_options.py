"""Finds the weights that a caller has put into ONNX Runtime's `SessionOptions`.

Those have no getter, so a tiny model with the same names asks ONNX Runtime what it would use.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...errors import ModelError
from .providers import CPU_PROVIDER

_MARK = np.full((1,) * 7, 0.5, "float32")  # No weight has this shape.
_FIX = "Save the model with the weights that it is to use, or make them inputs."
# These would make the tiny model leave files.
_WITHOUT_FILES = {"optimized_model_filepath": "", "enable_profiling": False}


def refuse_replaced_weights(options: Any, model: onnx.ModelProto) -> None:
    """Raises `ModelError` if ONNX Runtime would not use the model's own weights."""
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

    if not (names := list(dict.fromkeys(_weight_names(model.graph)))):
        return
    try:
        with _leaving_no_files(options):
            used = InferenceSession(_returning(names), options, [CPU_PROVIDER]).run(None, {})
    except Exception as error:  # Its errors have no common base.
        raise ModelError(
            "sess_options changes how the model is loaded, as add_external_initializers does, "
            f"which cannot be done on the GPU ({error}). {_FIX}"
        ) from error
    for name, value in zip(names, used, strict=True):
        if not np.array_equal(value, _MARK):
            raise ModelError(
                f"sess_options replaces the weight {name!r}, which only ONNX Runtime can do. {_FIX}"
            )


def _weight_names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (tensor.name for tensor in graph.initializer)
    for node in graph.node:
        if node.op_type == "Constant":
            yield node.output[0]
        for attribute in node.attribute:
            yield from _weight_names(attribute.g)


def _returning(names: list[str]) -> bytes:
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
    weights = [numpy_helper.from_array(_MARK, name) for name in names]
    graph = helper.make_graph([], "weights", [], outputs, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


@contextmanager
def _leaving_no_files(options: Any) -> Iterator[None]:
    before = {name: getattr(options, name) for name in _WITHOUT_FILES}
    try:
        for name, value in _WITHOUT_FILES.items():
            setattr(options, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(options, name, value)
