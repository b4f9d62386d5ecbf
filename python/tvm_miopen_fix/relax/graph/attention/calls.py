"""Answers simple questions about the calls around attention."""

import numpy as np

from ....rocm.matrix_instructions import MATRIX_DTYPES
from ....tvm_compat import ir
from ....tvm_compat.types import Expr
from ...rewriting import Rewriter
from ..inlining import step_of


def factor_of(tensor: Expr, operand: Expr, rewriter: Rewriter) -> float | None:
    """Returns the number by which `tensor` is a multiple of `operand`, if it is a usual one."""
    call = rewriter.definition(tensor)
    name = ir.operator_name(call)
    if name not in ("multiply", "divide") or not have_one_shape(tensor, operand):
        return None
    others = [x for x in call.args[name == "divide" :] if not x.same_as(operand)]
    number = number_of(others[0], rewriter) if len(others) == 1 else None
    if number is None or not 1e-12 < abs(number) < 1e12:
        return None
    return 1 / number if name == "divide" else number


def is_float_cast(tensor: Expr, rewriter: Rewriter) -> bool:
    call = rewriter.definition(tensor)
    return ir.operator_name(call) == "astype" and is_float(call) and is_float(call.args[0])


def number_of(tensor: Expr, rewriter: Rewriter) -> float | None:
    """Returns the value of a constant whose elements are all equal."""
    while (step := step_of(tensor, rewriter)) and step.moves:
        (tensor,) = step.operands
    if not ir.is_constant(constant := rewriter.current(tensor)):
        return None
    array = ir.constant_array(constant)
    return float(array.flat[0]) if array.size and np.all(array == array.flat[0]) else None


def is_float(tensor: Expr) -> bool:
    info = ir.tensor_info(tensor)
    return info is not None and info.dtype in MATRIX_DTYPES


def have_one_shape(first: Expr, second: Expr) -> bool:
    return ir.same_sizes(*(ir.known_info(x).shape for x in (first, second)))
