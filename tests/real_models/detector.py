"""A narrow detector with YOLOv8's blocks, its decoding of boxes, and NonMaxSuppression."""

import torch
from torch import nn

BINS, CLASSES, STRIDES = 4, 3, (8, 16, 32)


def convolution(inputs, outputs, kernel=1, stride=1):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight)  # The default would let the image fade with depth.
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        half = outputs // 2
        self.first, self.last = convolution(inputs, outputs), convolution(3 * half, outputs)
        self.inner = convolution(half, half, 3)

    def forward(self, x):
        kept, changed = self.first(x).chunk(2, 1)
        return self.last(torch.cat([kept, changed, changed + self.inner(changed)], 1))


class PoolPyramid(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.pool, self.last = nn.MaxPool2d(5, 1, 2), convolution(3 * width, width)

    def forward(self, x):
        once = self.pool(x)
        return self.last(torch.cat([x, once, self.pool(once)], 1))


class TracedSuppression(torch.autograd.Function):
    @staticmethod
    def forward(context, boxes, scores, *limits):
        return torch.zeros(5, 3, dtype=torch.int64)

    @staticmethod
    def symbolic(graph, *inputs):
        return graph.op("NonMaxSuppression", *inputs)


def suppress(boxes, scores):
    """Writes ONNX's operator, as torchvision's `nms` does with each exporter."""
    inputs = (boxes, scores, torch.tensor([20]), torch.tensor([0.45]), torch.tensor([0.55]))
    if torch.jit.is_tracing():
        return TracedSuppression.apply(*inputs)
    count = (scores > 0).nonzero().shape[0]  # Stands for a size that depends on data.
    return torch.onnx.ops.symbolic(
        "NonMaxSuppression", inputs, dtype=torch.int64, shape=(count, 3), version=18
    )


class Detector(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.stem = nn.Sequential(convolution(3, width, 3, 2), convolution(width, width, 3, 2))
        self.down = nn.ModuleList(
            nn.Sequential(convolution(width, width, 3, 2), SplitBlock(width, width))
            for _ in STRIDES
        )
        self.pyramid, self.enlarge = PoolPyramid(width), nn.Upsample(scale_factor=2)
        self.up = nn.ModuleList(SplitBlock(2 * width, width) for _ in STRIDES[1:])
        self.heads = nn.ModuleList(nn.Conv2d(width, 4 * BINS + CLASSES, 1) for _ in STRIDES)

    def forward(self, images):
        x, levels = self.stem(images), []
        for stage in self.down:
            levels.append(x := stage(x))
        levels[2] = self.pyramid(levels[2])
        for index in (1, 0):
            joined = torch.cat([self.enlarge(levels[index + 1]), levels[index]], 1)
            levels[index] = self.up[index](joined)
        boxes, scores = self.decode([head(x) for head, x in zip(self.heads, levels, strict=True)])
        image, label, box = suppress(boxes, scores).unbind(1)
        return boxes[image, box], scores[image, label, box], label

    def decode(self, levels):
        batch, centres, strides = levels[0].shape[0], [], []
        for level, stride in zip(levels, STRIDES, strict=True):
            height, width = level.shape[2:]
            rows, columns = (torch.arange(n, dtype=torch.float32) + 0.5 for n in (height, width))
            y, x = torch.meshgrid(rows, columns, indexing="ij")
            centres.append(torch.stack((x, y), -1).view(-1, 2))
            strides.append(torch.full((height * width, 1), float(stride)))
        joined = torch.cat([level.view(batch, 4 * BINS + CLASSES, -1) for level in levels], 2)
        bins, classes = joined.split((4 * BINS, CLASSES), 1)
        weights = bins.view(batch, 4, BINS, -1).permute(0, 3, 1, 2).softmax(3)
        before, after = (weights @ torch.arange(BINS, dtype=torch.float32)).chunk(2, 2)
        centres = torch.cat(centres)
        boxes = torch.cat((centres - before, centres + after), 2) * torch.cat(strides)
        return boxes, classes.sigmoid()
