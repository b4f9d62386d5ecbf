"""What is particular to Relay: its layouts, its fusion, and where its report comes from."""

import json

import numpy as np
import pytest
import tvm
from tvm import relay

from support.forms import reference
from support.relay_models import PLAIN_TARGET, build, random, run, run_on_cpu
from tvm_miopen_fix import offload_report, sim, stats, target
from tvm_miopen_fix.offload.convolution import Axis

X = random(1, 4, 8, 8)
NHWC = np.moveaxis(X, 1, -1).copy()


def variable(array):
    return relay.var("x", shape=array.shape, dtype=array.dtype.name)


def miopen_calls():
    return sum(layer["calls"] for layer in stats()["layers"])


def operator_names(library):
    nodes = json.loads(library.get_graph_json())["nodes"]
    return [node["name"] for node in nodes if node["op"] == "tvm_op"]


def launches(expression, x):
    library = build(expression)
    run(library, x)
    before = sim.counters()["launches"]
    run(library, x)
    return sim.counters()["launches"] - before


def test_crop_bias_norm_residual_and_activation_are_one_kernel():
    x, w = variable(X), relay.const(random(4, 4, 3, 3))
    bare = relay.nn.conv2d(x, w, padding=2)
    y = relay.nn.conv2d(x, w, padding=(0, 0, 2, 2), channels=4, kernel_size=3)
    y = relay.nn.bias_add(y, relay.const(random(4)))
    y = relay.nn.batch_norm(y, *map(relay.const, abs(random(4, 4))))[0] + x
    y = y * relay.sigmoid(y)
    assert launches(y, X) == launches(bare, X) + 1
    np.testing.assert_allclose(run(build(y), X), run_on_cpu(y, X), atol=1e-4)


def channels_last_network():
    layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
    y = relay.nn.conv2d(variable(NHWC), relay.const(random(3, 3, 4, 6)), **layouts)
    return relay.nn.conv2d_transpose(relay.nn.relu(y), relay.const(random(2, 2, 6, 5)), **layouts)


@pytest.mark.parametrize(
    "flags", [f"{PLAIN_TARGET} -mcpu=gfx942", f"{PLAIN_TARGET} -keys=rocm,gpu,layout_nhwc"]
)
def test_channels_last_adds_no_operator_and_folds_its_weights(flags):
    library = build(channels_last_network(), flags)
    assert len(operator_names(library)) == 2
    assert {w.shape for w in library.get_params().values()} == {(6, 3, 3, 4), (6, 2, 2, 5)}


def test_a_radeon_runs_channels_last_networks_channels_first():
    library = build(channels_last_network())
    assert {w.shape for w in library.get_params().values()} == {(6, 4, 3, 3), (6, 5, 2, 2)}
    # A transpose at each end, and one kernel between the two convolutions.
    assert len(operator_names(library)) == 5
    expected = run_on_cpu(channels_last_network(), NHWC)
    np.testing.assert_allclose(run(library, NHWC), expected, atol=1e-3)


def test_channels_last_on_request():
    y = relay.nn.conv2d(variable(X), relay.const(random(6, 4, 3, 3)))
    library = build(y, target(layout="nhwc"))
    assert [w.shape for w in library.get_params().values()] == [(6, 3, 3, 4)]
    np.testing.assert_allclose(run(library, X), run_on_cpu(y, X), atol=1e-4)


@pytest.mark.parametrize("opt_level", [0, 2])
def test_every_optimisation_level_offloads(opt_level):
    before = miopen_calls()
    y = run(build(channels_last_network(), opt_level=opt_level), NHWC)
    assert miopen_calls() == before + 2
    np.testing.assert_allclose(y, run_on_cpu(channels_last_network(), NHWC), atol=1e-3)


@pytest.mark.parametrize(("x", "layouts"), [(X, ("NCHW", "OIHW")), (NHWC, ("NHWC", "HWOI"))])
def test_depthwise_weights_with_a_multiplier_axis(x, layouts):
    w = np.einsum(f"OIHW->{layouts[1]}", random(4, 2, 3, 3))
    sizes = {"groups": 4, "channels": 8, "kernel_size": 3}
    y = relay.nn.conv2d(
        variable(x),
        relay.const(w.copy()),
        data_layout=layouts[0],
        kernel_layout=layouts[1],
        **sizes,
    )
    before = miopen_calls()
    np.testing.assert_allclose(run(build(y), x), run_on_cpu(y, x), atol=1e-4)
    assert miopen_calls() == before + 1


def test_a_wrongly_inferred_shape_names_the_cure():
    y = relay.nn.conv2d_transpose(variable(X), relay.const(random(4, 3, 2, 2)), groups=2)
    with pytest.raises(ValueError, match="`channels` and `kernel_size`"):
        build(y)


def test_equal_operators_are_each_reported():
    y = variable(X)
    for _ in range(3):
        y = relay.nn.softmax(relay.nn.conv2d(y, relay.const(random(4, 4, 1, 1))), 1)
    with offload_report() as decisions:
        build(y)
    assert [(d.operator, d.offloaded) for d in decisions] == [
        ("conv2d", True),
        ("softmax", True),
    ] * 3


