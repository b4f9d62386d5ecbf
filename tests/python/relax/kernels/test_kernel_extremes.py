"""Our kernels on masked rows, infinities and the ends of a type's range."""

import re

import numpy as np
import pytest
import tvm
from tvm import relax, te, tirx

import tvm_miopen_fix
from support.relax_models import kernel_source, load, module, nn, on_gpu, random

LOWEST = np.finfo("float32").min


@pytest.mark.parametrize(
    ("name", "dtype", "end", "axis", "keepdims"),
    [
        ("argmax", "float32", -np.inf, 1, False),
        ("argmax", "float16", -65504, -1, True),
        ("argmax", "uint8", 0, 1, False),
        ("argmin", "int8", 127, 1, True),
        ("argmin", "float32", np.inf, None, False),
        ("max", "float32", -np.inf, (1,), True),
        ("min", "float16", np.inf, (-1,), False),
    ],
)
def test_a_row_at_the_end_of_its_range_has_an_extremum(name, dtype, end, axis, keepdims):
    x = random(3, 70, dtype=dtype)
    x[1] = end
    mod = module(lambda x: getattr(relax.op, name)(x, axis, keepdims), x.shape, dtype=dtype)
    expected = getattr(np, name)(x, axis, keepdims=keepdims)
    np.testing.assert_array_equal(on_gpu(mod)(x), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype", "axis"),
    [
        ("max", "float32", 1),
        ("min", "float16", 0),
        ("argmax", "float16", 0),
        ("argmin", "float32", 1),
    ],
)
def test_a_nan_is_the_extremum_of_its_row(name, dtype, axis):
    x = random(4, 70, dtype=dtype)
    x[1, 30] = x[1, 50] = x[2, 30] = np.nan
    mod = module(lambda x: getattr(relax.op, name)(x, axis), x.shape, dtype=dtype)
    np.testing.assert_array_equal(on_gpu(mod)(x), getattr(np, name)(x, axis), strict=True)


def scaled_softmax(x):
    return nn.softmax(x * relax.const(0.11))


def test_a_scaled_softmax_spreads_a_masked_row_evenly_and_keeps_nan():
    x = np.full((4, 64), LOWEST)
    x[1, 5], x[2, 9], x[3, 2] = 0, np.nan, np.inf
    expected = [np.full(64, 1 / 64), np.arange(64) == 5, *np.full((2, 64), np.nan)]
    np.testing.assert_allclose(on_gpu(module(scaled_softmax, x.shape))(x), expected)


def test_a_scaled_score_is_compared_with_the_peak_before_an_fma_can_skip_its_rounding():
    """The simulator does not fuse products and sums, so only the GPU's code can show this."""
    built = tvm.compile(module(scaled_softmax, (64, 64)), tvm_miopen_fix.target("gfx1100"))
    assembly = kernel_source(built, "asm")
    assert len(re.findall(r"v_cmp_n?eq_f32", assembly)) >= assembly.count("v_exp_f32") > 0


def test_a_select_does_not_load_the_side_that_it_rejects():
    def first_only(x):
        zero = tirx.const(0, "float32")
        return te.compute(x.shape, lambda i: tirx.Select(i < 1, x[i * 2**38], zero))

    mod = module(lambda x: relax.BlockBuilder.current().call_te(first_only, x), (8,))
    built, x = tvm.compile(mod, tvm_miopen_fix.target()), random(8)
    before_load = kernel_source(built, "llvm").partition("= load float")[0]
    assert re.search(r"= select |@llvm\.[su]min", before_load)  # The address is clamped.
    np.testing.assert_array_equal(load(built, tvm.rocm())(x), np.where(np.arange(8) < 1, x, 0))
