"""Turns `auto_pad` and `output_shape` into explicit pads.

TVM's importers ignore `output_shape`, put some padding on the wrong side, and pad a convolution's
input in a kernel of its own.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import ModelError
from ...tvm_compat.types import Size

SAME = ("SAME_UPPER", "SAME_LOWER")


class Window(NamedTuple):
    """One spatial axis of a convolution or a pool."""

    size: Any  # A number, a symbolic expression, or the name of an unknown size.
    extent: int  # The kernel's, with dilation.
    stride: int

    @property
    def padding_depends_on_size(self) -> bool:
        return self.stride > 1 and self.extent > 1


def windows_from(
    sizes: Sequence[Any], kernel: Sequence[int], attributes: Mapping[str, Any]
) -> list[Window]:
    dilations, strides = (attributes.get(n, [1] * len(kernel)) for n in ("dilations", "strides"))
    return [
        Window(size, (width - 1) * dilation + 1, stride)
        for size, width, dilation, stride in zip(sizes, kernel, dilations, strides, strict=True)
    ]


def explicit_padding(
    node_label: str, attributes: Mapping[str, Any], windows: list[Window], *, transposed: bool
) -> dict[str, object]:
    """The attributes to change so that only `pads` says how to pad. None removes one."""
    mode = attributes.get("auto_pad") or "NOTSET"
    if mode not in (*SAME, "VALID", "NOTSET"):
        raise ModelError(f"{node_label} has the invalid auto_pad {mode!r}. Export it again.")
    changes: dict[str, object] = {"auto_pad": None, "output_shape": None}
    if transposed and (mode in SAME or attributes.get("output_shape")):
        totals, output_padding = _transposed_totals(node_label, attributes, windows)
        return changes | {"pads": split_padding(totals, mode), "output_padding": output_padding}
    if mode in SAME:
        totals = [_same_total(node_label, window) for window in windows]
        return changes | {"pads": split_padding(totals, mode), "ceil_mode": None}
    return changes | ({"pads": None} if mode == "VALID" else {})


def split_padding(totals: Sequence[Size], mode: str) -> list[Size]:
    """The pads before each axis, then those after each."""
    smaller = [total // 2 for total in totals]
    larger = [total - total // 2 for total in totals]
    return smaller + larger if mode == "SAME_UPPER" else larger + smaller


def _same_total(node_label: str, window: Window) -> int:
    size, extent, stride = window
    remainder = _fixed(node_label, size) % stride if window.padding_depends_on_size else 0
    return max(0, extent - (remainder or stride))


def _transposed_totals(
    node_label: str, attributes: Mapping[str, Any], windows: list[Window]
) -> tuple[list[int], list[int]]:
    wanted = attributes.get("output_shape", [])[-len(windows) :]  # It may include N and C.
    output_padding = list(attributes.get("output_padding", [0] * len(windows)))
    totals = []
    for axis, (size, extent, stride) in enumerate(windows):
        total = extent + output_padding[axis] - stride
        if wanted:
            total += stride * _fixed(node_label, size) - wanted[axis]
        # An output larger than the kernel reaches grows at its end.
        output_padding[axis] += max(0, -total)
        totals.append(max(0, total))
    return totals, output_padding


def _fixed(node_label: str, size: object) -> int:
    if not isinstance(size, int):
        raise ModelError(
            f"The padding of {node_label} depends on a size that is not fixed. "
            "Give the model's input shapes with --shape NAME=SIZE,SIZE,..."
        )
    return size