@pytest.mark.parametrize(
    ("layouts", "dtypes", "axis", "transposed", "reason"),
    [
        (("HWCN", "HWCN"), ("float32", "float32"), Axis(), False, "HWCN layout"),
        (("NCHW", "NHWC"), ("float32", "float32"), Axis(), False, "NCHW to NHWC"),
        (("NCHW", "NCHW"), ("float16", "float32"), Axis(2, 1, 0), False, "float16 to float32"),
        (("NCHW", "NCHW"), ("float32", "float32"), Axis(1, -1, 2), False, "negative padding"),
        (("NHWC", "NHWC"), ("float64", "float64"), Axis(2, 1, 0, 3, 1), True, "float64"),
        (("NCHW", "NCHW"), ("float32", "float32"), Axis(1, 1, 1, 2, 1), True, "output padding"),
    ],
)
def test_fallbacks_are_right_and_reported(layouts, dtypes, axis, transposed, reason):
    x, w = X.astype(dtypes[0]), random(4, 2, 3, 3, dtype=dtypes[0])
    convolve = reference.convolve_transposed if transposed else reference.convolve
    expected = convolve(x.astype("float64"), w.astype("float64"), [axis] * 2, 2)
    x = np.einsum(f"NCHW->{layouts[0]}", x).copy()
    y = (relay.nn.conv2d_transpose if transposed else relay.nn.conv2d)(
        variable(x),
        relay.const(w, dtypes[0]),
        strides=[axis.stride] * 2,
        padding=[axis.pad_before] * 2 + [axis.pad_after] * 2,
        dilation=[axis.dilation] * 2,
        groups=2,
        channels=4,
        kernel_size=(3, 3),
        data_layout=layouts[0],
        out_layout=layouts[1],
        out_dtype=dtypes[1],
        **({"output_padding": [axis.output_padding] * 2} if transposed else {}),
    )
    with offload_report() as decisions:
        library = build(relay.nn.relu(y))
    assert [reason in decision.reason for decision in decisions] == [True]
    expected = np.einsum(f"NCHW->{layouts[1]}", np.maximum(expected, 0))
    np.testing.assert_allclose(run(library, x), expected, atol=1e-4)


@pytest.mark.parametrize(("dtype", "products"), [("float32", 2), ("float16", 2), ("float64", 0)])
def test_rocblas_gets_only_the_products_that_it_takes(dtype, products):
    x, w, v = (random(*shape, dtype=dtype) for shape in ((4, 8), (6, 8), (2, 5, 6)))
    y = relay.reshape(relay.nn.dense(variable(x), relay.const(w, dtype)), (2, 2, 6))
    library = build(relay.nn.batch_matmul(y, relay.const(v, dtype)))
    before = sim.counters()["gemms"]
    expected = (x @ w.T).reshape(2, 2, 6) @ v.transpose(0, 2, 1)
    np.testing.assert_allclose(run(library, x), expected, atol=0.05)
    assert sim.counters()["gemms"] == before + products


def test_a_reduction_across_lanes_runs_on_the_simulator():
    np.testing.assert_allclose(run(build(relay.mean(variable(X))), X), X.mean(), atol=1e-6)


def test_float64_softmax_takes_its_functions_from_the_device_library():
    x = random(3, 5, dtype="float64")
    lowered = []

    @tvm.ir.instrument.pass_instrument
    class Watch:
        def run_after_pass(self, module, info):
            if info.name == "tir.LowerIntrin":
                lowered.append(module.script())

    module = tvm.IRModule.from_expr(relay.nn.log_softmax(variable(x)))
    with tvm.transform.PassContext(instruments=[Watch()]):
        library = relay.build(module, target=PLAIN_TARGET)
    assert all(name in "".join(lowered) for name in ("math_exp_float64", "math_log_float64"))
    np.testing.assert_allclose(run(library, x), reference.log_softmax(x, 1), rtol=1e-12)


@pytest.mark.parametrize(("groups", "kernel_layout"), [(1, "OIHW2i2o"), (4, "OIHW1i2o")])
def test_what_convert_layout_makes_of_split_axes_goes_to_miopen(groups, kernel_layout):
    w = relay.const(random(4, 4 // groups, 3, 3))
    y = variable(X)
    for _ in range(2):
        y = relay.nn.relu(relay.nn.conv2d(y, w, groups=groups, channels=4, kernel_size=3))
    convert = relay.transform.ConvertLayout({"nn.conv2d": ["NCHW2c", kernel_layout]})
    converted = convert(relay.transform.InferType()(tvm.IRModule.from_expr(y)))["main"]
    assert "NCHW2c" in str(converted)
    with offload_report() as decisions:
        library = build(converted)
    assert [decision.offloaded for decision in decisions] == [True, True]
    np.testing.assert_allclose(run(library, X), run_on_cpu(y, X), atol=1e-4)
