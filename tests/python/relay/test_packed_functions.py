"""TVM's four packed functions, as exported libraries and `tvm.contrib.miopen` call them."""

import ctypes
import json

import numpy as np
import pytest
import tvm
from tvm import te
from tvm.contrib import miopen

import tvm_miopen_fix
from support.forms import reference
from support.relay_models import PLAIN_TARGET, call_conv2d, random
from tvm_miopen_fix.offload.convolution import CONV_FUNCTION, Axis

X, W = random(1, 4, 8, 8), random(6, 4, 3, 3)
Y = reference.convolve(X, W, [Axis()] * 2, 1)


def run_te(compute, *arrays):
    inputs = [te.placeholder(array.shape, array.dtype.name) for array in arrays]
    output = compute(*inputs)
    function = tvm.build(te.create_schedule(output.op), [*inputs, output], PLAIN_TARGET)
    result = tvm.nd.empty([int(size) for size in output.shape], output.dtype, tvm.rocm())
    function(*(tvm.nd.array(array, tvm.rocm()) for array in arrays), result)
    return result.numpy()


@pytest.mark.parametrize(
    ("w_shape", "options"),
    [
        ((6, 4, 3, 3), {}),
        ((6, 2, 3, 3), {"group_count": 2}),
        ((4, 1, 3, 3), {"group_count": 4}),
        ((4, 6, 3, 3), {"conv_mode": 1}),
    ],
)
def test_tvms_python_conv2d(w_shape, options):
    w = random(*w_shape)
    y = run_te(lambda x, w: miopen.conv2d_forward(x, w, 2, 1, 1, 0, 1, 2, **options), X, w)
    convolve = reference.convolve_transposed if "conv_mode" in options else reference.convolve
    axes = [Axis(stride=2, pad_before=1, pad_after=1), Axis(dilation=2)]
    np.testing.assert_allclose(y, convolve(X, w, axes, options.get("group_count", 1)), atol=1e-4)


def test_tvms_python_softmax():
    expected = reference.log_softmax(X, 1)
    np.testing.assert_allclose(run_te(lambda x: miopen.log_softmax(x, 1), X), expected, atol=1e-5)
    np.testing.assert_allclose(
        run_te(lambda x: miopen.softmax(x, -3), X), np.exp(expected), atol=1e-5
    )


def test_setup_takes_the_channels_of_all_groups():
    shape = np.zeros(4, "int32")
    setup = tvm.get_global_func("tvm.contrib.miopen.conv2d.setup")
    setup(2, 1, 0, 0, 1, 1, 1, 1, *X.shape, *W.shape, 2, ctypes.c_void_p(shape.ctypes.data))
    assert tuple(shape) == Y.shape


@pytest.mark.parametrize("algorithm", [0, 1, 3, 5, -7])
def test_the_stored_algorithm_is_ignored(algorithm):
    np.testing.assert_allclose(call_conv2d(X, W, Y.shape, algorithm=algorithm), Y, atol=1e-4)


def test_the_tensors_type_wins_over_the_argument():
    y = call_conv2d(X.astype("float16"), W.astype("float16"), Y.shape)
    np.testing.assert_allclose(y, Y, atol=0.05)


def test_the_device_comes_from_the_tensors():
    for index in (1, 0, 1):
        np.testing.assert_allclose(call_conv2d(X, W, Y.shape, device=tvm.rocm(index)), Y, atol=1e-4)


def test_the_stream_is_read_at_each_call():
    hip, device = ctypes.CDLL("libamdhip64.so"), tvm.rocm()
    x, w = tvm.nd.array(X, device), tvm.nd.array(W, device)
    call_conv2d(X, W, Y.shape)  # Find would wait for the stream.
    for _ in range(2):
        stream, y = ctypes.c_void_p(), tvm.nd.array(np.zeros(Y.shape, "float32"), device)
        non_blocking = 1
        assert hip.hipStreamCreateWithFlags(ctypes.byref(stream), non_blocking) == 0
        device.set_raw_stream(stream)
        tvm.get_global_func(CONV_FUNCTION)(x, w, y, 0, 0, 1, *[1, 0, 1, 0] * 2)
        device.set_raw_stream(None)
        assert not y.numpy().any(), "the simulator runs a stream only when it is awaited"
        device.sync(stream)
        np.testing.assert_allclose(y.numpy(), Y, atol=1e-4)


@pytest.mark.parametrize(
    ("w", "y_shape", "options", "message"),
    [
        (W, (1, 6, 7, 7), {}, "output"),
        (W.astype("float16"), Y.shape, {}, "float16"),
        (random(6, 3, 3, 3), Y.shape, {}, "channels"),
        (W, Y.shape, {"mode": 3}, "mode must be"),
        (W, Y.shape, {"stride": 0}, "stride"),
        (W, Y.shape, {"device": tvm.cpu()}, "not on an AMD GPU"),
        (W, Y.shape, {"pad": "1"}, "Argument 2 of .*forward must be an integer"),
    ],
)
def test_mistakes_are_value_errors(w, y_shape, options, message):
    with pytest.raises(ValueError, match=message):
        call_conv2d(X, w, y_shape, **options)


@pytest.mark.parametrize(
    "name",
    [
        "tvm.contrib.miopen.conv2d.setup",
        "tvm.contrib.miopen.conv2d.forward",
        "tvm.contrib.miopen.softmax.forward",
        CONV_FUNCTION,
        "tvm_miopen_fix.configure",
    ],
)
def test_missing_arguments_are_counted(name):
    with pytest.raises(ValueError, match=f"{name} takes .* not 1"):
        tvm.get_global_func(name)(0)


def test_control_functions_reach_the_same_state(tmp_path):
    def packed(name, *arguments):
        return tvm.get_global_func(f"tvm_miopen_fix.{name}")(*arguments)

    call_conv2d(X, W, Y.shape)
    assert json.loads(packed("stats"))["finds"] == tvm_miopen_fix.stats()["finds"] > 0
    with pytest.raises(ValueError, match="exhaustive"):
        packed("configure", "search", "thorough")
    packed("save_plans", str(tmp_path / "model.plans"))
    assert packed("load_plans", str(tmp_path / "model.plans")) > 0
