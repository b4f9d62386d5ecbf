"""Sequences of a fixed length, where TVM splits or inserts at other places than ONNX."""

import numpy as np
from tvm import relax

from ..node import Node
from ..registry import converter
from ..tensors import Expr, Known, is_number


@converter("SplitToSequence")
def _split_to_sequence(node: Node) -> Expr:
    axis = node.axis(0)
    size, lengths = node.shape(0)[axis], node.sizes(1) if node.has(1) else [1]
    if not node.has(1) or not node.shape(1):  # One length for all parts but the last.
        (each,) = lengths
        if not (is_number(size) and is_number(each)):
            node.refuse("has a number of parts that is not fixed. Fix the sizes with --shape.")
        node.require(each > 0, "needs a positive length")
        lengths = [min(each, size - start) for start in range(0, size, each)]
    split = Known.of_numbers(lengths, [len(lengths)], "int64")
    parts = node.call("Split", [node.value(0), split], len(lengths), axis=axis)
    if not node.has(1) and not node.attribute("keepdims", 1):
        parts = [node.call("Squeeze", [part, np.array([axis])])[0] for part in parts]
    return relax.Tuple(parts)


@converter("SequenceInsert")
def _sequence_insert(node: Node) -> Expr:
    parts = list(node.input(0).fields)
    position = node.require_constant(2).item() if node.has(2) else len(parts)
    node.require(abs(position) <= len(parts), "needs a position inside its sequence")
    parts.insert(position, node.input(1))
    return relax.Tuple(parts)
