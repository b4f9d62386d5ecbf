"""Every form of convolution and softmax, straight on the core."""

import numpy as np
import pytest

from core.driver import Conv, Tensor, conv_forward, conv_params, softmax_forward
from support.forms import reference
from tvm_miopen_fix.offload.convolution import Axis

FORMS = {
    "strided": {"stride": 2, "padding": 1},
    "dilated": {"dilation": 2},
    "depthwise": {"w": (4, 1, 3, 3), "groups": 2},
    "1-D": {"x": (2, 2, 9), "w": (3, 2, 3), "stride": 2, "padding": 1},
    "3-D": {"x": (1, 2, 4, 5, 4), "w": (3, 2, 2, 3, 2)},
    "transposed": {
        "w": (2, 3, 3, 3),
        "transposed": True,
        "stride": 2,
        "padding": 1,
        "output_padding": 1,
    },
    "transposed groups": {"x": (2, 4, 3, 3), "w": (4, 3, 2, 2), "transposed": True, "groups": 2},
    "transposed 3-D": {"x": (1, 2, 2, 3, 2), "w": (2, 3, 2, 2, 2), "transposed": True, "stride": 2},
    "float16": {"dtype": "float16"},
    "bfloat16": {"dtype": "bfloat16"},
    "int8": {"dtype": "int8"},
    # MIOpen guesses the layout from strides, which say less where a size is 1.
    "one input channel": {"x": (2, 1, 5, 4), "w": (3, 1, 3, 3)},
    "one output channel": {"w": (1, 2, 3, 3)},
    "one channel throughout": {"x": (2, 1, 5, 4), "w": (1, 1, 3, 3)},
    "1x1 image": {"x": (2, 3, 1, 1), "w": (4, 3, 1, 1)},
    "1x1 image, padded": {"x": (2, 3, 1, 1), "w": (4, 3, 3, 3), "padding": 1},
    "1x1 output": {"x": (2, 2, 3, 3)},
    "column of one channel": {"x": (2, 1, 5, 1), "w": (3, 1, 3, 1)},
    "3-D one channel": {"x": (2, 1, 3, 4, 3), "w": (3, 1, 2, 2, 2)},
    "3-D pointwise": {"x": (2, 2, 3, 4, 3), "w": (3, 2, 1, 1, 1)},
    "3-D 1x1x1 output": {"x": (2, 2, 2, 2, 2), "w": (3, 2, 2, 2, 2)},
    "3-D depthwise in time": {"x": (1, 2, 5, 3, 3), "w": (2, 1, 3, 1, 1), "groups": 2, "stride": 2},
    "3-D depthwise pointwise": {"x": (1, 2, 2, 3, 3), "w": (4, 1, 1, 1, 1), "groups": 2},
    "3-D column of one channel": {"x": (2, 1, 5, 1, 1), "w": (3, 1, 3, 1, 1)},
    "3-D to a column": {"x": (2, 2, 5, 2, 2), "w": (1, 2, 2, 2, 2)},
    "transposed 3-D in time": {
        "x": (1, 2, 3, 2, 2),
        "w": (2, 1, 3, 1, 1),
        "groups": 2,
        "transposed": True,
    },
}


@pytest.mark.parametrize("channels_last", [False, True], ids=["channels first", "channels last"])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_right_cold_and_warm(form, channels_last):
    Conv(**FORMS[form], channels_last=channels_last).run().check().run().check()


@pytest.mark.parametrize(
    ("axis", "log", "dtype"),
    [(0, False, "float32"), (1, True, "float32"), (-1, False, "float32"), (-2, False, "float16")],
)
def test_softmax_on_any_axis(axis, log, dtype):
    x = (5 * np.random.default_rng(0).standard_normal((3, 3, 3))).astype(dtype)
    y = Tensor(x.shape, dtype)
    softmax_forward(Tensor.of(x), y, axis, log)
    expected = reference.log_softmax(x.astype("float64"), axis)
    tolerance = 1e-5 if dtype == "float32" else 4e-3
    np.testing.assert_allclose(y.numpy(), expected if log else np.exp(expected), atol=tolerance)


def test_an_input_without_channels_gives_zeros():
    y = Tensor((1, 3, 2, 2))
    conv_forward(conv_params([Axis()] * 2), Tensor((1, 0, 4, 4)), Tensor((3, 0, 3, 3)), y)
    np.testing.assert_array_equal(y.numpy(), 0)


def test_byte_offsets_are_honoured():
    conv = Conv()
    for tensor in (conv.x, conv.w, conv.y):
        tensor.dl.data -= 12
        tensor.dl.byte_offset = 12
    conv.run()
    conv.y.dl.data += 12
    conv.check()
