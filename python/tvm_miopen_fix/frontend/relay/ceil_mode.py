"""Crops away the last window of a pool with `ceil_mode` where it starts past the data.

ONNX Runtime, PyTorch and our converter have no such window. ONNX's shape inference counts it, and
the sizes that are folded for Relay come from there.
"""

import math

import numpy as np
import onnx_ir as ir

from ..onnx.graph import add_constant, attributes_of, nodes_of
from ..onnx.padding import POOLS, windows_of

_UNCROPPED = ".uncropped"


def crop_next_pool(graph: ir.Graph) -> bool:
    """Tells whether a pool needed it. The sizes after that pool must then be inferred again."""
    for node in nodes_of(graph, *POOLS):
        is_cropped = str(node.outputs[0].name).endswith(_UNCROPPED)
        if not is_cropped and (sizes := _sizes_to_crop_to(node)):
            _crop(node, graph, sizes)
            return True
    return False


def _sizes_to_crop_to(node: ir.Node) -> dict[int, int]:
    attributes = attributes_of(node)
    if not attributes.get("ceil_mode"):
        return {}
    windows = windows_of(node)
    pads = attributes.get("pads", [0] * 2 * len(windows))
    sizes = {}
    for index, (size, extent, stride) in enumerate(windows):
        if isinstance(size, int):
            before, after = pads[index :: len(windows)]
            counted = math.ceil((before + size + after - extent) / stride) + 1
            starting_in_time = math.ceil((before + size) / stride)
            if counted > starting_in_time:
                sizes[2 + index] = counted - 1
    return sizes


def _crop(pool: ir.Node, graph: ir.Graph, sizes: dict[int, int]) -> None:
    bounds = {"starts": [0] * len(sizes), "ends": list(sizes.values()), "axes": list(sizes)}
    for uncropped in pool.outputs:
        cropped = ir.Value(name=uncropped.name, type=uncropped.type)
        uncropped.name = f"{cropped.name}{_UNCROPPED}"
        uncropped.replace_all_uses_with(cropped, replace_graph_outputs=True)
        operands = [
            add_constant(graph, f"{cropped.name}.{name}", np.array(values, np.int64))
            for name, values in bounds.items()
        ]
        pool.append(ir.node("Slice", [uncropped, *operands], outputs=[cropped]))
