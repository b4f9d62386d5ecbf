"""What a form is made of. Shapes here are channels-first, whatever layout TVM is given."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from tvm_miopen_fix.offload.convolution import Axis

from . import reference

BATCH_NORM_EPSILON = 1e-3


@dataclass(frozen=True)
class Conv:
    """Each size is one number for all axes, or a tuple; `pads` lists all starts, then all ends."""

    channels: int
    kernel: int | tuple = 3
    stride: int | tuple = 1
    pads: int | tuple = 0
    dilation: int | tuple = 1
    groups: int = 1
    transposed: bool = False
    output_padding: int | tuple = 0
    weight_dtype: str | None = None  # By default the data's.
    out_dtype: str | None = None
    kernel_layout: str | None = None  # By default the one usual for the data's layout.

    def axes(self, rank):
        pads = per_axis(self.pads, 2 * rank)
        stride, dilation, extra = (
            per_axis(sizes, rank) for sizes in (self.stride, self.dilation, self.output_padding)
        )
        return tuple(map(Axis, stride, pads[:rank], pads[rank:], dilation, extra))

    def parameters(self, random, shape, dtype):
        first, second = (shape[1], self.channels) if self.transposed else (self.channels, shape[1])
        weight_shape = (first, second // self.groups, *per_axis(self.kernel, len(shape) - 2))
        return [draw(random, weight_shape, self.weight_dtype or dtype)]

    def reference(self, x, w):
        convolve = reference.convolve_transposed if self.transposed else reference.convolve
        return convolve(x, w, self.axes(x.ndim - 2), self.groups)


@dataclass(frozen=True)
class BiasRelu:
    def parameters(self, random, shape, dtype):
        return [draw(random, shape[1:2], dtype)]

    def reference(self, x, bias):
        return np.maximum(x + _per_channel(bias, x), 0)


@dataclass(frozen=True)
class BatchNorm:
    def parameters(self, random, shape, dtype):
        scale, shift, mean = draw(random, (3, shape[1]), dtype)
        return [scale, shift, mean, random.uniform(0.5, 2, shape[1]).astype(dtype)]

    def reference(self, x, *parameters):
        scale, shift, mean, variance = (_per_channel(values, x) for values in parameters)
        return (x - mean) / np.sqrt(variance + BATCH_NORM_EPSILON) * scale + shift


@dataclass(frozen=True)
class Softmax:
    axis: int
    log: bool = False

    def parameters(self, random, shape, dtype):
        return []

    def reference(self, x):
        result = reference.log_softmax(x, self.axis)
        return result if self.log else np.exp(result)


class Sample(NamedTuple):
    x: np.ndarray  # Laid out as TVM gets it, like `expected`.
    parameters: list  # For each layer, its constants.
    expected: np.ndarray  # Computed in float64.
    out_dtype: str


class Form:
    """An input and a chain of layers. `stays_because` is part of the reason for a fallback."""

    def __init__(
        self, shape, *layers, dtype="float32", channels_last=False, split="", stays_because=None
    ):
        self.shape = shape
        self.layers = layers
        self.dtype = dtype
        self.channels_last = channels_last
        self.split = split  # Such as the 4c of NCHW4c.
        self.stays_because = stays_because

    def __repr__(self):
        return f"Form({vars(self)})"

    @property
    def layout(self):
        spatial = "DHW"[2 - len(self.shape) :]
        return (f"N{spatial}C" if self.channels_last else f"NC{spatial}") + self.split

    def count(self, *kinds):
        return sum(isinstance(layer, kinds) for layer in self.layers)

    def sample(self):
        random = np.random.default_rng(0)
        x = draw(random, self.shape, self.dtype)
        y, dtype, parameters = x.astype("float64"), self.dtype, []
        for layer in self.layers:
            parameters.append(layer.parameters(random, y.shape, dtype))
            y = layer.reference(y, *(values.astype("float64") for values in parameters[-1]))
            dtype = getattr(layer, "out_dtype", None) or dtype
        if self.channels_last or self.split:
            x, y = (arranged(values, "NC", self.layout) for values in (x, y))
        return Sample(x, parameters, y, dtype)


def arranged(array, first_axes, layout):
    """`array`, whose other axes are spatial, in a layout such as NHWC or OIHW2i3o."""
    names = [*first_axes, *"DHW"[2 - array.ndim :]]
    for size, inner in re.findall(r"(\d+)([a-z])", layout):
        axis = names.index(inner.upper())
        array = array.reshape(*array.shape[:axis], -1, int(size), *array.shape[axis + 1 :])
        names.insert(axis + 1, inner)
    return array.transpose([names.index(name) for name in layout if name.isalpha()]).copy()


def draw(random, shape, dtype):
    if "int" in dtype:
        return random.integers(-128, 128, shape).astype(dtype)
    return random.standard_normal(shape).astype(dtype)


def per_axis(sizes, rank):
    return (sizes,) * rank if isinstance(sizes, int) else sizes


def _per_channel(values, x):
    return values.reshape(-1, *[1] * (x.ndim - 2))
