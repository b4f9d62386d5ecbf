"""Converts sequences and optional values, which exist only while the model is compiled."""

from collections.abc import Sequence

from .operation import Container, Operation, Results, Value
from .registry import converts
from .tensor import Tensor


def stack(op: Operation, tensors: Sequence[Value], axis: int) -> Tensor:
    rows = (op.call("Unsqueeze", op.adopt(tensor), op.vector([axis])) for tensor in tensors)
    return op.call("Concat", *rows, axis=axis)


def _position(op: Operation, index: int, last: int) -> int:
    """Returns the position in input `index`. `last` is the highest, and the default."""
    count = len(op.items())
    position = int(op.required_constant(index, "position").item()) if op.has(index) else last
    op.require(-count <= position <= last and last >= 0, f"has a position outside {count} items")
    return position + count if position < 0 else position


@converts("SequenceConstruct", "SequenceEmpty", "Optional")
def _collect(op: Operation) -> Results:
    return Container(tuple(filter(None, op.given)))


@converts("SequenceInsert")
def _insert(op: Operation) -> Results:
    items = op.items()
    items.insert(_position(op, 2, len(items)), op.value(1))
    return Container(tuple(items))


@converts("SequenceErase")
def _erase(op: Operation) -> Results:
    items = op.items()
    del items[_position(op, 1, len(items) - 1)]
    return Container(tuple(items))


@converts("SequenceAt")
def _item_at(op: Operation) -> Results:
    items = op.items()
    return items[_position(op, 1, len(items) - 1)]


@converts("SequenceLength")
def _length(op: Operation) -> Results:
    return op.constant(len(op.items()), "int64")


@converts("ConcatFromSequence")
def _join(op: Operation) -> Results:
    if op.attribute("new_axis", 0):
        return stack(op, op.items(), op.attribute("axis"))
    return op.call("Concat", *map(op.adopt, op.items()), axis=op.attribute("axis"))


@converts("SplitToSequence")
def _take_apart(op: Operation) -> Results:
    axis = op.axis(0, op.input(0).rank)
    if op.has(1) and op.input(1).shape:
        lengths = op.sizes(1)
    else:
        size, each = op.input(0).shape[axis], op.sizes(1)[0] if op.has(1) else 1
        if not (isinstance(size, int) and isinstance(each, int)):
            op.refuse("gives a number of parts that varies. Fix the sizes with --shape.")
        lengths = [min(each, size - start) for start in range(0, size, each)]
    parts = op.call_for_all("Split", [op.input(0), op.vector(lengths)], len(lengths), axis=axis)
    if not op.has(1) and not op.attribute("keepdims", 1):
        parts = [op.call("Squeeze", part, op.vector([axis])) for part in parts]
    return Container(tuple(parts))


@converts("OptionalHasElement")
def _has_element(op: Operation) -> Results:
    is_empty = not op.has(0) or (isinstance(op.value(0), Container) and not op.items())
    return op.constant(not is_empty)


@converts("OptionalGetElement")
def _element(op: Operation) -> Results:
    if not isinstance(op.value(0), Container):
        return op.value(0)
    op.require(len(op.items()) == 1, "needs an optional value that is present")
    return op.items()[0]
