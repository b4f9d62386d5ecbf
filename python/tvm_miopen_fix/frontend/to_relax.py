"""Hands a normalised model to the importer of TVM 0.25 and later."""

import contextlib
import io
import re
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from tvm.relax.frontend.onnx import from_onnx

from .graph import constant_tensors, known_shapes


def import_model(model: onnx.ModelProto) -> Any:
    _hide_batch_from_resize(model.graph)
    # The importer prints the operator that it failed on, with all of its weights.
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            return from_onnx(model)
        except Exception as error:
            if operator := re.search(r"converting operator (\w+)", printed.getvalue()):
                raise ValueError(f"operator {operator[1]}: {error}") from error
            raise


def _hide_batch_from_resize(graph: onnx.GraphProto) -> None:
    """PyTorch writes Resize's sizes as Concat(batch and channels, image size). The importer ignores
    the first part, but fails on it where the batch is symbolic.
    """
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
