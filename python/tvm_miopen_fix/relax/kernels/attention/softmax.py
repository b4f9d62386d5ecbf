"""The softmax of attention: as a formula, and online, where it sees a step's logits at a time."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from tvm import te, tirx

from ....offload.device_math.quick import larger_number, quick_exp2
from ....offload.opaque_arithmetic import quick_max
from ....tvm_compat.types import PrimExpr
from ..arithmetic import as_value
from ..code import Code, Value
from ..integers import Condition

Exchange = Callable[[Value], Value]  # Gives the value of another holder of the query.


def boost_of(dtype: str) -> int:
    """Returns the exponent of a factor that keeps small weights out of the subnormal numbers."""
    return 12 if dtype == "float16" else 0


def weights_of(logits: te.Tensor, guard: str | None) -> te.Tensor:
    """Returns the softmax along the last axis. `guard` is that of `AttentionNote`."""
    *rows, keys = logits.shape
    highest = te.comm_reducer(quick_max, tirx.min_value)  # NaN spreads through the total.

    def over_keys(reducer: Callable[..., PrimExpr], term: Callable[..., PrimExpr]) -> te.Tensor:
        key = te.reduce_axis((0, keys), "key")
        return te.compute(rows, lambda *row: reducer(term(*row, key), key), "row")

    def power(*at: PrimExpr) -> PrimExpr:
        return te.exp(logits(*at) - peak(*at[:-1]))

    def weight(*at: PrimExpr) -> PrimExpr:
        whole, zero = total(*at[:-1]), tirx.const(0, "float32")
        quotient = power(*at) * (1 / whole)
        if guard == "hidden":
            return tirx.Select(tirx.EQ(whole, zero), zero, quotient)
        return tirx.Select(whole > zero, quotient, zero) if guard else quotient

    peak = over_keys(highest, logits)
    total = over_keys(te.sum, power)
    return te.compute(logits.shape, weight, "weights")


class OnlineSoftmax:
    """Has the highest logit so far, and this lane's part of the total of the weights.

    `scale` is a positive factor that the logits still lack, or None for finished ones.
    """

    def __init__(
        self, code: Code, exchanges: Sequence[Exchange], scale: float | None, boost: int
    ) -> None:
        self._code, self._exchanges, self._boost = code, exchanges, boost
        self._factor, self._is_finished = (scale or 1) / math.log(2), scale is None
        self._peak, self._total = code.register("float32"), code.register("float32")
        # A finite start, so that keys hidden by -inf get the weight 0 and not NaN.
        code.write(self._peak, code.constant("float32", float(np.finfo("float32").min)))
        code.write(self._total, code.constant("float32", 0))

    def step(self, logits: Sequence[Value]) -> tuple[list[Value], Value]:
        """Returns their weights, and the factor by which all earlier weights fade."""
        code, old = self._code, self._code.read(self._peak)
        larger = partial(code.value, "float32", larger_number)  # NaN spreads through the total.
        peak = self._joined(larger, reduce(larger, logits, old))
        weights = [self._power(logit, peak, self._boost) for logit in logits]
        fading = self._power(old, peak, 0)
        faded = code.apply_to_data("Mul", "float32", code.read(self._total), fading)
        code.write(self._total, reduce(self._add, weights, faded))
        code.write(self._peak, peak)
        return weights, fading

    def divider(self, guard: str | None, has_no_keys: Condition) -> Callable[[Value], Value]:
        """Returns a function that divides a weighted sum by the total, once all keys are seen."""
        code = self._code
        zero, one = (code.constant("float32", number) for number in (0, 1))
        total = self._joined(self._add, code.read(self._total))
        reciprocal = code.apply_to_data("Div", "float32", one, total)
        if guard == "hidden" or has_no_keys is not False:
            is_empty = code.apply_to_data("EQ", "bool", total, zero) if guard else has_no_keys
            reciprocal = code.select(as_value(code, is_empty, "bool"), zero, reciprocal)

        def divide(value: Value) -> Value:
            quotient = code.apply_to_data("Mul", "float32", value, reciprocal)
            if guard != "any":
                return quotient
            return code.select(code.apply_to_data("GT", "bool", total, zero), quotient, zero)

        return divide

    def _power(self, logit: Value, peak: Value, boost: int) -> Value:
        """Subtracts first, since a logit near the type's limit would not survive the factor."""
        code = self._code
        if self._is_finished:  # It may be a product, which must be rounded as the peak was.
            difference = code.apply_to_data("Sub", "float32", logit, peak)
        else:
            difference = code.value("float32", tirx.Sub, logit, peak)
        factor = code.constant("float32", self._factor)
        exponent = code.apply_to_data("Mul", "float32", difference, factor)
        if boost:
            exponent = self._add(exponent, code.constant("float32", boost))
        return code.value("float32", quick_exp2, exponent)

    def _add(self, left: Value, right: Value) -> Value:
        return self._code.apply_to_data("Add", "float32", left, right)

    def _joined(self, combine: Callable[[Value, Value], Value], value: Value) -> Value:
        for exchange in self._exchanges:
            value = combine(value, exchange(value))
        return value
