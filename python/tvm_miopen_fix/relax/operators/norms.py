"""Layer, group and instance norms, with a stable variance and as few passes as a row allows."""

from collections.abc import Callable, Sequence
from typing import Any

from tvm import relax, te, tirx

from ...offload.widening import wide_type
from ...tvm_compat import ir, tir
from ...tvm_compat.types import PrimExpr
from ..kernels import moments
from ..rewriting import Rewriter
from . import rows as operators
from .rows import Rows, widened

# A row up to this length stays in registers, so a second pass over it is free.
_LONGEST_FOR_TWO_PASSES = 4096


def own_norm(call: Any, rewriter: Rewriter) -> Any:
    """A rule for `rewrite`. It also takes a norm that is spelt out as arithmetic."""
    name = ir.operator_name(call)
    if name == "divide":
        return _spelt_out_norm(call, rewriter)
    if name not in ("nn.layer_norm", "nn.group_norm", "nn.instance_norm"):
        return None
    data, *affine = (ir.tensor_info(operand) for operand in call.args)
    if data is None or None in affine or data.dtype not in ir.FLOAT_DTYPES:
        return None
    attrs, rank, group = call.attrs, len(data.shape), None
    axes = [int(axis) % rank for axis in attrs.axes]
    varying = axes if name == "nn.layer_norm" else [int(attrs.channel_axis) % rank]
    if name == "nn.group_norm":
        channels = data.shape[varying[0]]
        if not isinstance(channels, int) or channels == 0:
            return None
        group = varying[0], channels // int(attrs.num_groups)
    if not axes:
        return None

    def norm(x: te.Tensor, gamma: te.Tensor, beta: te.Tensor) -> te.Tensor:
        standardised = _standardised(x, Rows(x.shape, axes, group), float(attrs.epsilon))

        def element(*at: PrimExpr) -> PrimExpr:
            result, position = standardised(at), [at[axis] for axis in varying]
            result = result * widened(gamma(*position)) if attrs.scale else result
            result = result + widened(beta(*position)) if attrs.center else result
            return result.astype(data.dtype)

        return te.compute(x.shape, element, name="norm")

    operands = map(rewriter.current, call.args)
    fusion = operators.FUSES_WITH_CONSUMERS
    return operators.call(rewriter, name.removeprefix("nn."), fusion, norm, *operands)


def _standardised(x: te.Tensor, rows: Rows, epsilon: float) -> Callable[[Any], PrimExpr]:
    """The function that gives an element of `(x - mean) / sqrt(variance + epsilon)`."""
    dtype = wide_type(str(x.dtype))
    wide = te.compute(x.shape, lambda *at: widened(x(*at)), name="wide")
    share = 1 / rows.length.astype(dtype)
    if tir.kind(rows.length) == "IntImm" and int(rows.length) <= _LONGEST_FOR_TWO_PASSES:
        total = rows.reduce("total", lambda at, axes: te.sum(wide(*at), axes))
        mean = te.compute(rows.shape, lambda *at: total(*at) / rows.length.astype(dtype), "mean")
        centred = te.compute(x.shape, lambda *at: wide(*at) - mean(*rows.row_of(at)), "centred")
        squares = rows.reduce("squares", lambda at, axes: te.sum(centred(*at) * centred(*at), axes))
    else:
        _, mean, squares = rows.reduce(
            "moments",
            lambda at, axes: moments.reduce(wide(*at), axes),
            attrs={moments.ANNOTATION: 1},
        )

    def element(at: Any) -> PrimExpr:
        row = rows.row_of(at)
        deviation = te.sqrt(squares(*row) * share + tirx.const(epsilon, dtype))
        return (wide(*at) - mean(*row)) * (1 / deviation)

    return element


def _spelt_out_norm(division: Any, rewriter: Rewriter) -> Any:
    """`(x - mean(x)) / sqrt(variance + epsilon)`, as exporters and TVM's importer write it."""
    centred, deviation = division.args
    match _operands(centred, "subtract", rewriter), _operands(deviation, "sqrt", rewriter):
        case [x, mean], [shifted] if _is_of(mean, "mean", x, rewriter):
            variance, addend = _operands(shifted, "add", rewriter) or (None, None)
        case _:
            return None
    info, result, epsilon = ir.tensor_info(x), ir.tensor_info(division), _scalar(addend, rewriter)
    if info is None or result is None or epsilon is None or info.dtype not in ir.FLOAT_DTYPES:
        return None
    if not ir.same_sizes(info.shape, result.shape) or not _is_variance(variance, x, mean, rewriter):
        return None
    axes, others = (_kept_axes(rewriter.definition(r), len(info.shape)) for r in (mean, variance))
    if not axes or axes != others:
        return None

    def norm(data: te.Tensor) -> te.Tensor:
        standardised = _standardised(data, Rows(data.shape, axes), epsilon)
        return te.compute(data.shape, lambda *at: standardised(at).astype(info.dtype), name="norm")

    fusion = operators.FUSES_WITH_CONSUMERS
    return operators.call(rewriter, "norm", fusion, norm, rewriter.current(x))


def _is_variance(expr: Any, x: Any, mean: Any, rewriter: Rewriter) -> bool:
    def is_centred(factor: Any) -> bool:
        operands = _operands(factor, "subtract", rewriter)
        return bool(operands) and operands[0].same_as(x) and operands[1].same_as(mean)

    for squares in _operands(expr, "mean", rewriter):
        if power := _operands(squares, "power", rewriter):
            return is_centred(power[0]) and _scalar(power[1], rewriter) == 2
        factors = _operands(squares, "multiply", rewriter)
        return bool(factors) and all(map(is_centred, factors))
    return _is_of(expr, "variance", x, rewriter)


def _is_of(expr: Any, name: str, x: Any, rewriter: Rewriter) -> bool:
    return any(operand.same_as(x) for operand in _operands(expr, name, rewriter))


def _operands(expr: Any, name: str, rewriter: Rewriter) -> list[Any]:
    """Those of the operator `name`, if it computes `expr` in this block, so they are in scope."""
    value = rewriter.definition(expr)
    is_local = isinstance(expr, relax.DataflowVar)
    return list(value.args) if is_local and ir.operator_name(value) == name else []


def _kept_axes(reduction: Any, rank: int) -> Sequence[int]:
    """The axes that a reduction runs over, if it keeps them with size 1."""
    axes = range(rank) if reduction.attrs.axis is None else reduction.attrs.axis
    return sorted(int(axis) % rank for axis in axes) if reduction.attrs.keepdims else ()


def _scalar(expr: Any, rewriter: Rewriter) -> float | None:
    value = rewriter.definition(expr)
    array = ir.constant_array(value) if ir.is_constant(value) else None
    return float(array.item()) if array is not None and array.size == 1 else None
