"""Makes sizes such as `int(height * 0.29)` come out as in Python.

The exporter computes them in float32, where 100 * 0.29 is 29. In float64 it is just below.
"""

import onnx_ir as ir
import torch
from torch.export import ExportedProgram

from .nodes import arguments_of, value_of
from .onnx_formulas import FormulaWriter
from .sizes import places_of_symbols


def make_sizes_exact(graph: ir.Graph, program: ExportedProgram) -> None:
    """Changes a graph that is not optimised yet, whose values have the names of FX's nodes."""
    arguments = arguments_of(program.graph_module)
    places = places_of_symbols([value_of(node) for node in arguments])
    axes = {s: (arguments[at].name, axis) for s, (at, axis) in places.items() if axis is not None}
    writer = FormulaWriter(graph, axes, "exact_size")
    values = {value.name: value for node in graph for value in node.outputs}
    for node in program.graph.nodes:
        size, operands = value_of(node), map(value_of, node.all_input_nodes)
        if (
            isinstance(size, torch.SymInt)
            and any(isinstance(operand, torch.SymFloat) for operand in operands)
            and size.node.expr.free_symbols <= axes.keys()
        ):
            exact = writer.node("Squeeze", writer.value(size.node.expr))
            ir.convenience.replace_all_uses_with(values[node.name], exact)
    graph.sort()
