"""The architecture of YOLOv5s 6.0 (Ultralytics), with its detection head and seeded weights."""

import numpy as np
import onnx

from .graph import Graph, Tensor

CLASSES = 80
VALUES_PER_BOX = 5 + CLASSES  # Centre, size and objectness come first.
ANCHORS_BY_STRIDE = {
    8: [(10, 13), (16, 30), (33, 23)],
    16: [(30, 61), (62, 45), (59, 119)],
    32: [(116, 90), (156, 198), (373, 326)],
}
SILU_GAIN = 1.3  # Less, and the image fades out on its way; more, and the head saturates.


def yolov5s(size: int = 640) -> onnx.ModelProto:
    """Gives `detections`: a row for each anchor box, before non-maximum suppression."""
    if size <= 0 or size % 32:
        raise ValueError(f"YOLOv5's image size must be a positive multiple of 32, not {size}")
    g = Graph(size)

    x = _conv(g, g.image, 32, 6, 2, padding=2)
    x = _c3(g, _conv(g, x, 64, 3, 2), 64, depth=1, residual=True)
    p3 = _c3(g, _conv(g, x, 128, 3, 2), 128, depth=2, residual=True)
    p4 = _c3(g, _conv(g, p3, 256, 3, 2), 256, depth=3, residual=True)
    p5 = _c3(g, _conv(g, p4, 512, 3, 2), 512, depth=1, residual=True)

    top5 = _conv(g, _pyramid_pool(g, p5), 256, 1)
    top4 = _conv(g, _c3(g, g.concat(_upsample(g, top5), p4), 256), 128, 1)
    small = _c3(g, g.concat(_upsample(g, top4), p3), 128)
    medium = _c3(g, g.concat(_conv(g, small, 128, 3, 2), top4), 256)
    large = _c3(g, g.concat(_conv(g, medium, 256, 3, 2), top5), 512)

    boxes = [
        _detect(g, features, size // stride, stride)
        for features, stride in zip((small, medium, large), ANCHORS_BY_STRIDE, strict=True)
    ]
    return g.model("yolov5s", g.concat(*boxes), "detections")


def _conv(
    g: Graph, x: Tensor, channels: int, kernel: int, stride: int = 1, padding: int | None = None
) -> Tensor:
    x = g.batch_norm(g.conv(x, channels, kernel, stride, padding=padding, gain=SILU_GAIN))
    return g.node("Mul", x, g.node("Sigmoid", x))


def _c3(g: Graph, x: Tensor, channels: int, depth: int = 1, residual: bool = False) -> Tensor:
    half = channels // 2
    y = _conv(g, x, half, 1)
    for _ in range(depth):
        branch = _conv(g, _conv(g, y, half, 1), half, 3)
        y = g.node("Add", y, branch) if residual else branch
    return _conv(g, g.concat(y, _conv(g, x, half, 1)), channels, 1)


def _pyramid_pool(g: Graph, x: Tensor) -> Tensor:
    levels = [_conv(g, x, x.channels // 2, 1)]
    for _ in range(3):
        levels.append(g.max_pool(levels[-1], 5, 1, padding=2))
    return _conv(g, g.concat(*levels), x.channels, 1)


def _upsample(g: Graph, x: Tensor) -> Tensor:
    return g.node(
        "Resize",
        x,
        "",
        g.constant([1, 1, 2, 2]),
        mode="nearest",
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )


def _detect(g: Graph, features: Tensor, cells: int, stride: int) -> Tensor:
    """Decodes one scale's predictions into boxes in pixels."""
    anchors = np.reshape(ANCHORS_BY_STRIDE[stride], (1, -1, 1, 1, 2))
    count = anchors.shape[1]
    x = g.conv(features, count * VALUES_PER_BOX, 1, bias=True, gain=1)
    x = g.reshape(x, 1, count, VALUES_PER_BOX, cells, cells)
    x = g.node("Sigmoid", g.node("Transpose", x, perm=[0, 1, 3, 4, 2]))

    def columns(start: int, stop: int) -> Tensor:
        start_stop_axis = [g.constant([value], np.int64) for value in (start, stop, 4)]
        return g.node("Slice", x, *start_stop_axis)

    grid = np.stack(np.meshgrid(range(cells), range(cells)), axis=-1)[None, None] - 0.5
    centre = g.node("Add", g.node("Mul", columns(0, 2), g.constant(2)), g.constant(grid))
    centre = g.node("Mul", centre, g.constant(stride))
    scale = g.node("Mul", columns(2, 4), g.constant(2))
    extent = g.node("Mul", g.node("Pow", scale, g.constant(2)), g.constant(anchors))
    boxes = g.node("Concat", centre, extent, columns(4, VALUES_PER_BOX), axis=4)
    return g.reshape(boxes, 1, count * cells * cells, VALUES_PER_BOX)
