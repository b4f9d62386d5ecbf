"""VGG (Simonyan and Zisserman, 2014), with seeded weights."""

from collections.abc import Sequence

import onnx

from .graph import Graph


def vgg16(size: int = 224) -> onnx.ModelProto:
    return _vgg("vgg16", size, (2, 2, 3, 3, 3))


def vgg19(size: int = 224) -> onnx.ModelProto:
    return _vgg("vgg19", size, (2, 2, 4, 4, 4))


def _vgg(name: str, size: int, depths: Sequence[int]) -> onnx.ModelProto:
    g = Graph(size)
    x = g.image
    for channels, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        for _ in range(depth):
            x = g.relu(g.conv(x, channels, 3, bias=True))
        x = g.max_pool(x, 2, 2)
    x = g.reshape(x, 1, x.channels * (size // 32) ** 2)
    for _ in range(2):
        x = g.relu(g.dense(x, 4096))
    return g.model(name, g.dense(x, 1000), "logits")
