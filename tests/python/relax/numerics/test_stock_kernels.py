"""The operators of a user's own module keep NaN, and hold for large arguments."""

import numpy as np
import pytest
from tvm import relax

from support.relax_models import module, nn, on_gpu
from tvm_miopen_fix import partition_for_miopen

op = relax.op
SPECIAL = [np.nan, np.inf, -np.inf, 3, -2, 0]
LARGE = [60000, -60000, 12, -12, 0.5, 100]
UNSORTED = [3, np.nan, 1, np.inf, np.nan, -1, 2]


def c(value, x):
    return relax.const(np.array(value, str(x.ty.dtype)))


def scatter_max(x):
    return op.scatter_elements(c([1] * 6, x), relax.const(np.arange(6)), x, reduction="max")


# Each is a function for Relax, the same for NumPy, and the input.
CASES = {
    "sign": (op.sign, np.sign, SPECIAL),
    "mod": (lambda x: op.mod(x, c([0.375] * 6, x)), lambda x: np.fmod(x, 0.375), LARGE),
    "floor_mod": (lambda x: op.floor_mod(x, c(-7, x)), lambda x: np.mod(x, -7), LARGE),
    "softplus": (nn.softplus, lambda x: np.logaddexp(x, 0), [*SPECIAL, *LARGE, -30]),
    "log_add_exp": (lambda x: op.log_add_exp(x, x), lambda x: x + np.log(2), SPECIAL + LARGE),
    "scatter_max": (scatter_max, lambda x: np.maximum(x, 1), SPECIAL),
    "scatter_onto_nan": (
        lambda x: op.scatter_elements(x, relax.const(np.arange(6)), c([1] * 6, x), 0, "min"),
        lambda x: np.minimum(x, 1),
        SPECIAL,
    ),
    "sort": (op.sort, np.sort, UNSORTED),
    "long_sort": (op.sort, np.sort, UNSORTED * 50),
    "argsort": (op.argsort, lambda x: np.argsort(x, kind="stable"), UNSORTED),
    "topk": (lambda x: op.topk(x, 4, ret_type="values"), lambda x: np.sort(x)[:-5:-1], UNSORTED),
}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", CASES)
@np.errstate(all="ignore")
def test_result_is_numpys(name, dtype):
    body, in_numpy, values = CASES[name]
    x = np.array(values, dtype)
    actual = on_gpu(module(body, x.shape, dtype=dtype))(x)
    expected = in_numpy(x.astype("float64")).astype(actual.dtype)
    np.testing.assert_allclose(actual, expected, 4 * np.finfo(dtype).eps)


def test_a_remainder_whose_quotient_float32_cannot_hold():
    x = np.float32([1e10, -3e20])
    actual = on_gpu(module(lambda x: op.floor_mod(x, c(7, x)), x.shape))(x)
    np.testing.assert_array_equal(actual, np.mod(x, 7))


def test_a_remainder_with_a_constant_zero():
    x = np.float32([3, np.nan])
    assert np.isnan(on_gpu(module(lambda x: op.floor_mod(x, c(0, x)), x.shape))(x)).all()


def test_miopens_log_softmax_keeps_nan():
    x = np.float32([[np.nan, 1, 2], [-np.inf, 0, -np.inf]])
    actual = on_gpu(partition_for_miopen(module(nn.log_softmax, x.shape)))(x)
    np.testing.assert_array_equal(actual, [[np.nan] * 3, x[1]])
