"""Refuses a model that asks for far more than any real one, before the work is begun.

A file of a few hundred bytes can describe billions of elements or nodes. docs/limits.md lists the
limits.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import onnx_ir as ir

from ...errors import ModelError
from ...library.signature import format_shape
from .graph import attributes_of, label, shape_of

MOST_ELEMENTS = 2**38  # At a byte each, they would fill the largest GPU.
MOST_AXES = 32
MOST_ADDED_NODES = 250_000  # By inlining functions, and again by unrolling loops.
MOST_STEPS = 2**14  # Of nested loops, and parts of a sequence: each becomes nodes of its own.
_DEEPEST_CALL = 100
_LONGEST_WINDOW = 2**31 - 1
_MOST_PADDING = 2**28

_WINDOW_ATTRIBUTES = (
    *("blocksize", "dilations", "kernel_shape", "output_height", "output_padding", "output_shape"),
    *("output_width", "pads", "pooled_shape", "sampling_ratio", "size", "strides"),
)


def refuse_excess(subject: str, request: str, limit: int) -> NoReturn:
    """`request` continues a sentence that begins with `subject`, a node or an input."""
    raise ModelError(
        f"{subject} {request}, and the limit is {limit:,}. Check the model and the shapes of its "
        "inputs, or divide the work among several runs."
    )


def require_shape(subject: str, shape: Sequence[Any], limit: int = MOST_ELEMENTS) -> None:
    """A size that is 0 or symbolic counts as 1, since the others still make the strides."""
    if len(shape) > MOST_AXES:
        refuse_excess(subject, f"asks for a tensor of {len(shape):,} axes", MOST_AXES)
    fixed = [size if isinstance(size, int) else "?" for size in shape]
    if (count := math.prod(abs(size) or 1 for size in fixed if isinstance(size, int))) > limit:
        refuse_excess(subject, f"asks for {count:,} elements, as {format_shape(fixed)}", limit)


def require_steps(subject: str, count: int, what: str) -> None:
    if count > MOST_STEPS:
        refuse_excess(subject, f"asks for {count:,} {what}", MOST_STEPS)


def require_few_inlined_nodes(model: ir.Model) -> None:
    """Functions that each call the next twice double the graph at every level."""
    callers: list[object] = []

    @functools.cache
    def size_of(function: tuple[str, str, str]) -> int:
        if function in callers or len(callers) > _DEEPEST_CALL:
            raise ModelError(
                f"The ONNX model's function {function[1]!r} calls itself, or is nested too deeply. "
                "Export the model without functions."
            )
        callers.append(function)
        size = sum(map(inlined, model.functions[function].graph.all_nodes()))
        callers.pop()
        return size

    def inlined(node: ir.Node) -> int:
        return size_of(node.op_identifier()) if node.op_identifier() in model.functions else 1

    added = 0
    for node in model.graph.all_nodes():
        if (added := added + inlined(node) - 1) > MOST_ADDED_NODES:
            refuse_excess(
                label(node), f"brings the nodes that functions add to {added:,}", MOST_ADDED_NODES
            )


def require_modest_graph(graph: ir.Graph) -> None:
    """Checks what can be read off the graph: the inputs, and the windows and their padding."""
    for value in graph.inputs:
        require_shape(f"Input {value.name!r}", shape_of(value) or ())
    for node in graph.all_nodes():
        if node.attributes.keys() & _WINDOW_ATTRIBUTES:
            _require_window(label(node), attributes_of(node))


def _require_window(subject: str, attributes: Mapping[str, Any]) -> None:
    for name in _WINDOW_ATTRIBUTES:
        value = attributes.get(name, ())
        for number in value if isinstance(value, list) else [value]:
            if isinstance(number, int) and abs(number) > _LONGEST_WINDOW:
                refuse_excess(subject, f"has {number:,} in its {name}", _LONGEST_WINDOW)
    pads = attributes.get("pads", [])
    margins = zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=False)
    if (area := math.prod(1 + abs(a) + abs(b) for a, b in margins)) > _MOST_PADDING:
        refuse_excess(subject, f"pads each image with {area:,} elements", _MOST_PADDING)
