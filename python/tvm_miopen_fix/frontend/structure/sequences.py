"""Converts sequences and optional values, which exist only while the model is compiled."""

from collections.abc import Sequence

import numpy as np

from ..node import Node
from ..registry import converter
from ..relax.tensors import Container, Expr, Known, Value, is_number


def stack(node: Node, tensors: Sequence[Value], axis: int) -> Expr:
    rows = [node.call("Unsqueeze", [tensor, np.array([axis])])[0] for tensor in tensors]
    return node.call("Concat", rows, axis=axis)[0]


def _items(node: Node) -> list[Value]:
    if not isinstance(sequence := node.value(0), Container):
        node.refuse("needs a sequence as its input 0. Export the model again.")
    return list(sequence.items)


def _position(node: Node, index: int, last: int) -> int:
    """`last` is the last position that may be meant, and the one that is if none is given."""
    count = len(_items(node))
    position = int(node.require_constant(index).item()) if node.has(index) else last
    node.require(-count <= position <= last and last >= 0, f"has a position outside {count} items")
    return position + count if position < 0 else position


@converter("SequenceConstruct", "SequenceEmpty", "Optional")
def collect(node: Node) -> Container:
    return Container(tuple(value for value in node.values if value is not None))


@converter("SequenceInsert")
def insert(node: Node) -> Container:
    items = _items(node)
    items.insert(_position(node, 2, len(items)), node.value(1))
    return Container(tuple(items))


@converter("SequenceErase")
def erase(node: Node) -> Container:
    items = _items(node)
    del items[_position(node, 1, len(items) - 1)]
    return Container(tuple(items))


@converter("SequenceAt")
def item_at(node: Node) -> Value:
    items = _items(node)
    return items[_position(node, 1, len(items) - 1)]


@converter("SequenceLength")
def length(node: Node) -> Value:
    return np.int64(len(_items(node)))


@converter("ConcatFromSequence")
def join(node: Node) -> Expr:
    if node.attribute("new_axis"):
        return stack(node, _items(node), node.attribute("axis"))
    return node.call("Concat", _items(node), axis=node.attribute("axis"))[0]


@converter("SplitToSequence")
def take_apart(node: Node) -> Container:
    axis = node.axis(0)
    if node.has(1) and node.shape(1):
        lengths = node.sizes(1)
    else:
        size, each = node.shape(0)[axis], node.sizes(1)[0] if node.has(1) else 1
        if not (is_number(size) and is_number(each)):
            node.refuse("gives a number of parts that varies. Fix the sizes with --shape.")
        lengths = [min(each, size - start) for start in range(0, size, each)]
    inputs = [node.value(0), Known.of_numbers(lengths, [len(lengths)], "int64")]
    parts = node.call("Split", inputs, len(lengths), axis=axis)
    if not node.has(1) and not node.attribute("keepdims", 1):
        parts = [node.call("Squeeze", [part, np.array([axis])])[0] for part in parts]
    return Container(tuple(map(node.as_value, parts)))


@converter("OptionalHasElement")
def has_element(node: Node) -> Value:
    is_empty = not node.has(0) or (isinstance(node.value(0), Container) and not _items(node))
    return np.bool_(not is_empty)


@converter("OptionalGetElement")
def element(node: Node) -> Value:
    if not isinstance(node.value(0), Container):
        return node.value(0)
    node.require(len(_items(node)) == 1, "needs an optional value that is present")
    return _items(node)[0]
