"""Half-precision operators accumulate, count and compute coordinates in float32."""

import numpy as np
import pytest
from tvm import relay

import tvm_miopen_fix  # noqa: F401
from support.relay_models import PLAIN_TARGET, build, run, run_on_cpu

nn = relay.nn


def instance_norm(x):
    scale = relay.ones((2,), x.type_annotation.dtype)
    return nn.instance_norm(x, scale, scale)


def resample(x):
    grid = relay.transpose(relay.strided_slice(x, [0] * 4, [1, 2, 4, 4]), [0, 1, 3, 2])
    return relay.image.grid_sample(x, grid)


# The operator, its input's shape, and the factor on inputs between 0.5 and 1.
CASES = {
    "sum": (lambda x: relay.sum(x, 0), (20_000, 2), 1),
    "mean of 65,536": (lambda x: relay.mean(x, 1), (2, 65_536), 8),
    "global pool": (nn.global_avg_pool2d, (1, 2, 256, 256), 8),
    "uneven pool": (lambda x: nn.adaptive_avg_pool2d(x, (6, 6)), (1, 2, 16, 16), 20_000),
    "pool": (lambda x: nn.avg_pool2d(x, (30, 30), (30, 30)), (1, 2, 60, 60), 200),
    "instance norm": (instance_norm, (1, 2, 256, 256), 4000),
    "length": (lambda x: relay.sqrt(relay.sum(x * x, 1)), (2, 300), 1000),
    "log-softmax": (nn.log_softmax, (1, 140_000), 0.01),
    "cumulative sum": (lambda x: relay.cumsum(x, 1, x.type_annotation.dtype), (2, 3000), 1),
    "product": (lambda x: nn.dense(x, x), (2, 20_000), 1),
    "batched product": (lambda x: nn.batch_matmul(x, x), (1, 2, 20_000), 1),
    "einsum": (lambda x: relay.einsum([x, x], "ij,kj->ik"), (2, 9000), 1),
    "coordinates": (resample, (1, 2, 300, 300), 1),
}


def check(body, shape, factor, target):
    x = (factor * np.random.default_rng(0).uniform(0.5, 1, shape)).astype("float16")
    expected = run_on_cpu(body(relay.var("x", shape=shape)), x.astype("float32"))
    actual = run(build(body(relay.var("x", shape=shape, dtype="float16")), target), x)
    assert actual.dtype == np.float16
    np.testing.assert_allclose(actual, expected, rtol=4e-3, atol=4e-3)


@pytest.mark.parametrize("name", CASES)
def test_float16_is_as_good_as_its_rounding(name):
    check(*CASES[name], PLAIN_TARGET)


def test_tvms_own_convolution_accumulates_in_float32():
    check(lambda x: nn.conv2d(x, x), (1, 2048, 2, 2), 1, "rocm")


def test_tvms_own_softmax_accumulates_in_float32():
    check(
        lambda x: nn.softmax(x) * relay.const(4096, x.type_annotation.dtype), (2, 4096), 4, "rocm"
    )
