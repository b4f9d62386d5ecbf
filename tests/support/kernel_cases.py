"""Operators at sizes that take each path through our schedules, with NumPy's answers.

`python -m support.kernel_cases [PATTERN]` checks them all in one process.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from unittest import mock

import ml_dtypes
import numpy as np
import tvm
from numpy.lib.stride_tricks import sliding_window_view
from tvm import relax

import tvm_miopen_fix
from support.forms.reference import convolve
from support.relax_models import module, nn, random, symbol
from tvm_miopen_fix.offload.convolution import Axis
from tvm_miopen_fix.relax.kernels import scheduling
from tvm_miopen_fix.relax.kernels.thread_groups import Gpu

op = relax.op
REAL = Gpu(32, 256).saturating_threads
LAST, FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclass(frozen=True)
class Case:
    """A letter in a shape is a symbol; `sizes` has its values for each run."""

    body: Callable
    reference: Callable
    shapes: tuple
    dtype: str = "float32"
    sizes: tuple = ({},)
    mean: float = 0
    layout: str = "auto"
    # So few threads fill the GPU that small tensors get the schedules of large ones.
    saturating_threads: int = 256

    def module(self):
        names = {size for shape in self.shapes for size in shape if isinstance(size, str)}
        symbols = {name: symbol(name) for name in names}
        shapes = ([symbols.get(size, size) for size in shape] for shape in self.shapes)
        return module(self.body, *shapes, dtype=self.dtype)

    def compile(self, arch=None):
        describe = scheduling.describe
        with mock.patch.object(
            scheduling,
            "describe",
            lambda t: replace(describe(t), saturating_threads=self.saturating_threads),
        ):
            return tvm.compile(self.module(), tvm_miopen_fix.target(arch, layout=self.layout))

    def inputs(self, sizes):
        shapes = ([sizes.get(size, size) for size in shape] for shape in self.shapes)
        drawn = "float32" if "float" in self.dtype else self.dtype
        arrays = (random(*shape, dtype=drawn, seed=seed) for seed, shape in enumerate(shapes))
        return [np.asarray(array + self.mean).astype(self.dtype) for array in arrays]


def case(body, reference, *shapes, **options):
    return Case(body, reference, shapes, **options)


def half(original, dtype="float16"):
    return replace(original, dtype=dtype)


def runs(**values):
    return tuple(dict(zip(values, run, strict=True)) for run in zip(*values.values(), strict=True))


def pool(kind, shape, size, stride, padding, layout="NCHW", **options):
    def reference(x):
        x = x.transpose(FIRST) if layout == "NHWC" else x
        padded = np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * 2], constant_values=np.nan)
        windows = sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]
        y = (np.nanmax if kind == "max" else np.nanmean)(windows, (4, 5))
        return y.transpose(LAST) if layout == "NHWC" else y

    function = getattr(nn, f"{kind}_pool2d")
    return case(
        lambda x: function(x, size, stride, padding, layout=layout), reference, shape, **options
    )


def adaptive_pool(shape, size, **options):
    def reference(x):
        rows, columns = (
            [slice(i * length // size, -(-(i + 1) * length // size)) for i in range(size)]
            for length in x.shape[2:]
        )
        return np.array([[x[..., r, c].mean((2, 3)) for c in columns] for r in rows]).transpose(
            2, 3, 0, 1
        )

    return case(lambda x: nn.adaptive_avg_pool2d(x, size), reference, shape, **options)


def depthwise(
    shape, size, stride=1, pads=(1, 1, 1, 1), dilation=1, multiplier=1, last=False, **options
):
    """With a bias and a ReLU."""
    channels = shape[3 if last else 1]
    layout, bias = (
        ("NHWC", (channels * multiplier,)) if last else ("NCHW", (channels * multiplier, 1, 1))
    )
    axes = [Axis(stride, pads[i], pads[i + 2], dilation) for i in range(2)]

    def body(x, w, b):
        return nn.relu(nn.conv2d(x, w, stride, pads, dilation, channels, layout, "OIHW") + b)

    def reference(x, w, b):
        y = convolve(x.transpose(FIRST) if last else x, w, axes, channels)
        return np.maximum((y.transpose(LAST) if last else y) + b, 0)

    weight = (channels * multiplier, 1, size, size)
    return case(body, reference, shape, weight, bias, layout=layout.lower(), **options)


def reduction(name, shape, axis, **options):
    return case(
        lambda x: getattr(op, name)(x, axis), lambda x: getattr(np, name)(x, axis), shape, **options
    )


def softmax(shape, axis, log=False, **options):
    """Of scaled and masked scores."""

    def reference(x, mask):
        scores = np.exp(x + x + mask - (x + x + mask).max(axis, keepdims=True, initial=-np.inf))
        return (np.log if log else np.asarray)(scores / scores.sum(axis, keepdims=True))

    function = nn.log_softmax if log else nn.softmax
    return case(
        lambda x, mask: function(x + x + mask, axis), reference, shape, shape[-1:], **options
    )


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def layer_norm(shape, **options):
    return case(
        lambda x, gamma, beta: nn.layer_norm(x, gamma, beta, -1),
        lambda x, gamma, beta: standardised(x, -1) * gamma + beta,
        *(shape, shape[-1:], shape[-1:]),
        **options,
    )


def group_norm(shape, groups, last=False, **options):
    """With a ReLU. Without groups it is an instance norm."""
    axis, axes = (3, [1, 2]) if last else (1, [2, 3])

    def body(*operands):
        if groups is None:
            return nn.relu(nn.instance_norm(*operands, axis, axes))
        return nn.relu(nn.group_norm(*operands, groups, axis, axes))

    def reference(x, gamma, beta):
        x = x.transpose(FIRST) if last else x
        y = standardised(x.reshape(len(x), groups or len(gamma), -1), 2).reshape(x.shape)
        y = np.maximum(y.transpose(LAST) * gamma + beta, 0)
        return y if last else y.transpose(FIRST)

    return case(body, reference, shape, (shape[axis],), (shape[axis],), **options)


def spelt_out_norm(x, variance_axis=-1, root=op.sqrt):
    centred = relax.BlockBuilder.current().emit(x - op.mean(x, -1, keepdims=True))
    variance = op.mean(op.power(centred, relax.const(2.0)), variance_axis, keepdims=True)
    return centred / root(variance + relax.const(1e-5))


def norm_along_other_axis(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(0, keepdims=True) + 1e-5)


def transpose(shape, axes, **options):
    return case(lambda x: op.permute_dims(x, axes), lambda x: x.transpose(axes), shape, **options)


def concat(axis, *shapes, **options):
    return case(
        lambda *parts: op.concat([nn.relu(part) for part in parts], axis),
        lambda *parts: np.maximum(np.concatenate(parts, axis), 0),
        *shapes,
        **options,
    )


def bias_relu(shape, **options):
    bias = (shape[1], 1, 1)
    return case(
        lambda x, b: nn.relu(x + b), lambda x, b: np.maximum(x + b, 0), shape, bias, **options
    )


def shuffle_channels(x):
    n, _, h, w = x.struct_info.shape if hasattr(x, "struct_info") else x.ty.shape
    swapped = op.permute_dims(op.reshape(x, (n, 2, 3, h, w)), (0, 2, 1, 3, 4))
    return op.reshape(swapped, (n, 6, h, w))


IMAGES = runs(n=(2, 1, 0), h=(9, 16, 4), w=(12, 7, 4))
ROWS = runs(n=(3, 1, 2, 0), w=(70, 2051, 1, 5))

CASES = {
    "scalar": case(op.exp, np.exp, ()),
    "bias_relu": bias_relu((2, 8, 7, 7)),
    "bias_relu_with_a_tail": half(bias_relu((3, 5, 7, 9))),
    "bias_relu_bfloat16": half(bias_relu((2, 4, 8, 8)), "bfloat16"),
    "bias_relu_symbolic": bias_relu(("n", 3, "h", "w"), sizes=IMAGES),
    "comparison": case(op.less, np.less, (37, 20), (20,), dtype="int8"),
    "strided_slice": case(
        lambda x: op.strided_slice(x, [1, 2], [1, 30], [9, 0], [2, -1]),
        lambda x: x[:, 1:9:2, 30:0:-1],
        (8, 10, 32),
    ),
    "pad": case(
        lambda x: nn.pad(x, (0, 0, 1, 2, 3, 1)),
        lambda x: np.pad(x, [(0, 0), (1, 2), (3, 1)]),
        (4, 9, 16),
    ),
    "take": case(lambda x, i: op.take(x, i, 0), lambda x, i: x[i], (9, 24), (5, 6), dtype="int64"),
    "nearest": case(
        lambda x: relax.op.image.resize2d(
            x,
            (12, 16),
            method="nearest_neighbor",
            coordinate_transformation_mode="asymmetric",
            rounding_method="floor",
        ),
        lambda x: x.repeat(2, 2).repeat(2, 3),
        (2, 3, 6, 8),
    ),
    "concat": half(concat(1, (2, 8, 7, 7), (2, 16, 7, 7), (2, 8, 7, 7))),
    "concat_unaligned": concat(1, (60, 3), (60, 6), (60, 0), (60, 4)),
    "concat_with_nothing": concat(1, (2, "h", 16), (2, "w", 16), sizes=runs(h=(0, 9), w=(5, 3))),
    "to_channels_last": transpose((2, 24, 6, 10), LAST),
    "to_channels_first": half(transpose((2, 7, 7, 16), FIRST)),
    "colours_last": transpose((2, 3, 10, 12), LAST),
    "transpose_odd": transpose((77, 21), (1, 0), dtype="float64"),
    "transpose_symbolic": transpose(("n", 16, "h", "w"), LAST, sizes=IMAGES),
    "shuffle_channels": case(
        shuffle_channels, lambda x: x[:, [0, 3, 1, 4, 2, 5]], ("n", 6, "h", "w"), sizes=IMAGES
    ),
    "average_pool_odd": pool("avg", (2, 5, 11, 9), 3, 1, 1),
    "average_pool_2x2": half(pool("avg", (2, 4, 16, 32), 2, 2, 0)),
    "average_pool_large": pool("avg", (1, 2, 25, 24), 12, 12, 0),
    "max_pool": pool("max", (2, 4, 16, 24), 3, 2, 1),
    "max_pool_channels_last": half(pool("max", (2, 9, 10, 16), 3, 2, 1, "NHWC")),
    "max_pool_symbolic": pool("max", ("n", 3, "h", "w"), 3, 2, 1, sizes=IMAGES),
    "adaptive_pool": adaptive_pool((1, 2, 16, 16), 6),
    "adaptive_pool_symbolic": adaptive_pool(("n", 2, "h", "w"), 3, sizes=IMAGES),
    "depthwise": depthwise((2, 4, 12, 16), 3),
    "depthwise_half": half(depthwise((1, 4, 14, 32), 3, 2, (0, 0, 1, 1))),
    "depthwise_7x7": depthwise((2, 6, 7, 7), 7, pads=(3, 3, 3, 3)),
    "depthwise_dilated_multiplier": depthwise((2, 3, 11, 12), 3, dilation=2, multiplier=2),
    "depthwise_channels_last": half(depthwise((2, 7, 9, 16), 3, last=True)),
    "depthwise_channels_last_odd": depthwise((2, 9, 8, 5), 5, 2, multiplier=2, last=True),
    "depthwise_symbolic": depthwise(("n", 4, "h", "w"), 3, 2, sizes=IMAGES),
    "argmax_of_channels": reduction("argmax", (2, 21, 12, 12), 1),
    "argmax_with_ties": reduction("argmax", (2, 20000), 1, dtype="int32", saturating_threads=REAL),
    "global_pool": half(reduction("mean", (3, 11, 7, 7), (2, 3))),
    "global_pool_channels_last": reduction("mean", (2, 15, 15, 12), (1, 2)),
    "global_pool_symbolic": reduction("mean", ("n", 3, "h", "w"), (2, 3), sizes=IMAGES),
    "sum_of_everything": reduction(
        "sum", (123, 331), None, dtype="float64", saturating_threads=REAL
    ),
    "sum_of_columns": reduction("sum", (9001, 4), 0, dtype="int64", saturating_threads=REAL),
    "sum_of_nothing": reduction("sum", (3, "w"), 1, sizes=runs(w=(0, 300))),
    "minimum_of_bytes": reduction("min", (5, 300), 1, dtype="int8"),
    "variance": case(lambda x: op.variance(x, 1), lambda x: x.var(1), (5, 300), mean=100),
    "product_of_matrices": case(op.matmul, np.matmul, (3, 18, 13), (13, 20), dtype="float64"),
    "softmax": softmax((5, 197), -1),
    "softmax_half": half(softmax((3, 2048), -1)),
    "softmax_of_pairs": softmax((300, 2), -1),
    "softmax_of_channels": softmax((2, 5, 12, 12), 1),
    "softmax_of_many_channels": softmax((2, 130, 6), 1, log=True),
    "softmax_long": softmax((1, 30011), -1, log=True, saturating_threads=REAL),
    "softmax_symbolic": softmax(("n", "w"), -1, sizes=ROWS),
    "layer_norm": layer_norm((7, 768), mean=100),
    "layer_norm_bfloat16": half(layer_norm((5, 100)), "bfloat16"),
    "layer_norm_symbolic": layer_norm(("n", "w"), sizes=ROWS),
    "spelt_out_norm": case(spelt_out_norm, lambda x: standardised(x, -1), (5, 96)),
    "norm_with_a_power": case(
        lambda x: spelt_out_norm(x, root=lambda v: op.power(v, relax.const(0.5))),
        lambda x: standardised(x, -1),
        (5, 96),
    ),
    "almost_a_norm": case(lambda x: spelt_out_norm(x, 0), norm_along_other_axis, (24, 24)),
    "instance_norm_long": group_norm((1, 2, 150, 140), None, mean=100, saturating_threads=REAL),
    "instance_norm_channels_last": half(
        group_norm((1, 95, 95, 8), None, last=True, saturating_threads=REAL)
    ),
    "group_norm": half(group_norm((2, 12, 6, 6), 3)),
    "group_norm_channels_last": group_norm((2, 9, 9, 16), 4, last=True),
    "group_norm_symbolic": group_norm(
        ("n", 6, "h", "w"), 2, sizes=IMAGES[:2], saturating_threads=REAL
    ),
}


def check(case, executable):
    machine = relax.VirtualMachine(executable, tvm.rocm())
    for sizes in case.sizes:
        arrays = case.inputs(sizes)
        actual = machine["main"](*(tvm.runtime.tensor(a, tvm.rocm()) for a in arrays)).numpy()
        if "float" not in case.dtype:
            np.testing.assert_array_equal(actual, case.reference(*arrays))
            continue
        expected = np.asarray(case.reference(*(array.astype("float64") for array in arrays)))
        assert actual.shape == expected.shape
        # Half types round once or twice; the wider ones also show the order of summation.
        roundings = 2 if "16" in case.dtype else 16 * (1 + case.mean / 4)
        scale = float(ml_dtypes.finfo(case.dtype).eps) * np.abs(expected).max(initial=1e-3)
        np.testing.assert_allclose(
            actual.astype("float64"), expected, rtol=0, atol=roundings * scale
        )


if __name__ == "__main__":
    for name, chosen in CASES.items():
        if re.search(sys.argv[1] if sys.argv[1:] else "", name):
            print(name, flush=True)
            check(chosen, chosen.compile())
