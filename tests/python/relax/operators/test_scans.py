"""Cumulative sums and products, at each depth of their tree."""

import numpy as np
import pytest
from tvm import relax

from support.relax_models import assert_close, module, on_gpu, random, symbol


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((12,), 0, "float32"), ((2, 65, 3), -2, "int64"), ((3, 1001), None, "float32")],
)
def test_cumulative_sum(shape, axis, dtype):
    x = random(*shape, dtype=dtype)
    run = on_gpu(module(lambda x: relax.op.cumsum(x, axis), shape, dtype=dtype))
    assert_close(run(x), np.cumsum(x, axis))


def test_exclusive_sum_of_any_length_into_another_type():
    mod = module(lambda x: relax.op.cumsum(x, 1, "int32", True), (2, symbol("n")), dtype="int8")
    run = on_gpu(mod)
    for length in (1, 32, 33, 1024, 2500):
        x = random(2, length, dtype="int8")
        assert_close(run(x), np.cumsum(x, 1, "int32") - x, 0)


def test_cumulative_product():
    x = random(2, 100, low=0.9)
    assert_close(on_gpu(module(lambda x: relax.op.cumprod(x, 1), x.shape))(x), np.cumprod(x, 1))
