"""Profiles a library for the graph executor of TVM 0.14 to 0.19, here or over RPC."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...library.calls import CONVOLUTION, KERNEL, PRODUCT
from ...library.signature import TensorSpec
from ...tvm_compat.tensors import to_device
from ...tvm_compat.types import Device, RuntimeModule
from ..array_files import sample_inputs
from .calls import Call, Operand, measured

# Relay names a function after the operators that are fused into it.
_KINDS = {CONVOLUTION: r"_nn_conv\dd", PRODUCT: r"_nn_(dense|matmul|batch_matmul)"}


def profile(module: RuntimeModule, device: Device, runs: int) -> list[Call]:
    """Times each function of the graph on sample data."""
    calls = []
    for (name, tensors), count in Counter(
        _calls_of(json.loads(module["get_graph_json"]()))
    ).items():
        specs = [TensorSpec(str(n), dtype, shape) for n, (dtype, shape) in enumerate(tensors)]
        arrays = sample_inputs(specs, {str(n): shape for n, (_, shape) in enumerate(tensors)})
        timer = module.time_evaluator(name, device, number=runs)
        seconds = timer(*(to_device(array, device) for array in arrays.values())).mean
        kind = next((kind for kind, sign in _KINDS.items() if re.search(sign, name)), KERNEL)
        calls.append(measured(kind, name.removeprefix("tvmgen_default_"), tensors, count, seconds))
    return calls


def _calls_of(graph: dict[str, Any]) -> Iterator[tuple[str, tuple[Operand, ...]]]:
    dtypes, shapes = (graph["attrs"][key][1] for key in ("dltype", "shape"))
    starts = graph["node_row_ptr"]  # Where each node's results begin among all tensors.
    for index, node in enumerate(graph["nodes"]):
        if node["op"] == "tvm_op" and not node["attrs"]["func_name"].startswith("__"):
            operands = [starts[source] + output for source, output, *_ in node["inputs"]]
            entries = [*operands, *range(starts[index], starts[index + 1])]
            yield node["attrs"]["func_name"], tuple((dtypes[e], tuple(shapes[e])) for e in entries)
