"""Formulas for the operators that the ONNX exporter gets right for most values only."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .correction import Correction
from .nodes import SYMBOLIC

_aten = torch.ops.aten


def any_of(x: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """Does what `torch.any` does. The exporter's is true for an empty tensor."""
    found = (~x.bool()).all(dim, keepdim).logical_not()
    return found.to(x.dtype) if x.dtype == torch.uint8 else found


def divide(x: Tensor, y: Tensor | float, *, rounding_mode: str = "floor") -> Tensor:
    """Divides and rounds. The exporter rounds a float32 quotient, also that of integers."""
    x, y = _promoted(x, y)
    if not x.is_floating_point():
        return x // y if rounding_mode == "floor" else (x - x.fmod(y)) // y
    rest = x.fmod(y)
    quotient = ((x - rest) / y).round() - _has_other_sign(rest, y).to(x.dtype)
    return quotient.where(y != 0, x / y)


def remainder(x: Tensor | float, y: Tensor | float) -> Tensor:
    """Does what `%` does. For floats, the exporter's has the error of a rounded quotient."""
    x, y = _promoted(x, y)
    rest = x.fmod(y)
    return torch.where(_has_other_sign(rest, y), rest + y, rest)


def float_range(
    start: float, end: float, step: float = 1, *, dtype: torch.dtype | None = None, **options: Any
) -> Tensor:
    """Does what `arange` does. The exporter's counts in float32, and may have one element more."""
    numbers = torch.arange(math.ceil((end - start) / step), **options)
    return (numbers.double() * step + start).to(dtype or torch.get_default_dtype())


def atan2(y: Tensor, x: Tensor) -> Tensor:
    """Does what `torch.atan2` does. The exporter's gives -pi on the negative half of the x axis."""
    y, x = _promoted(y, x)
    if not x.is_floating_point():
        y, x = y.to(torch.get_default_dtype()), x.to(torch.get_default_dtype())
    rise, run = y.abs(), x.abs()
    slope = torch.where(rise == run, rise.sign(), rise.minimum(run) / rise.maximum(run))
    angle = torch.where(rise > run, math.pi / 2 - slope.atan(), slope.atan())
    angle = torch.where(_has_sign_bit(x), math.pi - angle, angle)
    return torch.where(_has_sign_bit(y), -angle, angle)


def sign(x: Tensor) -> Tensor:
    """Does what `torch.sign` does, which gives 0 for NaN."""
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def phase(x: Tensor) -> Tensor:
    """Does what `torch.angle` does for complex numbers."""
    return atan2(*reversed(torch.view_as_real(x).unbind(-1)))


def log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    """Does what `torch.logaddexp` does. The exporter's overflows above 88."""
    distance = (x - y).abs().where(x != y, 0)  # Equal infinities have no difference.
    return x.maximum(y) + (-distance).exp().log1p()


def log_sigmoid(x: Tensor) -> Tensor:
    """Does what `logsigmoid` does. The exporter's is infinite where the sigmoid underflows."""
    return x.clamp(max=0) - (-x.abs()).exp().log1p()


def logit_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    """Does what `binary_cross_entropy_with_logits` does, with that `log_sigmoid`."""
    factor = 1 if pos_weight is None else (pos_weight - 1) * target + 1
    loss = ((1 - target) * x - factor * log_sigmoid(x)) * (1 if weight is None else weight)
    return (loss, loss.mean(), loss.sum())[reduction]


def scatter_mean(
    x: Tensor, dim: int, index: Tensor, source: Tensor, _reduce: str, *, include_self: bool = True
) -> Tensor:
    """Does what `scatter_reduce` does for a mean. The exporter's keeps one of the values."""
    total, count = (
        old.scatter_reduce(dim, index, new, "sum", include_self=include_self)
        for old, new in ((x, source), (torch.ones_like(x), torch.ones_like(source)))
    )
    return total / count if x.is_floating_point() else total // count


