"""A few layers over `onnx.helper`, so that a network reads like its paper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSET = 13
IR_VERSION = 8
RELU_GAIN = math.sqrt(2)  # Makes up for the half of the signal that a ReLU drops.


@dataclass(frozen=True)
class Tensor:
    name: str
    channels: int


class Graph:
    """A network under construction, whose one input is the RGB image `x`.

    Parameters are looked up by name in `pretrained`. Without that they are drawn from a fixed seed,
    scaled so that activations keep their size from layer to layer.
    """

    def __init__(self, size: int, pretrained: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.image = Tensor("x", 3)
        self._size = size
        self._pretrained = pretrained
        self._random = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []

    def model(self, name: str, output: Tensor, output_name: str) -> onnx.ModelProto:
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [output.name], [output_name])],
            name,
            [_float_value(self.image.name, [1, 3, self._size, self._size])],
            [_float_value(output_name, None)],
            self._initializers,
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)

    def node(self, operator: str, *inputs: Tensor | str, **attributes: Any) -> Tensor:
        """Any ONNX operator that keeps the channels of its first input."""
        first = inputs[0]
        assert isinstance(first, Tensor)
        output = f"{operator}_{len(self._nodes)}"
        names = [value.name if isinstance(value, Tensor) else value for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return Tensor(output, first.channels)

    def constant(self, values: Any, dtype: type = np.float32, name: str = "") -> str:
        name = name or f"constant_{len(self._initializers)}"
        self._initializers.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def conv(
        self,
        x: Tensor,
        channels: int,
        kernel: int | tuple[int, int],
        stride: int = 1,
        *,
        padding: int | None = None,
        groups: int = 1,
        bias: bool = False,
        gain: float = RELU_GAIN,
        name: str = "",
    ) -> Tensor:
        """Pads by half the kernel unless `padding` is given."""
        window = (kernel, kernel) if isinstance(kernel, int) else kernel
        pads = [extent // 2 if padding is None else padding for extent in window]
        shape = (channels, x.channels // groups, *window)
        parameters = [self._parameter(name, "weight", shape, gain / math.prod(shape[1:]) ** 0.5)]
        if bias:
            parameters.append(self._parameter(name, "bias", [channels]))
        y = self.node(
            "Conv",
            x,
            *parameters,
            kernel_shape=window,
            strides=[stride] * 2,
            pads=pads * 2,
            group=groups,
        )
        return Tensor(y.name, channels)

    def up_conv(self, x: Tensor, channels: int) -> Tensor:
        """The 2x2 transposed convolution that doubles an image's size."""
        weight = self._parameter("", "weight", (x.channels, channels, 2, 2), x.channels**-0.5)
        bias = self._parameter("", "bias", [channels])
        y = self.node("ConvTranspose", x, weight, bias, kernel_shape=[2, 2], strides=[2, 2])
        return Tensor(y.name, channels)

    def batch_norm(self, x: Tensor, name: str = "") -> Tensor:
        means = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
        parameters = [
            self._parameter(name, role, [x.channels], mean=mean) for role, mean in means.items()
        ]
        return self.node("BatchNormalization", x, *parameters, epsilon=1e-5)

    def conv_bn_relu(self, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
        return self.relu(self.batch_norm(self.conv(x, *arguments, **options)))

    def relu(self, x: Tensor) -> Tensor:
        return self.node("Relu", x)

    def max_pool(self, x: Tensor, kernel: int, stride: int, padding: int = 0) -> Tensor:
        return self.node("MaxPool", x, **_window(kernel, stride, padding))

    def average_pool(self, x: Tensor, kernel: int, stride: int, padding: int = 0) -> Tensor:
        return self.node("AveragePool", x, count_include_pad=1, **_window(kernel, stride, padding))

    def global_pool(self, x: Tensor) -> Tensor:
        """One value for each channel, as a row."""
        return self.node("Flatten", self.node("GlobalAveragePool", x))

    def concat(self, *parts: Tensor) -> Tensor:
        return Tensor(self.node("Concat", *parts, axis=1).name, sum(x.channels for x in parts))

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return Tensor(self.node("Reshape", x, self.constant(shape, np.int64)).name, shape[1])

    def dense(self, x: Tensor, channels: int, name: str = "") -> Tensor:
        weight = self._parameter(name, "weight", (channels, x.channels), x.channels**-0.5)
        bias = self._parameter(name, "bias", [channels])
        return Tensor(self.node("Gemm", x, weight, bias, transB=1).name, channels)

    def _parameter(
        self, layer: str, role: str, shape: Sequence[int], spread: float = 0.05, mean: float = 0.0
    ) -> str:
        name = f"{layer or f'layer_{len(self._nodes)}'}.{role}"
        if self._pretrained is not None:
            return self.constant(self._pretrained[name], name=name)
        values = self._random.standard_normal(tuple(shape), np.float32)
        return self.constant(values * spread + mean, name=name)


def _window(kernel: int, stride: int, padding: int) -> dict[str, list[int]]:
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4}


def _float_value(name: str, shape: Sequence[int] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
