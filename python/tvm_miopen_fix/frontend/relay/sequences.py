"""Sequences on Relay, whose converters split and insert at other places than ONNX.

A sequence is no `Tensor`, so these have the signature of Relay's own converters.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from tvm import relay

from ...errors import ModelError
from ..operators.tensor import Expr


def _numbers(expr: Expr, op_type: str, attributes: dict[str, Any]) -> Any:
    if not isinstance(expr, relay.Constant):
        raise ModelError(
            f"{op_type} {attributes['tvm_custom']['name']!r} has a position or lengths that are "
            "computed at run time. Export the model with constant ones."
        )
    return expr.data.numpy().tolist()


def _split_to_sequence(inputs: Sequence[Expr], attributes: dict[str, Any], _: Any) -> Expr:
    x, split, axis = inputs[0], inputs[1], attributes.get("axis", 0)
    size = int(relay.transform.InferTypeLocal(x).shape[axis])
    lengths = 1 if split is None else _numbers(split, "SplitToSequence", attributes)
    if isinstance(lengths, list):
        cuts = list(itertools.accumulate(lengths[:-1]))
    else:
        cuts = list(range(lengths, size, lengths))
    parts = list(relay.split(x, cuts, axis)) if cuts else [x]
    if split is None and not attributes.get("keepdims", 1):
        parts = [relay.squeeze(part, [axis]) for part in parts]
    return relay.Tuple(parts)


def _sequence_insert(inputs: Sequence[Expr], attributes: dict[str, Any], _: Any) -> Expr:
    parts, given = list(inputs[0].fields), inputs[2]
    position = len(parts) if given is None else _numbers(given, "SequenceInsert", attributes)
    parts.insert(position[0] if isinstance(position, list) else position, inputs[1])
    return relay.Tuple(parts)


SEQUENCES = {"SequenceInsert": _sequence_insert, "SplitToSequence": _split_to_sequence}
