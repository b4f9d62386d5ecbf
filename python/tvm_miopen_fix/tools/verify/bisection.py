"""Finds the node at which a model goes wrong, by compiling and checking ever shorter parts of it.

One library with every value as an output would be quicker, but nothing in it could be fused or
folded, so it would not run the kernels that are in doubt.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from ...support.arrays import Array
from .comparison import Comparison
from .judging import Judge, Rule
from .reference import expected_outputs

# Compiles a model as the library was compiled, and gives its outputs.
Runner = Callable[[ir.Model], Mapping[str, Array]]


@dataclass(frozen=True)
class Culprit:
    node: ir.Node
    comparison: Comparison


def first_differing_node(
    model: ir.Model,
    inputs: Mapping[str, Array],
    rule: Rule,
    run: Runner,
    on_step: Callable[[int, int], None],
) -> Culprit | None:
    """The node before which all values still in use match, and after which one does not.

    None if the whole model, compiled again, matches. `on_step` gets the checks done, and their
    greatest number.
    """
    nodes = _nodes_that_compute(model.graph, inputs)
    if not nodes:
        return None
    checks = 1 + (len(nodes) - 1).bit_length()

    def difference_after(count: int, done: int) -> Comparison | None:
        on_step(done, checks)
        names = _in_use_after(nodes, count)
        expected = expected_outputs(_ending_at(model, dict.fromkeys(names)), inputs)
        tensors = {name: a for name, a in expected.items() if isinstance(a, np.ndarray)}
        if not tensors:  # Only sequences, which no library can give.
            return None
        judge = Judge(_ending_at(model, tensors), inputs, tensors, rule)
        comparisons = judge.compare(run(_ending_at(model, tensors)))
        return next((c for c in reversed(comparisons) if c.problem), None)

    right, wrong, done = 0, len(nodes), 0
    if (difference := difference_after(wrong, done)) is None:
        return None
    while wrong - right > 1:
        middle, done = (right + wrong) // 2, done + 1
        if found := difference_after(middle, done):
            wrong, difference = middle, found
        else:
            right = middle
    return Culprit(nodes[wrong - 1], difference)


def _nodes_that_compute(graph: ir.Graph, inputs: Mapping[str, Array]) -> list[ir.Node]:
    """Returns the nodes that the outputs need and that depend on the inputs' values."""
    graph.sort()
    needed = set(graph.outputs)
    for node in reversed(graph):
        if not needed.isdisjoint(node.outputs):
            needed |= _operands(node)
    variable = {value for value in graph.inputs if value.name in inputs}
    nodes = []
    for node in graph:
        if node.op_type in ("Shape", "Size") or needed.isdisjoint(node.outputs):
            continue
        if not variable.isdisjoint(_operands(node)):
            variable.update(node.outputs)
            nodes.append(node)
    return nodes


def _in_use_after(nodes: list[ir.Node], count: int) -> list[str]:
    """What the first `count` nodes hand on, with the last one's results in any case."""
    later = {value for node in nodes[count:] for value in _operands(node)}
    later.update(value for value in nodes[count - 1].outputs if value.uses())
    values = (value for node in nodes[:count] for value in node.outputs)
    return [str(value.name) for value in values if value in later or value.is_graph_output()]


def _operands(node: ir.Node) -> set[ir.Value]:
    """Returns what a node reads, also in its branches or its body."""
    bodies = [a.as_graph() for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]
    readers = [node, *(inner for body in bodies for inner in body.all_nodes())]
    return {value for reader in readers for value in reader.inputs if value is not None}


def _ending_at(original: ir.Model, outputs: Mapping[str, Array | None]) -> ir.Model:
    """A copy whose outputs are these values. An array tells the type where the model does not."""
    model = original.clone()
    values = ir.convenience.create_value_mapping(model.graph, include_subgraphs=False)
    model.graph.outputs.clear()
    for name, array in outputs.items():
        if array is not None and values[name].type is None:
            values[name].type = ir.TensorType(ir.DataType.from_numpy(array.dtype))
        model.graph.outputs.append(values[name])
    RemoveUnusedNodesPass()(model)
    return model
