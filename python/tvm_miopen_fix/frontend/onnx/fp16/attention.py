"""Keeps the inside of attention in float32, where the scores would overflow float16.

Its operands and its result each pass a gate: an Identity that is narrowed like a product. The
passes see the casts that this leaves, and multiply in float16 with float32 sums.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from ....offload.products import LONGEST_CHAIN
from ..graph import constant_of, label, shape_of
from .batch_norms import LABEL
from .selection import GATE, LARGEST, MOVES, STAYS_WIDE, is_product, stored_constant

_WHOLE = (("", "Attention"), ("com.microsoft", "MultiHeadAttention"))
_PRODUCTS = ("MatMul", "FusedMatMul", "Gemm")
_ON_SCORES = (*MOVES, "Add", "Cast", "Clip", "Div", "Max", "Mul", "Sub", "Tanh", "Where")
_ON_WEIGHTS = (*MOVES, "Cast", "Where")
_ON_SIZES = (*MOVES, "Cast", "Div", "Gather", "Pow", "Reciprocal", "Sqrt")
_USUAL_SCALES = 2**-6, 2**6  # Beyond these, only the scaled operand may fit float16.


def gate_attention(model: ir.Model) -> None:
    """Changes a model with inferred types in place."""
    for node in list(model.graph.all_nodes()):
        if (node.domain, node.op_type) in _WHOLE and _has_plain_operands(node):
            _gate([(node, 0), (node, 1), (node, 2)], node)
        elif node.op_type in _PRODUCTS and (scoring := _scoring_for(node)):
            is_gated = _may_be_gated(scoring) and _may_be_gated(node)  # Or all of it is float32.
            scoring.meta[STAYS_WIDE] = node.meta[STAYS_WIDE] = True
            if is_gated:
                _gate([(scoring, 0), (scoring, 1), (node, 1)], node)


def _has_plain_operands(node: ir.Node) -> bool:
    """A cache would have to be narrowed too, and the model's outputs with it."""
    operands = [value for value in node.inputs[:3] if value and value.dtype == ir.DataType.FLOAT]
    return len(operands) == 3 and len(node.outputs) == 1 and all(map(_fits, operands))


def _scoring_for(weighing: ir.Node) -> ir.Node | None:
    """Returns the product whose softmax this one takes as its weights."""
    softmax = next(_reached(weighing.inputs[:1], _ON_WEIGHTS, ("Softmax",)), None)
    scoring = softmax and next(_reached(softmax.inputs, _ON_SCORES, _PRODUCTS), None)
    return None if scoring is None or STAYS_WIDE in scoring.meta else scoring


def _may_be_gated(product: ir.Node) -> bool:
    """ONNX cannot infer the types that follow one of ONNX Runtime's own operators."""
    is_wide = any(value and value.dtype == ir.DataType.FLOAT for value in product.inputs)
    is_wanted = is_wide if product.domain else is_product(product)
    return is_wanted and all(map(_fits, product.inputs))


def _fits(value: ir.Value | None) -> bool:
    array = constant_of(constant) if (constant := stored_constant(value)) else None
    return array is None or bool(np.abs(array).max(initial=0) <= LARGEST)


def _is_usual_scale(value: ir.Value | None) -> bool:
    """PyTorch's first exporter computes the scale from the size of a head."""
    if value is None or shape_of(value) not in ((), (1,)):
        return False
    if (array := constant_of(value)) is None:
        return next(_reached([value], _ON_SIZES, ("Shape",)), None) is not None
    return bool(_USUAL_SCALES[0] <= np.abs(array).item() <= _USUAL_SCALES[1])


def _reached(
    values: Sequence[ir.Value | None], through: Sequence[str], wanted: Sequence[str]
) -> Iterator[ir.Node]:
    """Yields the wanted nodes from which the values are computed, the nearest first."""
    for _ in range(LONGEST_CHAIN):
        nodes = dict.fromkeys(node for value in values if value and (node := value.producer()))
        yield from (node for node in nodes if node.op_type in wanted)
        values = [value for node in nodes if node.op_type in through for value in node.inputs]


def _gate(operands: Sequence[tuple[ir.Node, int]], last: ir.Node) -> None:
    for node, position in operands:
        reader, position = _before_scale(node, position) if node is not last else (node, position)
        gate = _new_gate(reader.inputs[position], node)
        reader.prepend(gate)
        reader.replace_input_with(position, gate.outputs[0])
    result, gate = last.outputs[0], _new_gate(last.inputs[0], last)
    (gated,) = gate.outputs
    result.name, gated.name, gated.shape = f"{result.name}.attended", result.name, result.shape
    result.type = gated.type
    result.replace_all_uses_with(gated, replace_graph_outputs=True)
    gate.replace_input_with(0, result)
    last.append(gate)


def _before_scale(node: ir.Node, position: int) -> tuple[ir.Node, int]:
    """Returns the input to gate. The kernel applies a scale on an operand to the scores."""
    found, passed = (node, position), []
    while (value := node.inputs[position]) and (earlier := value.producer()):
        readers = [reader for reader in value.consumers() if reader.op_type != "Shape"]
        if len(readers) > 1 or earlier.graph is not node.graph or value.is_graph_output():
            break
        is_scale = list(map(_is_usual_scale, earlier.inputs))
        node, position = earlier, int(earlier.op_type == "Mul" and is_scale[0])
        passed.append(node)
        if node.op_type in ("Mul", "Div") and is_scale[1 - position]:
            found = node, position
            for inside in passed:
                inside.meta[STAYS_WIDE] = True
        elif node.op_type not in MOVES:
            break
    return found


def _new_gate(value: ir.Value | None, owner: ir.Node) -> ir.Node:
    """It has its owner's name, so `--keep-fp32` and the errors take it for that node."""
    assert value is not None
    gated = ir.val(f"{value.name}.for.{owner.name}", ir.DataType.FLOAT, value.shape)
    gate = ir.node("Identity", [value], outputs=[gated], name=owner.name)
    gate.meta.update({GATE: True, LABEL: label(owner)})
    return gate
