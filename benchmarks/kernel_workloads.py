"""What `kernels.py` times. The first size of each operator is a large one from a real network.

Neither TVM nor PyTorch is imported here, because a machine may have only one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

LAST, FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclass(frozen=True)
class Operator:
    """`relax` gets `tvm.relax.op` and the inputs; `torch` gets `torch.nn.functional` and them."""

    relax: Callable
    torch: Callable
    sizes: list[tuple[int, ...]]
    other_inputs: Callable = lambda shape: []  # Their shapes, from that of the first.
    layout: str = "nchw"


def nearest(op, x):
    size = [2 * int(length) for length in list(x.ty.shape)[2:]]
    options = {"coordinate_transformation_mode": "asymmetric", "rounding_method": "floor"}
    return op.image.resize2d(x, size, method="nearest_neighbor", **options)


def bilinear(op, x):
    return op.image.resize2d(x, [2 * int(length) for length in list(x.ty.shape)[2:]])


def depthwise(size, stride, sizes):
    """With a bias and a ReLU."""

    def relax(op, x, w, b):
        y = op.nn.conv2d(x, w, stride, size // 2, groups=int(w.ty.shape[0]))
        return op.nn.relu(y + b)

    def torch(f, x, w, b):
        return f.conv2d(x, w, b.flatten(), stride, size // 2, groups=len(w)).relu_()

    return Operator(relax, torch, sizes, lambda s: [(s[1], 1, size, size), (s[1], 1, 1)])


def depthwise_channels_last(stride, sizes):
    def relax(op, x, w, b):
        y = op.nn.conv2d(x, w, stride, 1, 1, int(b.ty.shape[0]), "NHWC", "IHWO")
        return op.nn.relu(y + b)

    def torch(f, x, w, b):
        # The first call puts the weights in PyTorch's order, outside the timing.
        w.arranged = w.arranged if hasattr(w, "arranged") else w.permute(3, 1, 2, 0).contiguous()
        y = f.conv2d(x.permute(FIRST), w.arranged.permute(FIRST), b, stride, 1, groups=len(b))
        return y.relu_().permute(LAST)

    return Operator(relax, torch, sizes, lambda s: [(1, 3, 3, s[3]), s[3:]], "nhwc")


# Each line of the summary covers these, at their first size.
HEADLINE = (
    *("avgpool3x3", "avgpool2x2", "maxpool3x3", "global_pool", "argmax", "bias_relu", "silu"),
    *("nearest", "transpose", "layer_norm", "instance_norm"),
)

OPERATORS = {
    "avgpool3x3": Operator(
        lambda op, x: op.nn.avg_pool2d(x, 3, 1, 1),
        lambda f, x: f.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
        [(8, 288, 35, 35), (8, 192, 32, 32), (1, 768, 17, 17)],
    ),
    "avgpool2x2": Operator(
        lambda op, x: op.nn.avg_pool2d(x, 2, 2),
        lambda f, x: f.avg_pool2d(x, 2),
        [(8, 128, 56, 56), (8, 256, 29, 29)],
    ),
    "maxpool3x3": Operator(
        lambda op, x: op.nn.max_pool2d(x, 3, 2, 1),
        lambda f, x: f.max_pool2d(x, 3, 2, 1),
        [(8, 64, 112, 112), (8, 64, 147, 147), (1, 64, 112, 112)],
    ),
    "maxpool3x3_nhwc": Operator(
        lambda op, x: op.nn.max_pool2d(x, 3, 2, 1, layout="NHWC"),
        lambda f, x: f.max_pool2d(x.permute(FIRST), 3, 2, 1).permute(LAST),
        [(8, 112, 112, 64)],
    ),
    "global_pool": Operator(
        lambda op, x: op.mean(x, [2, 3]),
        lambda f, x: x.mean((2, 3)),
        [(32, 2048, 7, 7), (8, 96, 56, 56), (1, 32, 321, 321)],
    ),
    "global_pool_nhwc": Operator(
        lambda op, x: op.mean(x, [1, 2]),
        lambda f, x: x.mean((1, 2)),
        [(32, 7, 7, 2048), (8, 56, 56, 96)],
    ),
    "argmax": Operator(
        lambda op, x: op.argmax(x, 1),
        lambda f, x: x.argmax(1),
        [(4, 21, 512, 512), (1, 19, 513, 513), (64, 1000)],
    ),
    "bias_relu": Operator(
        lambda op, x, b: op.nn.relu(x + b),
        lambda f, x, b: (x + b).relu_(),
        [(16, 256, 56, 56), (32, 2048, 7, 7), (3, 37, 111, 111), (1, 256, 14, 14)],
        lambda shape: [(shape[1], 1, 1)],
    ),
    "silu": Operator(
        lambda op, x: op.sigmoid(x) * x,
        lambda f, x: f.silu(x),
        [(8, 64, 160, 160), (3, 37, 111, 111)],
    ),
    "nearest": Operator(
        nearest, lambda f, x: f.interpolate(x, scale_factor=2), [(8, 128, 40, 40), (8, 256, 13, 13)]
    ),
    "bilinear": Operator(
        bilinear,
        lambda f, x: f.interpolate(x, scale_factor=2, mode="bilinear"),
        [(8, 128, 40, 40)],
    ),
    "concat": Operator(
        lambda op, x, y: op.concat([x, y], 1),
        lambda f, x, y: f.torch.cat([x, y], 1),
        [(8, 128, 40, 40), (8, 256, 13, 13)],
        lambda shape: [shape],
    ),
    "transpose": Operator(
        lambda op, x: op.permute_dims(x, LAST),
        lambda f, x: x.permute(LAST).contiguous(),
        [(16, 96, 56, 56), (16, 3, 224, 224), (32, 2048, 7, 7), (8, 37, 55, 55)],
    ),
    "transpose_back": Operator(
        lambda op, x: op.permute_dims(x, FIRST),
        lambda f, x: x.permute(FIRST).contiguous(),
        [(16, 56, 56, 96), (16, 224, 224, 3), (32, 7, 7, 2048)],
    ),
    "layer_norm": Operator(
        lambda op, x, g, b: op.nn.layer_norm(x, g, b, -1),
        lambda f, x, g, b: f.layer_norm(x, g.shape, g, b),
        [(32, 197, 768), (8, 3136, 96), (4, 77, 1001)],
        lambda shape: [shape[-1:]] * 2,
    ),
    "instance_norm": Operator(
        lambda op, x, g, b: op.nn.instance_norm(x, g, b, 1, [2, 3]),
        lambda f, x, g, b: f.instance_norm(x, weight=g, bias=b),
        [(1, 32, 512, 512), (4, 128, 64, 64), (2, 64, 135, 135)],
        lambda shape: [shape[1:2]] * 2,
    ),
    "group_norm": Operator(
        lambda op, x, g, b: op.nn.group_norm(x, g, b, 32, 1, [2, 3]),
        lambda f, x, g, b: f.group_norm(x, 32, g, b),
        [(2, 320, 64, 64)],
        lambda shape: [shape[1:2]] * 2,
    ),
    "group_norm_nhwc": Operator(
        lambda op, x, g, b: op.nn.group_norm(x, g, b, 32, 3, [1, 2]),
        lambda f, x, g, b: f.group_norm(x.permute(FIRST), 32, g, b).permute(LAST),
        [(2, 64, 64, 320)],
        lambda shape: [shape[3:]] * 2,
    ),
    "softmax": Operator(
        lambda op, x: op.nn.softmax(x),
        lambda f, x: x.softmax(-1),
        [(8, 12, 256, 256), (8, 12, 197, 197), (64, 1000), (4, 50257)],
    ),
    "softmax_channels": Operator(
        lambda op, x: op.nn.softmax(x, 1), lambda f, x: x.softmax(1), [(4, 21, 256, 256)]
    ),
    "masked_softmax": Operator(
        lambda op, x, scale, mask: op.nn.softmax(x * scale + mask),
        lambda f, x, scale, mask: (x * scale + mask).softmax(-1),
        [(8, 12, 256, 256)],
        lambda shape: [(1,), (shape[0], 1, 1, shape[3])],
    ),
    "depthwise3x3": depthwise(
        3,
        1,
        [(8, 144, 56, 56), (8, 384, 14, 14), (8, 960, 7, 7), (8, 96, 75, 75), (1, 32, 112, 112)],
    ),
    "depthwise3x3_stride2": depthwise(3, 2, [(8, 96, 112, 112), (8, 144, 75, 75)]),
    "depthwise3x3_nhwc": depthwise_channels_last(1, [(8, 56, 56, 144), (8, 7, 7, 960)]),
    "depthwise3x3_nhwc_stride2": depthwise_channels_last(2, [(8, 112, 112, 96)]),
    "depthwise7x7": depthwise(7, 1, [(8, 96, 56, 56)]),
}