def one_hot(x: Tensor, classes: int) -> Tensor:
    """Does what `one_hot` does. A wrong class is an index out of range, and needs no assertion."""
    places = x.where(x >= 0, classes).unsqueeze(-1)
    return x.new_zeros((*x.shape, classes)).scatter(-1, places, torch.ones_like(places))


def _promoted(x: Tensor | float, y: Tensor | float) -> tuple[Tensor, Tensor]:
    dtype = torch.result_type(x, y)
    like = next(each for each in (x, y) if isinstance(each, Tensor))
    first, second = (
        each.to(dtype) if isinstance(each, Tensor) else like.new_full((), each, dtype=dtype)
        for each in (x, y)
    )
    return first, second


def _has_other_sign(rest: Tensor, divisor: Tensor) -> Tensor:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _has_sign_bit(x: Tensor) -> Tensor:
    return x.where(x == 0, x.sign()).reciprocal() < 0  # Also that of -0.


def _always(*_: object, **__: object) -> bool:
    return True


def _has_floats(x: Tensor | float, y: Tensor | float) -> bool:
    return bool(torch.result_type(x, y).is_floating_point)


def _is_unusual_remainder(x: Tensor | float, y: Tensor | float) -> bool:
    """The exporter fails on a symbolic number, as in `index % width`."""
    return isinstance(x, SYMBOLIC) or isinstance(y, SYMBOLIC) or _has_floats(x, y)


def _may_round_to_another_integer(x: Tensor, y: Tensor | float, *, rounding_mode: str) -> bool:
    return rounding_mode == "floor" or (rounding_mode == "trunc" and not _has_floats(x, y))


def _counts_in_floats(*limits: float, dtype: torch.dtype | None = None, **_: object) -> bool:
    is_float = dtype is None or dtype.is_floating_point
    return is_float and any(isinstance(limit, float | torch.SymFloat) for limit in limits)


def _may_be_empty(x: Tensor, *_: object, **__: object) -> bool:
    return not isinstance(x.numel(), int) or x.numel() == 0


def _are_booleans(*operands: object, alpha: object = 1) -> bool:
    return all(getattr(each, "dtype", None) == torch.bool for each in operands) and alpha == 1


CORRECTIONS: dict[object, Correction] = {
    **dict.fromkeys(
        (_aten.any.default, _aten.any.dim, _aten.any.dims),
        Correction(_may_be_empty, any_of),
    ),
    **dict.fromkeys(
        (_aten.div.Tensor_mode, _aten.div.Scalar_mode),
        Correction(_may_round_to_another_integer, divide),
    ),
    **dict.fromkeys(
        (_aten.floor_divide.default, _aten.floor_divide.Scalar),
        Correction(_has_floats, divide),
    ),
    **dict.fromkeys(
        (_aten.remainder.Tensor, _aten.remainder.Scalar, _aten.remainder.Scalar_Tensor),
        Correction(_is_unusual_remainder, remainder),
    ),
    **dict.fromkeys((_aten.atan2.default, _aten.arctan2.default), Correction(_always, atan2)),
    **dict.fromkeys(
        (_aten.arange.start, _aten.arange.start_step),
        Correction(_counts_in_floats, float_range),
    ),
    **dict.fromkeys(
        (_aten.floor.default, _aten.ceil.default, _aten.round.default, _aten.trunc.default),
        Correction(lambda x: not x.is_floating_point(), torch.clone),
    ),
    _aten.sign.default: Correction(torch.is_floating_point, sign),
    _aten.angle.default: Correction(torch.is_complex, phase),
    _aten.logaddexp.default: Correction(_always, log_add_exp),
    _aten.log_sigmoid.default: Correction(_always, log_sigmoid),
    _aten.binary_cross_entropy_with_logits.default: Correction(_always, logit_loss),
    _aten.scatter_reduce.two: Correction(lambda *args, **_: args[4] == "mean", scatter_mean),
    _aten.one_hot.default: Correction(lambda _, classes=-1: classes != -1, one_hot),
    _aten.add.Tensor: Correction(_are_booleans, lambda x, y, alpha=1: x | y),
}
