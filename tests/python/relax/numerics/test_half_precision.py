"""Half-precision operators accumulate, count and compute coordinates in float32."""

import ml_dtypes
import numpy as np
import pytest
import tvm
from tvm import relax, te, topi

from support.relax_models import assert_close, kernel_calls, module, nn, on_cpu, on_gpu, random

op = relax.op
PLAIN_TARGET = tvm.target.Target({"kind": "rocm"})


def front_end_kernel(compute, *tensors):
    return relax.BlockBuilder.current().emit_te(compute, *tensors)


def sum_and_squares(x):
    both = te.comm_reducer(
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        lambda *dtypes: tuple(tvm.tirx.const(0, dtype) for dtype in dtypes),
    )
    k = te.reduce_axis((0, x.shape[1]))
    sums, squares = te.compute(x.shape[:1], lambda i: both((x[i, k], x[i, k] * x[i, k]), axis=k))
    return squares / sums


def lookup(x):
    """Reads at a position that float16 cannot hold."""
    return te.compute((2, 8), lambda i, j: x[i, (x[i, j] * 3000).astype("int64")])


def instance_norm(x):
    scale = op.ones((2,), x.struct_info.dtype if hasattr(x, "struct_info") else x.ty.dtype)
    return nn.instance_norm(x, scale, scale, channel_axis=1, axes=[2, 3])


def spelled_out_norm(x):
    centred = x - op.mean(x, axis=[1], keepdims=True)
    return centred / op.sqrt(op.mean(centred * centred, axis=[1], keepdims=True))


def product(x):
    return op.matmul(x, op.permute_dims(x))


# The operator, its input's shape, and the factor on inputs between 0.5 and 1.
CASES = {
    "sum": (lambda x: op.sum(x, axis=[0]), (20_000, 2), 1),
    "mean of 65,536": (lambda x: op.mean(x, axis=[1]), (2, 65_536), 8),
    "deviation": (lambda x: op.std(x, axis=[1]), (2, 300), 4000),
    "global pool": (lambda x: nn.adaptive_avg_pool2d(x, 1), (1, 2, 256, 256), 8),
    "pool": (lambda x: nn.avg_pool2d(x, 30, strides=30), (1, 2, 60, 60), 200),
    "instance norm": (instance_norm, (1, 2, 256, 256), 1000),
    "spelled-out norm": (spelled_out_norm, (2, 300), 4000),
    "length": (lambda x: op.sqrt(op.sum(op.square(x), axis=[1])), (2, 300), 1000),
    "log-softmax": (nn.log_softmax, (1, 140_000), 1),
    "cumulative sum": (lambda x: op.cumsum(x, axis=1), (2, 5000), 1),
    "product": (product, (2, 20_000), 1),
    "convolution": (lambda x: nn.conv2d(x, x), (1, 2000, 3, 3), 1),
    "front end's sum": (lambda x: front_end_kernel(topi.sum, x, 0), (20_000, 2), 1),
    "front end's two sums": (lambda x: front_end_kernel(sum_and_squares, x), (2, 300), 1000),
    "front end's coordinates": (lambda x: front_end_kernel(lookup, x), (2, 3001), 1),
}


def check(name, dtype, tolerance):
    body, shape, factor = CASES[name]
    x = (factor * random(*shape, low=0.5)).astype(dtype)
    expected = on_cpu(module(body, shape))(x.astype("float32"))
    actual = on_gpu(module(body, shape, dtype=x.dtype.name), PLAIN_TARGET)(x)
    assert_close(actual, expected.astype(dtype), tolerance)


@pytest.mark.parametrize("name", CASES)
def test_float16_is_as_good_as_its_rounding(name):
    check(name, np.float16, 4e-3)


@pytest.mark.parametrize("name", ["sum", "pool", "cumulative sum", "product"])
def test_bfloat16_is_as_good_as_its_rounding(name):
    check(name, ml_dtypes.bfloat16, 2e-2)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: op.mean(x, axis=[2, 3]),
        lambda x: op.sum(x * x, axis=[1]),
        lambda x: nn.relu(nn.avg_pool2d(x, 2)),
        spelled_out_norm,
    ],
)
def test_casts_need_no_kernels_of_their_own(body):
    half, single = (
        kernel_calls(tvm.compile(module(body, (1, 4, 8, 8), dtype=dtype), PLAIN_TARGET))
        for dtype in ("float16", "float32")
    )
    assert half == single
