"""Where each output pixel of a Resize lies in the input, in float32 as in ONNX Runtime.

Nearest-neighbour resizing turns the last bit of a coordinate into another pixel, so the order of
the operations here matters.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tvm import te

from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation
from .scalars import fixed_sizes, is_fixed, only_element, quotient, real
from .tensor import Tensor

CROP = "tf_crop_and_resize"
TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"),
    *("asymmetric", "tf_half_pixel_for_nn", CROP),
)


class Axis(NamedTuple):
    """One axis that is resized. Inside a kernel, its tensors and sizes are the kernel's own."""

    number: int
    old: Size
    new: Size
    # A number, a tensor that holds one, or a pair of sizes whose ratio it is.
    scale: Any
    crop: Any = None  # Two tensors, which hold its start and its end as fractions.

    @property
    def scale_is_ratio_of_sizes(self) -> bool:
        if isinstance(self.scale, float):
            fixed = fixed_sizes([self.new, self.old])
            return self.scale.is_integer() or (fixed is not None and _ratio(*fixed) == self.scale)
        return isinstance(self.scale, tuple) and self.scale[0] is self.new

    def factor(self) -> float | PrimExpr:
        """The scale as a number or a float32 expression."""
        if isinstance(self.scale, float):
            return self.scale
        if isinstance(self.scale, list | tuple):
            return real(self.scale[0]) / real(self.scale[1])
        return only_element(self.scale)

    def source(self, transform: str, position: PrimExpr) -> PrimExpr:
        x, last_old = real(position), real(self.old - 1)
        if transform == "align_corners":
            return self._spread(x * last_old, real(0))
        if transform == CROP:
            start, end = (only_element(bound) for bound in self.crop)
            middle = (end - start) * 0.5 * last_old
            return start * last_old + self._spread(x * (end - start) * last_old, middle)
        if transform == "asymmetric":
            return quotient(x, self.factor())
        centre = quotient(x + 0.5, self.factor())
        if transform == "half_pixel_symmetric":
            fill = real(self.new) / (real(self.old) * self.factor())
            centre = real(self.old) * 0.5 * (1.0 - fill) + centre
        if transform == "pytorch_half_pixel":
            return te.if_then_else(real(self.new) > 1.0, centre - 0.5, 0.0)
        return centre if transform == "tf_half_pixel_for_nn" else centre - 0.5

    def _spread(self, distance: PrimExpr, if_alone: PrimExpr) -> PrimExpr:
        """`distance` divided by the number of gaps between the output's pixels."""
        if isinstance(self.new, int):
            return quotient(distance, self.new - 1) if self.new > 1 else if_alone
        return te.if_then_else(self.new > 1, distance / real(self.new - 1), if_alone)


def resized_axes(op: Operation, transform: str) -> list[Axis]:
    x = op.input(0)
    numbers = [op.checked_axis(axis, x.rank) for axis in op.attribute("axes", range(x.rank))]
    olds = [x.shape[number] for number in numbers]
    scales, sizes = _given(op, 2, len(olds)), _given(op, 3, len(olds))
    if sizes:
        news, factors = _to_sizes(op, olds, op.sizes(3))
    elif scales:
        news, factors = op.scaled_sizes(olds, 2), _entries(scales)
        if (fixed := scales.array) is not None:
            factors = fixed.astype("float32").tolist()
            if min(factors) <= 0:
                op.refuse(f"has the scales {factors}, which must be positive. Export it again.")
    else:
        op.refuse("has neither scales nor sizes. Export the model again.")
    axes = list(map(Axis, numbers, olds, news, factors))
    if transform == CROP:
        roi = _given(op, 1, 2 * len(axes)) or op.refuse("crops without a roi. Export it again.")
        bounds, fixed = _entries(roi), roi.array
        return [
            axis._replace(crop=bounds[k :: len(axes)])
            for k, axis in enumerate(axes)
            if fixed is None or fixed[k :: len(axes)].tolist() != [0, 1] or _changes(axis)
        ]
    return list(filter(_changes, axes))


def _changes(axis: Axis) -> bool:
    return not (isinstance(axis.scale, float) and axis.scale == 1)


def _given(op: Operation, position: int, length: int) -> Tensor | None:
    """Exporters fill the inputs that they do not use with empty tensors."""
    tensor = op.optional(position)
    if tensor is None or any(is_fixed(size, 0) for size in tensor.shape):
        return None
    return op.with_shape(tensor, [length])


def _entries(vector: Tensor) -> list[object]:
    return [vector.astype("float32").narrow(0, k, 1) for k in range(vector.shape[0])]


def _ratio(new: int, old: int) -> float:
    return float(np.float32(new) / np.float32(old))


def _to_sizes(
    op: Operation, olds: Sequence[Size], wanted: list[Size]
) -> tuple[list[Size], list[object]]:
    policy = op.choice(
        "keep_aspect_ratio_policy", "stretch", ("stretch", "not_larger", "not_smaller")
    )
    pairs = list(zip(wanted, olds, strict=True))
    if policy == "stretch":
        return wanted, [_scale_between(op, new, old) for new, old in pairs]
    # The smallest or largest of the ratios, as a fraction of whole numbers.
    choose = op.smaller if policy == "not_larger" else op.larger
    top, bottom = pairs[0]
    for new, old in pairs[1:]:
        top, bottom = choose(top * old, new * bottom), bottom * old
    news = [(2 * old * top + bottom) // (2 * bottom) for old in olds]
    return news, [_scale_between(op, top, bottom)] * len(olds)


def _scale_between(op: Operation, new: Size, old: Size) -> object:
    if isinstance(new, int) and isinstance(old, int):
        return _ratio(new, old) if old else 1.0
    return 1.0 if op.same_size(new, old) else (new, old)
