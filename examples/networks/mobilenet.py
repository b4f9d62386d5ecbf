"""MobileNet (Howard et al., 2017) and MobileNetV2 (Sandler et al., 2018), with seeded weights."""

import onnx

from .graph import Graph, Tensor

# Channels, blocks and the first block's stride; for V2 also the expansion.
V1_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
V2_STAGES = [
    (16, 1, 1, 1),
    (24, 2, 2, 6),
    (32, 3, 2, 6),
    (64, 4, 2, 6),
    (96, 3, 1, 6),
    (160, 3, 2, 6),
    (320, 1, 1, 6),
]


def mobilenet(size: int = 224) -> onnx.ModelProto:
    g = Graph(size)
    x = g.conv_bn_relu(g.image, 32, 3, 2)
    for channels, blocks, first_stride in V1_STAGES:
        for stride in _strides(blocks, first_stride):
            x = g.conv_bn_relu(x, x.channels, 3, stride, groups=x.channels)
            x = g.conv_bn_relu(x, channels, 1)
    return g.model("mobilenet", g.dense(g.global_pool(x), 1000), "logits")


def mobilenet_v2(size: int = 224) -> onnx.ModelProto:
    g = Graph(size)

    def activate(x: Tensor) -> Tensor:
        return g.node("Clip", g.batch_norm(x), g.constant(0), g.constant(6))

    x = activate(g.conv(g.image, 32, 3, 2))
    for channels, blocks, first_stride, expansion in V2_STAGES:
        for stride in _strides(blocks, first_stride):
            y = x if expansion == 1 else activate(g.conv(x, x.channels * expansion, 1))
            y = activate(g.conv(y, y.channels, 3, stride, groups=y.channels))
            y = g.batch_norm(g.conv(y, channels, 1, gain=1))
            x = g.node("Add", x, y) if x.channels == channels else y
    x = activate(g.conv(x, 1280, 1))
    return g.model("mobilenet_v2", g.dense(g.global_pool(x), 1000), "logits")


def _strides(blocks: int, first: int) -> list[int]:
    return [first] + [1] * (blocks - 1)
