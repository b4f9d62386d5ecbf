"""DenseNet (Huang et al., 2016), with seeded weights."""

import onnx

from .graph import Graph, Tensor

GROWTH = 32


def densenet121(size: int = 224) -> onnx.ModelProto:
    g = Graph(size)

    def activate(x: Tensor) -> Tensor:
        return g.relu(g.batch_norm(x))

    x = g.max_pool(g.conv_bn_relu(g.image, 64, 7, 2), 3, 2, padding=1)
    for stage, depth in enumerate((6, 12, 24, 16)):
        if stage > 0:
            x = g.average_pool(g.conv(activate(x), x.channels // 2, 1), 2, 2)
        for _ in range(depth):
            x = g.concat(x, g.conv(g.conv_bn_relu(activate(x), 4 * GROWTH, 1), GROWTH, 3))
    return g.model("densenet121", g.dense(g.global_pool(activate(x)), 1000), "logits")
