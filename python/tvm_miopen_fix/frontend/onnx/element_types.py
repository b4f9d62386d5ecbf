"""Refuses the element types that TVM would take without a word and then convert wrongly."""

import onnx_ir as ir

from ...errors import ModelError
from .graph import attributes_of, label

_SUPPORTED = {
    ir.DataType[name]
    for name in (
        *("BOOL", "BFLOAT16", "FLOAT16", "FLOAT", "DOUBLE"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
}


def refuse_unsupported_types(graph: ir.Graph) -> None:
    """Names the first node that reads or makes strings, 8-bit floats or 4-bit numbers."""
    for node in graph.all_nodes():
        types = [value.dtype for value in node.inputs if value is not None and value.dtype]
        if node.op_type == "Cast" and isinstance(to := attributes_of(node).get("to"), int):
            types.append(ir.DataType(to))
        if others := [each for each in types if each not in _SUPPORTED]:
            raise ModelError(
                f"{label(node)} has the type {others[0].name.lower()}, which is not supported. "
                "Export the model with floats of 16 bits or more, or integers of 8 bits or more."
            )
