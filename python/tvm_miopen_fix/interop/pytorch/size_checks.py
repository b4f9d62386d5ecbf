"""Writes what an export has assumed about sizes into its ONNX model, as checks."""

import onnx_ir as ir

from ...frontend.onnx.own_operators import CHECK_SIZES, DOMAIN
from .assumptions import Assumptions
from .onnx_formulas import FormulaWriter


def add_size_checks(model: ir.Model, assumptions: Assumptions) -> None:
    """Makes the model refuse the sizes at which it would not do what its module does."""
    graph = model.graph
    writer = FormulaWriter(graph, assumptions.axes, "size_check")
    for number, condition in enumerate(assumptions.conditions):
        output, text = graph.outputs[0], writer.describe(condition)
        operands = output, writer.value(condition)
        check = ir.node(CHECK_SIZES, operands, {"text": text}, domain=DOMAIN, name="torch.export")
        checked = check.outputs[0]
        checked.name, output.name = output.name, f"unchecked.{number}"
        checked.type, checked.shape, graph.outputs[0] = output.type, output.shape, checked
        graph.append(check)
        model.opset_imports[DOMAIN] = 1
