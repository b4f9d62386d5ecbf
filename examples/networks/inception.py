"""Inception v3 (Szegedy et al., 2015), with seeded weights."""

import onnx

from .graph import Graph, Tensor

ROW, COLUMN = (1, 7), (7, 1)


def inception_v3(size: int = 299) -> onnx.ModelProto:
    g = Graph(size)
    x = g.conv_bn_relu(g.image, 32, 3, 2, padding=0)
    x = g.conv_bn_relu(g.conv_bn_relu(x, 32, 3, padding=0), 64, 3)
    x = g.conv_bn_relu(g.max_pool(x, 3, 2), 80, 1)
    x = g.max_pool(g.conv_bn_relu(x, 192, 3, padding=0), 3, 2)

    for pooled_channels in (32, 64, 64):
        x = g.concat(
            _chain(g, x, (64, 1)),
            _chain(g, x, (48, 1), (64, 5)),
            _chain(g, x, (64, 1), (96, 3), (96, 3)),
            _pooled(g, x, pooled_channels),
        )
    x = _halve(g, x, (x, 384), (_chain(g, x, (64, 1), (96, 3)), 96))

    for width in (128, 160, 160, 192):
        x = g.concat(
            _chain(g, x, (192, 1)),
            _chain(g, x, (width, 1), (width, ROW), (192, COLUMN)),
            _chain(g, x, (width, 1), (width, COLUMN), (width, ROW), (width, COLUMN), (192, ROW)),
            _pooled(g, x, 192),
        )
    factorised = _chain(g, x, (192, 1), (192, ROW), (192, COLUMN))
    x = _halve(g, x, (_chain(g, x, (192, 1)), 320), (factorised, 192))

    for _ in range(2):
        stems = _chain(g, x, (384, 1)), _chain(g, x, (448, 1), (384, 3))
        forks = [_chain(g, stem, (384, kernel)) for stem in stems for kernel in ((1, 3), (3, 1))]
        x = g.concat(_chain(g, x, (320, 1)), *forks, _pooled(g, x, 192))
    return g.model("inception_v3", g.dense(g.global_pool(x), 1000), "logits")


def _chain(g: Graph, x: Tensor, *layers: tuple[int, int | tuple[int, int]]) -> Tensor:
    for channels, kernel in layers:
        x = g.conv_bn_relu(x, channels, kernel)
    return x


def _pooled(g: Graph, x: Tensor, channels: int) -> Tensor:
    return g.conv_bn_relu(g.average_pool(x, 3, 1, padding=1), channels, 1)


def _halve(g: Graph, x: Tensor, *branches: tuple[Tensor, int]) -> Tensor:
    strided = [g.conv_bn_relu(branch, channels, 3, 2, padding=0) for branch, channels in branches]
    return g.concat(*strided, g.max_pool(x, 3, 2))
