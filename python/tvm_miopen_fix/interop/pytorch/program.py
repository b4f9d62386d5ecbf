"""Makes a program for the ONNX exporter from the part of an ATen graph that computes.

`torch.export` would trace it anew with symbols of its own, and whatever the exporter then assumed
about sizes, nobody would check. This program keeps Dynamo's symbols, so Dynamo guards all of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import fx
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export import graph_signature as signature
from torch.utils import _pytree as pytree

from .nodes import arguments_of, leading_to, value_of

_LARGEST_CARRIED = 1 << 24


@dataclass(frozen=True)
class Program:
    exported: ExportedProgram
    # Where its inputs are among the graph's arguments. An integer is given as its `carrier`.
    positions: list[int]


def carrier(number: int) -> torch.Tensor:
    """Returns an empty tensor whose length is the number. A value would have to be read back."""
    return torch.empty((number, 0), dtype=torch.float32, device="cpu")


def make_program(module: fx.GraphModule, results: Sequence[fx.Node]) -> Program:
    """Returns a program that gives the `results` of a graph. Call it in Dynamo's fake mode."""
    needed, arguments = leading_to(results, lambda _: True), arguments_of(module)
    graph, copies = fx.Graph(), dict[fx.Node, fx.node.Argument]()

    def add_input(name: str, value: torch.Tensor) -> fx.Node:
        node = graph.placeholder(name)
        node.meta["val"] = value
        return node

    constants = {}
    for node in module.graph.find_nodes(op="get_attr"):
        if node in needed and isinstance(value := getattr(module, node.target), torch.Tensor):
            copies[node], constants[node.name] = add_input(node.name, value_of(node)), value

    used = [node for node in arguments if node in needed]
    inputs = {n: add_input(n.name, value_of(n)) for n in used if torch.is_tensor(value_of(n))}
    integers = [node for node in used if node not in inputs]
    for node in integers:
        number = value_of(node)
        if _find_size(number, list(inputs.values())) is None and 0 < number < _LARGEST_CARRIED:
            inputs[node] = add_input(f"{node.name}_as_size", carrier(number))
    copies |= inputs
    for node in integers:
        if place := _find_size(value_of(node), list(inputs.values())):
            copies[node] = size = graph.call_function(torch.ops.aten.sym_size.int, place)
            size.meta["val"] = value_of(node)
        else:
            copies[node] = int(value_of(node))  # Dynamo then compiles again for another value.

    for node in module.graph.nodes:
        if node in needed and node not in copies:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[node] for node in results))
    exported = _as_exported(fx.GraphModule(module, graph), constants)
    return Program(exported, [arguments.index(node) for node in inputs])


def _find_size(number: torch.SymInt | int, inputs: list[fx.Node]) -> tuple[fx.Node, int] | None:
    """Returns the input and the axis that have this size."""
    for node in inputs:
        for axis, size in enumerate(value_of(node).shape):
            if str(size) == str(number):  # Comparing the sizes themselves would add a guard.
                return node, axis
    return None


def _as_exported(module: fx.GraphModule, constants: dict[str, torch.Tensor]) -> ExportedProgram:
    kinds = signature.InputKind
    inputs = [
        signature.InputSpec(kinds.CONSTANT_TENSOR, signature.TensorArgument(name), name)
        if name in constants
        else signature.InputSpec(kinds.USER_INPUT, signature.TensorArgument(name), None)
        for name in (node.name for node in arguments_of(module))
    ]
    outputs = [
        signature.OutputSpec(
            signature.OutputKind.USER_OUTPUT, signature.TensorArgument(node.name), None
        )
        for node in module.graph.output_node().all_input_nodes
    ]
    takes = pytree.tree_structure(((0,) * (len(inputs) - len(constants)), {}))
    gives = pytree.tree_structure((0,) * len(outputs))
    return ExportedProgram(
        module,
        module.graph,
        signature.ExportGraphSignature(inputs, outputs),
        state_dict={},
        range_constraints={},
        module_call_graph=[ModuleCallEntry("", ModuleCallSignature([], [], takes, gives))],
        constants=dict(constants),
    )
