"""What a network asks of MIOpen, read from its ONNX graph."""

from typing import NamedTuple

import onnx


class Workload(NamedTuple):
    operator: str
    shapes: tuple[tuple[int, ...], ...]  # Of the data and the weights.
    attributes: str

    @property
    def is_depthwise(self) -> bool:
        data, weights = self.shapes
        return self.operator == "Conv" and weights[1] == 1 < data[1]


def convolutions(model: onnx.ModelProto) -> list[Workload]:
    """One for each convolution; those that are equal can share a Find."""
    graph = model.graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info):
        shapes[value.name] = tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
    return [
        Workload(node.op_type, tuple(shapes[name] for name in node.input[:2]), str(node.attribute))
        for node in graph.node
        if node.op_type in ("Conv", "ConvTranspose")
    ]
