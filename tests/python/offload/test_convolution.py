"""The predicate and the padding arithmetic that both generations share."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from support.forms import reference
from tvm_miopen_fix.offload.convolution import Axis, Convolution

PLAIN = Convolution((Axis(), Axis()), "float32", "float32", "float32")


@pytest.mark.parametrize("transposed", [False, True])
def test_cropping_a_symmetric_convolution_gives_the_uneven_one(transposed):
    convolve = reference.convolve_transposed if transposed else reference.convolve
    random = np.random.default_rng(0)
    w = random.standard_normal((1, 1, 3))
    for size, stride, before, after, dilation in product(
        (7, 8), (1, 2, 3), *[range(5)] * 2, (1, 2)
    ):
        x = random.standard_normal((1, 1, size))
        axis = Axis(stride, before, after, dilation, output_padding=(stride - 1) * transposed)
        convolution = replace(PLAIN, axes=(axis,), transposed=transposed)
        (padding,), (offset,) = convolution.symmetric_padding(), convolution.crop_offsets()

        wanted = convolve(x, w, [axis], groups=1)
        larger = convolve(x, w, [replace(axis, pad_before=padding, pad_after=padding)], groups=1)

        assert offset >= 0
        cropped = larger[..., offset : offset + wanted.shape[-1]]
        np.testing.assert_array_equal(cropped, wanted, err_msg=str(axis), strict=True)


@pytest.mark.parametrize(
    ("axis", "transposed", "padding", "offset"),
    [
        (Axis(2, 3, 3), False, 3, 0),
        (Axis(1, 2, 0), False, 2, 0),
        (Axis(1, 0, 1), False, 1, 1),
        (Axis(2, 0, 1), False, 2, 1),
        (Axis(2, 1, 3), False, 3, 1),
        (Axis(2, 3, 3), True, 3, 0),
        (Axis(2, 3, 1), True, 1, 2),
        (Axis(2, 1, 3), True, 1, 0),
    ],
)
def test_no_more_is_computed_than_the_crop_needs(axis, transposed, padding, offset):
    convolution = replace(PLAIN, axes=(axis,), transposed=transposed)
    assert (convolution.symmetric_padding(), convolution.crop_offsets()) == ((padding,), (offset,))


def test_packed_arguments_keep_the_order_that_exported_libraries_rely_on():
    axes = (Axis(2, 3, 3, 4, 1), Axis(7, 9, 8, 6, 5))
    convolution = replace(PLAIN, axes=axes, groups=10, transposed=True)
    assert convolution.packed_arguments() == [1, 0, 10, 2, 3, 4, 1, 7, 8, 6, 5]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"axes": (Axis(),) * 4}, "4-D"),
        ({"weight_dtype": "float16"}, "weights are float16"),
        ({"out_dtype": "float16"}, "float32 to float16"),
        ({"axes": (Axis(pad_after=-1),)}, "negative padding"),
        ({"axes": (Axis(2, output_padding=2),), "transposed": True}, "output padding"),
    ],
)
def test_a_refusal_gives_its_reason(change, reason):
    assert PLAIN.why_unsupported() is None
    assert reason in replace(PLAIN, **change).why_unsupported()
