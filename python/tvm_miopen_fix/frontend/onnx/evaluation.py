"""Computes a node on constants, with ONNX's reference implementation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx.reference import ReferenceEvaluator

from ...support.arrays import Array


@np.errstate(all="ignore")
def evaluate(
    operator: str, operands: Sequence[Array | None], attributes: Mapping[str, Any], opset: int
) -> Array:
    """The result of a standard operator that has one. An absent operand is None."""
    if operator == "Div":
        dividend, divisor = map(np.asarray, operands)
        if dividend.dtype.kind == "i":  # Not every version of onnx divides these exactly.
            return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)
    if operator == "Pow":
        base, exponent = map(np.asarray, operands)
        if base.dtype.kind == "f":  # NumPy's `power` takes a root for 1/2, which is NaN at -inf.
            return np.asarray(np.float_power(base, exponent), base.dtype)
    inputs = [None if array is None else ir.val(f"x{i}") for i, array in enumerate(operands)]
    typed = {k: ir.tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    node = ir.node(operator, inputs, typed, outputs=[ir.val("y")])
    evaluator = ReferenceEvaluator(ir.serde.serialize_node(node), opsets={"": opset})
    feeds = {f"x{i}": array for i, array in enumerate(operands) if array is not None}
    (result,) = evaluator.run(None, feeds)
    return np.asarray(result)
