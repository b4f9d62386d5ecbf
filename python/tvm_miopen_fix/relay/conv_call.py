"""Reads one of Relay's six convolution operators into the form that both generations share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TypeVar, cast

from tvm import te

from ..offload.convolution import Axis, Convolution, whole_axes
from ..tvm_compat.types import Size, TvmObject
from .hooks import static_shape

_Tensor = TypeVar("_Tensor", bound=TvmObject)  # Of Relay, or of TE.
CONVOLUTIONS = [f"conv{rank}d{suffix}" for rank in (1, 2, 3) for suffix in ("", "_transpose")]


@dataclass(frozen=True)
class ConvCall:
    """A convolution, and the layouts that the model keeps its tensors in."""

    convolution: Convolution
    data_layout: str
    kernel_layout: str
    out_layout: str

    @classmethod
    def read(
        cls, operator: str, attrs: TvmObject, data: TvmObject, weight: TvmObject, out: TvmObject
    ) -> "ConvCall":
        """`data`, `weight` and `out` are tensors or tensor types."""
        rank = int(operator[len("conv")])
        transposed = operator.endswith("_transpose")
        padding = _repeated(attrs.padding, 2 * rank)
        axes = zip(
            _repeated(attrs.strides, rank),
            padding[:rank],
            padding[rank:],
            _repeated(attrs.dilation, rank),
            _repeated(attrs.output_padding if transposed else [0], rank),
            strict=True,
        )
        convolution = Convolution(
            axes=tuple(Axis(*axis) for axis in axes),
            data_dtype=data.dtype,
            weight_dtype=weight.dtype,
            out_dtype=out.dtype,
            groups=int(attrs.groups),
            transposed=transposed,
            channels_last=whole_axes(attrs.data_layout).endswith("C"),
        )
        layouts = (attrs.data_layout, attrs.kernel_layout, attrs.out_layout or attrs.data_layout)
        return cls(convolution, *map(str, layouts))

    @property
    def has_plain_layouts(self) -> bool:
        """False for blocked layouts such as NCHW4c."""
        return self == self.with_whole_axes()

    def with_whole_axes(self) -> "ConvCall":
        return replace(
            self,
            data_layout=whole_axes(self.data_layout),
            kernel_layout=whole_axes(self.kernel_layout),
            out_layout=whole_axes(self.out_layout),
        )

    def why_unsupported(self) -> str | None:
        """The reason to leave this call to TVM, or None when MIOpen takes it."""
        if self.data_layout != self.convolution.data_layout:
            return f"MIOpen has no {self.data_layout} layout"
        if self.out_layout != self.data_layout:
            return f"MIOpen has no convolution from {self.data_layout} to {self.out_layout}"
        if not self.has_plain_layouts:
            return f"MIOpen has no {self.kernel_layout} layout"
        return self.convolution.why_unsupported()

    def arrange_weights(
        self, ops: ModuleType, weight: _Tensor, weight_type: TvmObject, data_type: TvmObject
    ) -> _Tensor:
        """`weight` in the runtime's layout. `ops` is `relay` or `topi`, to suit `weight`."""
        layout = self.kernel_layout
        sizes = dict(zip(layout, static_shape(weight_type), strict=True))
        channels = static_shape(data_type)[self.data_layout.index("C")]
        # Relay also writes depthwise weights as [channels, multiplier, ...].
        depthwise = not self.convolution.transposed and 1 < self.convolution.groups == channels
        if depthwise and (multiplier := sizes["I"] or 1) > 1:
            spatial = self.convolution.spatial
            plain = "OI" + spatial
            shape = [self.convolution.groups * multiplier, 1, *(sizes[a] for a in spatial)]
            weight, layout = ops.reshape(transpose(ops, weight, layout, plain), shape), plain
        return transpose(ops, weight, layout, self.convolution.kernel_layout)

    def output_shape(
        self, data: te.Tensor, weight: te.Tensor, total_padding: list[int]
    ) -> list[Size]:
        """In `out_layout`, for weights from `arrange_weights` and each axis's padding in all."""
        x = dict(zip(self.data_layout, data.shape, strict=True))
        w = dict(zip(self.convolution.kernel_layout, weight.shape, strict=True))
        convolution = self.convolution
        y: dict[str, Size] = {
            "N": x["N"],
            "C": w["O"] * convolution.groups if convolution.transposed else w["O"],
        }
        for name, axis, padding in zip(
            convolution.spatial, convolution.axes, total_padding, strict=True
        ):
            y[name] = convolution.output_size(axis, x[name], w[name], padding)
        return [y[name] for name in self.out_layout]

    @property
    def total_padding(self) -> list[int]:
        return [axis.pad_before + axis.pad_after for axis in self.convolution.axes]


def _repeated(values: Sequence[Size], length: int) -> list[int]:
    """Relay lets one value stand for all axes, and one for each axis stand for both its sides."""
    return ([int(value) for value in values] * length)[:length]


def transpose(ops: ModuleType, tensor: _Tensor, source: str, wanted: str) -> _Tensor:
    """`tensor` in another layout. `ops` is `relay` or `topi`."""
    if source == wanted:
        return tensor
    return cast(_Tensor, ops.transpose(tensor, [source.index(name) for name in wanted]))
