"""SqueezeNet (Iandola et al., 2016), with seeded weights."""

from collections.abc import Sequence

import onnx

from .graph import Graph, Tensor


def squeezenet_v1_0(size: int = 224) -> onnx.ModelProto:
    return _squeezenet("squeezenet_v1_0", size, (96, 7), [(16, 16, 32), (32, 48, 48, 64), (64,)])


def squeezenet_v1_1(size: int = 224) -> onnx.ModelProto:
    return _squeezenet("squeezenet_v1_1", size, (64, 3), [(16, 16), (32, 32), (48, 48, 64, 64)])


def _squeezenet(
    name: str, size: int, stem: tuple[int, int], stages: Sequence[Sequence[int]]
) -> onnx.ModelProto:
    g = Graph(size)

    def layer(x: Tensor, channels: int, kernel: int) -> Tensor:
        return g.relu(g.conv(x, channels, kernel, bias=True))

    x = g.relu(g.conv(g.image, *stem, stride=2, padding=0, bias=True))
    for widths in stages:
        x = g.max_pool(x, 3, 2)
        for width in widths:
            squeezed = layer(x, width, 1)
            x = g.concat(layer(squeezed, 4 * width, 1), layer(squeezed, 4 * width, 3))
    return g.model(name, g.global_pool(layer(x, 1000, 1)), "logits")
