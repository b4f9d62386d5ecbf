"""U-Net (Ronneberger et al., 2015) at half its width, padded, with seeded weights."""

import onnx

from .graph import Graph, Tensor

WIDTHS = (32, 64, 128, 256)
CLASSES = 2


def unet(size: int = 256) -> onnx.ModelProto:
    """Gives `segmentation`: a score for each class and pixel."""
    g = Graph(size)

    def block(x: Tensor, channels: int) -> Tensor:
        return g.conv_bn_relu(g.conv_bn_relu(x, channels, 3), channels, 3)

    x, skips = g.image, []
    for channels in WIDTHS:
        skips.append(block(x, channels))
        x = g.max_pool(skips[-1], 2, 2)
    x = block(x, 2 * x.channels)
    for skip in reversed(skips):
        x = block(g.concat(skip, g.up_conv(x, skip.channels)), skip.channels)
    return g.model("unet", g.conv(x, CLASSES, 1, bias=True, gain=1), "segmentation")
