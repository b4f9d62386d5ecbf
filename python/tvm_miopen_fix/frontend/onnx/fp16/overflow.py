"""Adds checks to a converted model, so that a value too large for float16 is an error.

There is one where float32 values enter float16, and one after each node whose result can be larger
than its operands. Each knows the nearest checks before it, by which the runtime tells a NaN
that follows from an overflow from one that the float32 model has too.
"""

import hashlib
import math
import shlex
from collections import deque
from collections.abc import Collection, Sequence

import numpy as np
import onnx_ir as ir

from ....offload.checks import OverflowText
from ..graph import ADDED, attributes_of, constant_of, input_of, label, shape_of
from ..own_operators import DOMAIN
from .batch_norms import original_label
from .conversion import convert_to_float16
from .selection import GATE, LARGEST, PRODUCTS, data_outputs, data_positions, varying_values

CHECK = "CheckFloat16"

_ARITHMETIC = ("Add", "Div", "Mul", "Sub")
_NORMS = ("GroupNormalization", "InstanceNormalization", "LayerNormalization")
# A result of these says nothing about the size of their operands.
_RESCALING = (*_NORMS, "Erf", "HardSigmoid", "Shape", "Sigmoid", "Size", "Softmax", "Tanh")
_MOST_READERS = 4  # That a message names.
_LONGEST_NORM = 2**31  # For one whose length is symbolic.


def convert_with_checks(model: ir.Model, keep: Collection[str] = ()) -> None:
    """Converts a model to float16, but for the nodes with the names in `keep`, and checks it."""
    narrowed = convert_to_float16(model, keep)
    _Checker(model, narrowed).add_checks()
    model.opset_imports[DOMAIN] = 1


class _Checker:
    def __init__(self, model: ir.Model, narrowed: Sequence[ir.Node]) -> None:
        self._order, self._narrowed = narrowed, set(narrowed)
        self._varying = varying_values(model.graph)
        # Models that share a stream must not take each other's checks for their own.
        self._prefix = hashlib.sha256(str(list(map(label, narrowed))).encode()).hexdigest()[:8]
        self._checks: list[tuple[ir.Value, OverflowText]] = []
        self._sources: dict[ir.Value, list[str]] = {}
        self._unchecked: dict[ir.Value, list[ir.Node]] = {}  # The nodes that a later check covers.

    def add_checks(self) -> None:
        for node in self._order:
            self._plan(node)
        for value, text in self._checks:
            _insert_check(value, text)

    def _plan(self, node: ir.Node) -> None:
        operands = [value for k in data_positions(node) if (value := node.inputs[k]) is not None]
        sources = list(dict.fromkeys(name for x in operands for name in self._sources_of(x)))
        if _can_overflow(node):
            result = node.outputs[0]
            suspects = [*(n for x in operands for n in self._unchecked.get(x, ())), node]
            if self._is_only_scaled_or_shifted(result):
                self._unchecked[result] = suspects
            else:
                problem = f"The result of {_labels(suspects)} overflows float16"
                advice = _advice([suspects[0], *self._products_reading(result)])
                sources = [self._plan_check(result, sources, problem, advice)]
        self._sources.update(dict.fromkeys(data_outputs(node), sources))

    def _sources_of(self, value: ir.Value) -> list[str]:
        """A constant has no check, so that it can be folded. The node that reads it is blamed."""
        if value not in self._sources and value in self._varying:
            cast = value.producer()
            wide = cast.inputs[0] if cast is not None else None
            assert wide is not None
            readers = [node for node in value.consumers() if node in self._narrowed]
            problem = f"The input {wide.name!r} of {_labels(readers)} overflows float16"
            self._sources[value] = [self._plan_check(value, [], problem, _advice(readers))]
        return self._sources.get(value, [])

    def _plan_check(self, value: ir.Value, sources: list[str], problem: str, advice: str) -> str:
        name = f"{self._prefix}:{len(self._checks)}"
        message = f"{problem}, which ends at {LARGEST:.0f}. {advice}"
        self._checks.append((value, OverflowText(name, sources, message)))
        return name

    def _is_only_scaled_or_shifted(self, value: ir.Value) -> bool:
        """Infinity survives that, and a check in between would keep the scale from being folded."""
        if len(value.uses()) != 1:
            return False
        ((reader, position),) = value.uses()
        if reader not in self._narrowed or reader.op_type not in _ARITHMETIC:
            return False
        return reader.inputs[1 - position] not in self._varying

    def _products_reading(self, value: ir.Value) -> list[ir.Node]:
        """The nearest ones, which would overflow next."""
        found: list[ir.Node] = []
        waiting, seen = deque(value.consumers()), set(value.consumers())
        while waiting and len(found) < _MOST_READERS:
            node = waiting.popleft()
            if node in self._narrowed and (node.op_type in PRODUCTS or GATE in node.meta):
                found.append(node)
            elif node.op_type not in (*_RESCALING, *PRODUCTS):
                readers = [reader for reader in node.successors() if reader not in seen]
                seen.update(readers)
                waiting.extend(readers)
        return found


def _insert_check(value: ir.Value, text: OverflowText) -> None:
    """A check with no sources goes in front of the cast that makes `value`."""
    producer = value.producer()
    assert producer is not None
    operand = value if text.sources else producer.inputs[0]
    assert operand is not None
    checked = ir.Value(name=f"{value.name}.checked", type=operand.type, shape=operand.shape)
    check = ir.node(
        CHECK, [None], {"text": str(text)}, domain=DOMAIN, outputs=[checked], name=producer.name
    )
    check.meta[ADDED] = True
    if text.sources:
        value.replace_all_uses_with(checked)
        producer.append(check)
    else:
        producer.replace_input_with(0, checked)
        producer.prepend(check)
    check.replace_input_with(0, operand)


def _can_overflow(node: ir.Node) -> bool:
    attributes = attributes_of(node)
    if node.op_type in _NORMS:
        return _norm_bound(node) > LARGEST
    if node.op_type in ("Elu", "LeakyRelu"):
        return bool(abs(attributes.get("alpha", 0)) > 1)
    if node.op_type == "Resize":
        return attributes.get("mode") == "cubic"
    return node.op_type in (*PRODUCTS, *_ARITHMETIC, "PRelu", "Selu", "Sum")


def _norm_bound(node: ir.Node) -> float:
    """Of n normalised values, none exceeds the root of n. That spares most norms a check."""
    scale = constant_of(node.inputs[1])
    shift = np.zeros(1) if input_of(node, 2) is None else constant_of(node.inputs[2])
    if scale is None or shift is None:
        return math.inf
    first = {"GroupNormalization": 1, "InstanceNormalization": 2}.get(node.op_type)
    sizes = (shape_of(node.inputs[0]) or ())[first or attributes_of(node).get("axis", -1) :]
    fixed = [size for size in sizes if isinstance(size, int)]
    count = math.prod(fixed) if sizes and len(fixed) == len(sizes) else _LONGEST_NORM
    largest_scale, largest_shift = (float(np.abs(x).max(initial=0)) for x in (scale, shift))
    return math.sqrt(count) * largest_scale + largest_shift


def _labels(nodes: Sequence[ir.Node]) -> str:
    return " or ".join(dict.fromkeys(map(original_label, nodes)))


def _advice(nodes: Sequence[ir.Node]) -> str:
    options = [
        f"--keep-fp32{'=' if name.startswith('-') else ' '}{shlex.quote(name)}"
        for name in dict.fromkeys(str(node.name) for node in nodes)
    ]
    return f"Compile with {' '.join(options)} (keep_fp32 in Python), or without --fp16."
