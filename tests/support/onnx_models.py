"""Tiny ONNX models, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser
import onnx_ir
from onnx import numpy_helper

from tvm_miopen_fix.frontend.onnx.reader import read_model


def random_array(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("float32")


def parse_model(graph, opset=17, ir_version=8, **initializers):
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header}\nmodel {graph}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in initializers.items()
    )
    return model


def rename(model, **names):
    """Gives values names that the text syntax cannot hold."""
    for value in (*model.graph.input, *model.graph.output):
        value.name = names.get(value.name, value.name)
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    return model


def two_layer_model(batch="1"):
    """Two different convolutions, a softmax, two outputs, and names as exporters write them."""
    model = parse_model(
        f"""(float[{batch}, 3, 8, 8] x) => (float[{batch}, 4, 8, 8] a, float[{batch}, 32] b) {{
            first = Conv<pads = [1, 1, 1, 1]>(x, w1, bias)
            a = Relu(first)
            second = Conv<strides = [2, 2]>(a, w2)
            flat = Flatten(second)
            b = Softmax(flat)
        }}""",
        w1=random_array(4, 3, 3, 3) / 4,
        bias=random_array(4),
        w2=random_array(2, 4, 2, 2) / 4,
    )
    return rename(model, x="serving/image:0", a="/head/[red]features", b="file")


def read_onnx(path):
    """Reads a file as the package does, and gives it with all weights in it."""
    return onnx_ir.serde.serialize_model(read_model(path))
