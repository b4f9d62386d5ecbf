"""Cuts an ATen graph into the part that computes and the part that only makes views.

Later code may write through a view, or rely on its strides, and ONNX has neither. So the views that
a graph returns are made by PyTorch, from its inputs and from the tensors that the GPU has computed.
"""

import operator
from dataclasses import dataclass

from torch import fx

from .nodes import SYMBOLIC, arguments_of, leading_to, value_of


@dataclass(frozen=True)
class Partition:
    computed: list[fx.Node]  # The tensors that the GPU must give.
    numbers: list[fx.Node]  # The sizes that the views and the outputs need.
    # Takes the graph's arguments, then those tensors, then those numbers. Gives its outputs.
    finish: fx.GraphModule


def partition(module: fx.GraphModule) -> Partition:
    """Cuts a graph that changes none of its tensors in place."""
    output = module.graph.output_node()
    needed = leading_to(output.all_input_nodes, _is_view)
    ordered = [node for node in module.graph.nodes if node in needed and node.op != "placeholder"]
    given = [node for node in ordered if node.op == "call_function" and not _is_view(node)]
    numbers = [node for node in given if isinstance(value_of(node), (*SYMBOLIC, int, float))]
    computed = [node for node in given if node not in numbers]

    graph = fx.Graph()
    copies = {n: graph.placeholder(n.name) for n in (*arguments_of(module), *computed, *numbers)}
    for node in (*ordered, output):
        if node not in copies:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    return Partition(computed, numbers, fx.GraphModule(module, graph))


def _is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return bool(getattr(node.target, "is_view", False))
