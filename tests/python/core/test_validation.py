"""Wrong calls are refused before MIOpen, or even HIP, sees them."""

from ctypes import c_int64

import pytest

from core.driver import Conv, Tensor, conv_forward, conv_params, softmax_forward
from tvm_miopen_fix import sim
from tvm_miopen_fix.offload.convolution import Axis

X, W, Y = (1, 2, 6, 6), (4, 2, 3, 3), (1, 4, 4, 4)


def unbacked(shape, index, dtype="float32", **fields):
    """A tensor whose memory does not exist: a call that got through would be a RuntimeError."""
    tensor = Tensor(shape, dtype, address=(index + 1) << 44)
    for name, value in fields.items():
        setattr(tensor.dl, name, value)
    return tensor


def convolve(x=X, w=W, y=Y, axes=None, dtypes=("float32",) * 3, fields=({}, {}, {}), **params):
    tensors = [unbacked(shape, i, dtypes[i], **fields[i]) for i, shape in enumerate((x, w, y))]
    conv_forward(conv_params(axes or [Axis()] * 2, **params), *tensors)


def on_y(**fields):
    return {"fields": ({}, {}, fields)}


WRONG_CONVOLUTIONS = [
    (r"output has shape \(1, 4, 5, 4\).* give \(1, 4, 4, 4\)", {"y": (1, 4, 5, 4)}),
    (r"output has shape \(1, 4, 16\)", {"y": (1, 4, 16)}),
    ("weights of 4 dimensions", {"x": (2, 6, 6)}),
    ("not 4-D", {"axes": [Axis()] * 4}),
    ("do not fit the 3 channels", {"x": (1, 3, 6, 6)}),
    ("in 3 group", {"x": (1, 6, 6, 6), "groups": 3}),
    ("impossible shape", {"x": (1, 2, -6, 6)}),
    ("impossible shape", {"x": (1 << 40, 2, 1 << 20, 1 << 20)}),
    ("kernel spans 7 .* padded input of 6", {"axes": [Axis(dilation=3)] * 2, "y": (1, 4, 1, 1)}),
    ("kernel size must be from 1", {"w": (4, 2, 0, 3)}),
    ("stride must be from 1 .* not 0", {"axes": [Axis(stride=0)] * 2}),
    ("stride must be from 1 .* not -1", {"axes": [Axis(), Axis(stride=-1)]}),
    ("stride must be .* not 4294967297", {"axes": [Axis(stride=(1 << 32) + 1)] * 2}),
    ("dilation must be from 1", {"axes": [Axis(dilation=0)] * 2}),
    ("padding must be from 0", {"axes": [Axis(pad_before=-1)] * 2}),
    ("group count must be from 1 .* not 0", {"groups": 0}),
    ("group count must be from 1 .* not -2", {"groups": -2}),
    ("output padding of 1", {"axes": [Axis(stride=2, output_padding=1)] * 2}),
    (
        "output padding of 1",
        {"w": (2, 4, 3, 3), "axes": [Axis(output_padding=1)] * 2, "transposed": True},
    ),
    ("leaves nothing", {"w": (2, 4, 3, 3), "axes": [Axis(pad_before=4)] * 2, "transposed": True}),
    ("float32 with float16 weights", {"dtypes": ("float32", "float16", "float32")}),
    ("int8 weights to int8", {"dtypes": ("int8",) * 3}),
    ("convolution of int32", {"dtypes": ("int32",) * 3}),
    ("input has type float64", {"dtypes": ("float64",) * 3}),
    ("output has type float32x4", on_y(lanes=4)),
    (
        "transposed int8",
        {"w": (2, 4, 3, 3), "dtypes": ("int8", "int8", "int32"), "transposed": True},
    ),
    ("output is not on an AMD GPU", on_y(device_type=1)),
    ("output is on rocm:1 but the input is on rocm:0", on_y(device_id=1)),
    ("There is no rocm:7", {"fields": ({"device_id": 7},) * 3}),
    ("There is no rocm:-1", {"fields": ({"device_id": -1},) * 3}),
    ("pass a contiguous copy", on_y(strides=(c_int64 * 4)(64, 16, 1, 4))),
    ("output has no data", on_y(data=None)),
    ("not aligned", on_y(byte_offset=2)),
    ("cannot share memory", on_y(data=1 << 44, byte_offset=8)),
    ("even when split by batch", {"x": (2, 2, 40002, 40002), "y": (2, 4, 40000, 40000)}),
]


@pytest.mark.parametrize(("message", "call"), WRONG_CONVOLUTIONS)
def test_a_wrong_convolution_is_refused(message, call):
    with pytest.raises(ValueError, match=message):
        convolve(**call)


@pytest.mark.parametrize(
    "call",
    [
        {"x": (0, 2, 6, 6), "y": (0, 4, 4, 4), "fields": ({"data": None}, {}, {"data": None})},
        {"w": (0, 2, 3, 3), "y": (1, 0, 4, 4)},
        {"x": (1, 2, 0, 6), "y": (1, 4, 0, 4)},
        {"x": (1, 2, 0, 6), "y": (1, 4, 0, 6), "axes": [Axis(pad_before=1)] * 2},
    ],
    ids=["batch", "outputs", "rows", "padded rows"],
)
def test_an_empty_tensor_gives_an_empty_result_and_no_work(call):
    before = sim.counters()
    convolve(**call)
    softmax_forward(unbacked(call["y"], 0), unbacked(call["y"], 1), axis=1)
    assert sim.counters() == before


def test_the_stride_of_an_axis_of_size_one_does_not_matter():
    conv = Conv()
    conv.x.dl.strides = (c_int64 * 4)(999, 36, 6, 1)
    conv.run().check()


@pytest.mark.parametrize(
    ("message", "x", "y", "axis"),
    [
        ("no axis 2", unbacked((2, 3), 0), unbacked((2, 3), 1), 2),
        ("no axis -3", unbacked((2, 3), 0), unbacked((2, 3), 1), -3),
        (r"shape \(3, 2\)", unbacked((2, 3), 0), unbacked((3, 2), 1), 0),
        ("from bfloat16", unbacked((3,), 0, "bfloat16"), unbacked((3,), 1, "bfloat16"), 0),
        ("float32 to float16", unbacked((3,), 0), unbacked((3,), 1, "float16"), 0),
        ("share no memory", unbacked((3,), 0), unbacked((3,), 0, byte_offset=4), 0),
        ("past MIOpen's limit", unbacked((1 << 31,), 0), unbacked((1 << 31,), 1), 0),
    ],
)
def test_a_wrong_softmax_is_refused(message, x, y, axis):
    with pytest.raises(ValueError, match=message):
        softmax_forward(x, y, axis)
