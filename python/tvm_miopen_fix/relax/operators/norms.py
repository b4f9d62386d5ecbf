"""Layer, group, instance and RMS norms, with a stable variance and few passes over a row."""

from collections.abc import Callable, Sequence

from tvm import relax, te, tirx

from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, PrimExpr
from ..kernels import moments
from ..numerics.widening.calls import call_in_float32
from ..rewriting import Rewriter
from .rows import Rows

_Element = Callable[[Sequence[PrimExpr]], PrimExpr]

# A row up to this length stays in registers, so a second pass over it is free.
_LONGEST_FOR_TWO_PASSES = 4096


def own_norm(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. It also takes a norm that is spelt out as arithmetic."""
    name = ir.operator_name(call)
    if name == "divide":
        return _spelt_out_norm(call, rewriter)
    if name not in ("nn.layer_norm", "nn.group_norm", "nn.instance_norm", "nn.rms_norm"):
        return None
    data, *affine = (ir.tensor_info(operand) for operand in call.args)
    if data is None or None in affine or data.dtype not in ir.FLOAT_DTYPES:
        return None
    attrs, rank, group = call.attrs, len(data.shape), None
    axes = [int(axis) % rank for axis in attrs.axes]
    varying = [int(attrs.channel_axis) % rank] if hasattr(attrs, "channel_axis") else axes
    if name == "nn.group_norm":
        channels = data.shape[varying[0]]
        if not isinstance(channels, int) or channels == 0:
            return None
        group = varying[0], channels // int(attrs.num_groups)
    if not axes:
        return None

    is_rms = name == "nn.rms_norm"
    scales, shifts = is_rms or attrs.scale, not is_rms and attrs.center

    def norm(x: te.Tensor, *affine: te.Tensor) -> te.Tensor:
        rows = Rows(x.shape, axes, group)
        normalised = (_over_rms if is_rms else _standardised)(x, rows, float(attrs.epsilon))

        def element(*at: PrimExpr) -> PrimExpr:
            result, position = normalised(at), [at[axis] for axis in varying]
            result = result * affine[0](*position) if scales else result
            return result + affine[1](*position) if shifts else result

        return te.compute(x.shape, element, name="norm")

    operands = map(rewriter.current, call.args if scales or shifts else call.args[:1])
    name = name.removeprefix("nn.")
    return call_in_float32(rewriter, name, norm, operands, data.dtype, ir.FUSES_WITH_CONSUMERS)


def _over_rms(x: te.Tensor, rows: Rows, epsilon: float) -> _Element:
    """Returns the function that gives an element of `x / sqrt(mean(x * x) + epsilon)`."""
    squares = rows.reduce("squares", lambda at, axes: te.sum(x(*at) * x(*at), axes))
    return lambda at: x(*at) * _inverse_deviation(squares, rows, at, epsilon)


def _inverse_deviation(
    squares: te.Tensor, rows: Rows, at: Sequence[PrimExpr], epsilon: float
) -> PrimExpr:
    dtype = str(squares.dtype)
    variance = squares(*rows.row_of(at)) * (1 / rows.length.astype(dtype))
    return 1 / te.sqrt(variance + tirx.const(epsilon, dtype))


def _standardised(x: te.Tensor, rows: Rows, epsilon: float) -> _Element:
    """Returns the function that gives an element of `(x - mean) / sqrt(variance + epsilon)`."""
    dtype = str(x.dtype)
    if tir.kind(rows.length) == "IntImm" and int(rows.length) <= _LONGEST_FOR_TWO_PASSES:
        total = rows.reduce("total", lambda at, axes: te.sum(x(*at), axes))
        mean = te.compute(rows.shape, lambda *at: total(*at) / rows.length.astype(dtype), "mean")
        centred = te.compute(x.shape, lambda *at: x(*at) - mean(*rows.row_of(at)), "centred")
        squares = rows.reduce("squares", lambda at, axes: te.sum(centred(*at) * centred(*at), axes))
    else:
        _, mean, squares = rows.reduce(
            "moments",
            lambda at, axes: moments.reduce(x(*at), axes),
            attrs={moments.ANNOTATION: 1},
        )
    return lambda at: (
        (x(*at) - mean(*rows.row_of(at))) * _inverse_deviation(squares, rows, at, epsilon)
    )


def _spelt_out_norm(division: Expr, rewriter: Rewriter) -> Expr | None:
    """`(x - mean(x)) / sqrt(variance + epsilon)`, as exporters and TVM's importer write it."""
    centred, deviation = division.args
    match _operands(centred, "subtract", rewriter), _radicand(deviation, rewriter):
        case [x, mean], [shifted] if _is_of(mean, "mean", x, rewriter):
            summands = _operands(shifted, "add", rewriter)
        case _:
            return None
    if not summands:
        return None
    variance, addend = summands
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
        return te.compute(data.shape, lambda *at: standardised(at), name="norm")

    operands = [rewriter.current(x)]
    return call_in_float32(rewriter, "norm", norm, operands, info.dtype, ir.FUSES_WITH_CONSUMERS)


def _radicand(expr: Expr, rewriter: Rewriter) -> list[Expr]:
    """Returns the one operand of `expr`, if that is a square root."""
    if power := _operands(expr, "power", rewriter):
        return power[:1] if _scalar(power[1], rewriter) == 0.5 else []
    return _operands(expr, "sqrt", rewriter)


def _is_variance(expr: Expr, x: Expr, mean: Expr, rewriter: Rewriter) -> bool:
    def is_centred(factor: Expr) -> bool:
        operands = _operands(factor, "subtract", rewriter)
        return bool(operands) and operands[0].same_as(x) and operands[1].same_as(mean)

    for squares in _operands(expr, "mean", rewriter):
        if power := _operands(squares, "power", rewriter):
            return is_centred(power[0]) and _scalar(power[1], rewriter) == 2
        factors = _operands(squares, "multiply", rewriter)
        return bool(factors) and all(map(is_centred, factors))
    return _is_of(expr, "variance", x, rewriter)


def _is_of(expr: Expr, name: str, x: Expr, rewriter: Rewriter) -> bool:
    return any(operand.same_as(x) for operand in _operands(expr, name, rewriter))


def _operands(expr: Expr, name: str, rewriter: Rewriter) -> list[Expr]:
    """Returns the operands of `expr`, if the operator `name` computes it in this block."""
    value = rewriter.definition(expr)
    is_local = isinstance(expr, relax.DataflowVar)
    return list(value.args) if is_local and ir.operator_name(value) == name else []


def _kept_axes(reduction: Expr, rank: int) -> Sequence[int]:
    """The axes that a reduction runs over, if it keeps them with size 1."""
    axes = range(rank) if reduction.attrs.axis is None else reduction.attrs.axis
    return sorted(int(axis) % rank for axis in axes) if reduction.attrs.keepdims else ()


def _scalar(expr: Expr, rewriter: Rewriter) -> float | None:
    value = rewriter.definition(expr)
    array = ir.constant_array(value) if ir.is_constant(value) else None
    return float(array.item()) if array is not None and array.size == 1 else None
