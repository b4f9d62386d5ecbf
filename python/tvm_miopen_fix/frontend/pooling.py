"""Crops away the last window of a pool with `ceil_mode` where it starts past the data.

ONNX Runtime and PyTorch have no such window. Relay and ONNX's shape inference count it.
"""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .graph import Scope, attributes_of, nodes_of
from .padding import POOLS, windows_of

_UNCROPPED = ".uncropped"


def crop_next_pool(graph: onnx.GraphProto) -> bool:
    """Tells whether a pool needed it. The sizes after that pool must then be inferred again."""
    for node, scope in nodes_of(graph, *POOLS):
        if not node.output[0].endswith(_UNCROPPED) and (sizes := _sizes_to_crop_to(node, scope)):
            _crop(node, scope.graph, sizes)
            return True
    return False


def _sizes_to_crop_to(node: onnx.NodeProto, scope: Scope) -> dict[int, int]:
    attributes = attributes_of(node)
    if not attributes.get("ceil_mode"):
        return {}
    windows = windows_of(node, scope)
    pads = attributes.get("pads", [0] * 2 * len(windows))
    sizes = {}
    for index, (size, extent, stride) in enumerate(windows):
        if isinstance(size, int):  # Only Relax has symbolic sizes, and it counts right.
            before, after = pads[index :: len(windows)]
            counted = math.ceil((before + size + after - extent) / stride) + 1
            starting_in_time = math.ceil((before + size) / stride)
            if counted > starting_in_time:
                sizes[2 + index] = counted - 1
    return sizes


def _crop(pool: onnx.NodeProto, graph: onnx.GraphProto, sizes: dict[int, int]) -> None:
    result = pool.output[0]
    pool.output[0] = result + _UNCROPPED
    bounds = {
        f"{result}.starts": [0] * len(sizes),
        f"{result}.ends": list(sizes.values()),
        f"{result}.axes": list(sizes),
    }
    graph.initializer.extend(
        numpy_helper.from_array(np.array(values, np.int64), name) for name, values in bounds.items()
    )
    crop = helper.make_node("Slice", [pool.output[0], *bounds], [result])
    graph.node.insert(list(graph.node).index(pool) + 1, crop)
