"""ONNX models as exporters write them. These compile for the CPU: the import is what they test."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from support.onnx_models import parse_model, random_array, read_onnx, two_layer_model
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.tvm_compat.releases import installed_generation

IMAGE = random_array(1, 2, 5, 6)
ON_IMAGE = "(float[1, 2, 5, 6] x) => (float[?, ?, ?, ?] y)"
relax_only = pytest.mark.skipif(
    installed_generation().needs_static_shapes, reason="Relay's graph executor has fixed shapes"
)


@pytest.fixture
def load(tmp_path):
    def compile_and_load(model, shapes=None):
        build_library(
            model, tmp_path / "model.so", CompileOptions(shapes=shapes or {}, device="cpu")
        )
        return Session(tmp_path / "model.so")

    return compile_and_load


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def assert_matches_onnx(loaded, model, inputs):
    outputs = loaded.run(inputs)
    assert list(outputs) == [value.name for value in model.graph.output]
    expected = ReferenceEvaluator(model).run(None, inputs)
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        assert_close(actual, wanted)


def test_names_and_the_order_of_outputs_survive(load):
    model = two_layer_model()
    assert_matches_onnx(load(model), model, {"serving/image:0": random_array(1, 3, 8, 8)})


def test_the_callers_model_is_left_alone(load):
    model = two_layer_model("N")
    load(model, {"serving/image:0": (2, 3, 8, 8)})
    assert model == two_layer_model("N")


@relax_only
@pytest.mark.parametrize("batch", [{"dim_param": "batch-size"}, {"dim_value": -1}, {}])
def test_a_symbolic_batch_stays_symbolic(load, batch):
    model = two_layer_model()
    model.graph.input[0].type.tensor_type.shape.dim[0].CopyFrom(
        onnx.TensorShapeProto.Dimension(**batch)
    )
    loaded = load(model)
    for size in (1, 3):
        assert_matches_onnx(loaded, model, {"serving/image:0": random_array(size, 3, 8, 8)})


@relax_only
def test_unnamed_sizes_are_not_taken_to_be_equal(load):
    model = parse_model("(float[?, 2, ?, ?] x) => (float[?, 2, ?, ?] y) { y = Relu(x) }")
    assert_matches_onnx(load(model), model, {"x": IMAGE})


def test_a_given_shape_fixes_the_same_size_in_other_inputs(load):
    model = parse_model("(float[N, 2] a, float[N, 2] b) => (float[N, 2] y) { y = Sub(a, b) }")
    manifest = load(model, {"a": (3, 2)}).manifest
    assert [spec.shape for spec in manifest.inputs + manifest.outputs] == [(3, 2)] * 3


def test_unnamed_first_axes_may_be_given_different_sizes(load):
    model = parse_model(
        "(float[?, 2] a, float[?, 2] b) => (float[?, 2] y) { y = Concat<axis = 0>(a, b) }"
    )
    assert load(model, {"a": (3, 2), "b": (1, 2)}).manifest.outputs[0].shape == (4, 2)


def test_pytorchs_way_to_flatten(load):
    model = parse_model(
        """(float[N, 2, 5, 6] x) => (float[N, 60] y) {
            shape = Shape(x)
            batch = Gather(shape, zero)
            batches = Unsqueeze<axes = [0]>(batch)
            flat = Concat<axis = 0>(batches, rest)
            y = Reshape(x, flat)
        }""",
        opset=11,
        zero=np.int64(0),
        rest=np.int64([-1]),
    )
    assert_close(load(model).run({"x": IMAGE})["y"], IMAGE.reshape(1, 60))


def test_pytorchs_way_to_pad(load):
    model = parse_model(
        f"""{ON_IMAGE} {{
            zeros = ConstantOfShape<value = int64[1] {{0}}>(four)
            all = Concat<axis = 0>(last_axis_first, zeros)
            pairs = Reshape(all, by_two)
            ordered = Slice(pairs, back, far_back, zero, back)
            sides = Transpose<perm = [1, 0]>(ordered)
            flat = Reshape(sides, back)
            pads = Cast<to = 7>(flat)
            y = Pad(x, pads)
        }}""",
        opset=12,
        four=np.int64([4]),
        last_axis_first=np.int64([1, 2, 0, 3]),
        by_two=np.int64([-1, 2]),
        back=np.int64([-1]),
        far_back=np.int64([1 - 2**63]),
        zero=np.int64([0]),
    )
    assert_close(
        load(model).run({"x": IMAGE})["y"], np.pad(IMAGE, [(0, 0), (0, 0), (0, 3), (1, 2)])
    )


def test_pytorchs_way_to_resize_to_a_size(load):
    model = parse_model(
        """(float[N, 2, 5, 6] x) => (float[N, 2, 10, 12] y) {
            shape = Shape(x)
            kept = Slice(shape, zero, two, zero)
            sizes = Concat<axis = 0>(kept, image_size)
            y = Resize(x, , , sizes)
        }""",
        zero=np.int64([0]),
        two=np.int64([2]),
        image_size=np.int64([10, 12]),
    )
    images = IMAGE if installed_generation().needs_static_shapes else random_array(3, 2, 5, 6)
    assert_close(load(model).run({"x": images})["y"], images.repeat(2, 2).repeat(2, 3))


def test_shape_arithmetic_rounds_towards_zero(load):
    model = parse_model(
        f"""{ON_IMAGE} {{
            shape = Shape(x)
            height = Gather(shape, two)
            negative = Neg(height)
            start = Div(negative, two)
            y = Slice(x, start, height, two)
        }}""",
        two=np.int64([2]),
    )
    assert_close(load(model).run({"x": IMAGE})["y"], IMAGE[:, :, -2:])


def test_initializers_listed_as_inputs_and_operators_of_2018(load):
    weights, slope = random_array(600, 2, 1, 1), random_array(600)
    model = parse_model(
        """(float[1, 2, 5, 6] x, float[600, 2, 1, 1] w, float[600] s) => (float[1, 2, 5, 6] y) {
            c = Conv<kernel_shape = [1, 1]>(x, w)
            m = Mul<broadcast = 1, axis = 1>(c, s)
            d, mask = Dropout<is_test = 1>(m)
            k = Clip<min = -1.0, max = 1.0>(d)
            part = Slice<axes = [1], starts = [3], ends = [5]>(k)
            y = Softmax(part)
        }""",
        opset=6,
        ir_version=3,
        w=weights,
        s=slope,
    )
    scaled = np.einsum("nchw,kc,k->nkhw", IMAGE, weights[:, :, 0, 0], slope)
    exponentials = np.exp(scaled.clip(-1, 1)[:, 3:5])
    assert_close(load(model).run({"x": IMAGE})["y"], exponentials / exponentials.sum())


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (7, "Upsample<scales = [1.0, 1.0, 1.5, 1.5]>(x)"),
        (9, "Upsample(x, scales)"),
        (10, "Resize(x, scales)"),
    ],
)
def test_old_resizing_keeps_its_meaning(load, opset, node):
    model = parse_model(
        f"(float[1, 1, 2, 2] x) => (float[1, 1, 3, 3] y) {{ y = {node} }}",
        opset,
        scales=np.float32([1, 1, 1.5, 1.5]),
    )
    result = load(model).run({"x": np.float32([[[[1, 2], [3, 4]]]])})["y"]
    assert result.tolist() == [[[[1, 1, 2], [1, 1, 2], [3, 3, 4]]]]


def test_the_first_resize_rounds_up_where_it_shrinks(load):
    model = parse_model(
        "(float[1, 1, 2, 4] x) => (float[1, 1, 3, 2] y) { y = Resize(x, scales) }",
        10,
        scales=np.float32([1, 1, 1.5, 0.6]),
    )
    result = load(model).run({"x": np.float32([[[[1, 2, 3, 4], [5, 6, 7, 8]]]])})["y"]
    assert result.tolist() == [[[[1, 3], [1, 3], [5, 7]]]]


def test_an_old_clip_in_half_precision(load):
    model = parse_model(
        "(float16[3] x) => (float16[3] y) { y = Clip<min = 0.0, max = 6.0>(x) }", 10
    )
    assert load(model).run({"x": np.float16([-1, 2, 7])})["y"].tolist() == [0, 2, 6]


def test_constant_integers_divide_exactly_and_towards_zero(load):
    model = parse_model(
        "(int64[3] x) => (int64[3] y) { c = Div(a, b) y = Add(x, c) }",
        a=np.int64([-7, 7, 2**62 + 2]),
        b=np.int64([2, -2, 2]),
    )
    assert load(model).run({"x": np.int64([0, 0, 0])})["y"].tolist() == [-3, -3, 2**61 + 1]


def test_booleans_are_compared(load):
    model = parse_model("(bool[2, 1] x, bool[2] z) => (bool[2, 2] y) { y = Equal(x, z) }")
    result = load(model).run({"x": np.array([[True], [False]]), "z": np.array([False, True])})["y"]
    assert result.tolist() == [[False, True], [True, False]]


def test_resize_with_empty_tensors_for_unused_inputs(load):
    model = parse_model(
        f"{ON_IMAGE} {{ y = Resize(x, empty, empty, sizes) }}",
        opset=11,
        empty=np.float32([]),
        sizes=np.int64([1, 2, 10, 12]),
    )
    assert_close(load(model).run({"x": IMAGE})["y"], IMAGE.repeat(2, 2).repeat(2, 3))


@pytest.mark.parametrize(
    ("operator", "automatic", "explicit"),
    [
        ("Conv", 'auto_pad = "SAME_UPPER"', "pads = [1, 0, 1, 1]"),
        ("Conv", 'auto_pad = "SAME_LOWER"', "pads = [1, 1, 1, 0]"),
        ("Conv", 'auto_pad = "VALID"', "pads = [0, 0, 0, 0]"),
        ("ConvTranspose", 'auto_pad = "SAME_UPPER"', "pads = [0, 0, 1, 1]"),
        ("ConvTranspose", 'auto_pad = "SAME_LOWER"', "pads = [1, 1, 0, 0]"),
        (
            "ConvTranspose",
            "output_shape = [10, 14]",
            "pads = [1, 0, 0, 0], output_padding = [0, 1]",
        ),
        ("ConvTranspose", "output_shape = [1, 2, 9, 13]", "pads = [1, 0, 1, 0]"),
        ("MaxPool", 'auto_pad = "SAME_LOWER"', "pads = [1, 1, 1, 0]"),
    ],
)
def test_automatic_padding(load, operator, automatic, explicit):
    def model_with(padding):
        inputs = "x" if operator == "MaxPool" else "x, w"
        node = f"{operator}<kernel_shape = [3, 3], strides = [2, 2], {padding}>({inputs})"
        return parse_model(f"{ON_IMAGE} {{ y = {node} }}", w=random_array(2, 2, 3, 3))

    assert_matches_onnx(load(model_with(automatic)), model_with(explicit), {"x": IMAGE})


@pytest.mark.parametrize(
    "pool",
    [
        "MaxPool<kernel_shape = [2, 3], pads = [1, 0, 1, 0]",
        "MaxPool<kernel_shape = [2, 1]",
        "MaxPool<kernel_shape = [2, 3]",
        "AveragePool<kernel_shape = [2, 3], pads = [1, 0, 1, 0], count_include_pad = 1",
        'AveragePool<kernel_shape = [2, 1], auto_pad = "VALID"',
    ],
)
def test_a_pool_that_rounds_up_has_no_window_past_the_data(load, pool):
    model = parse_model(
        f"""{ON_IMAGE} {{
            first = {pool}, strides = [2, 2], ceil_mode = 1>(x)
            second = {pool}, strides = [2, 2], ceil_mode = 1>(first)
            shape = Shape(second)
            y = Reshape(second, shape)
        }}""",
        opset=12,
    )
    options = onnxruntime.SessionOptions()
    # Its optimiser would fold the wrong shape that ONNX infers.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reference = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (expected,) = reference.run(None, {"x": IMAGE})
    loaded = load(model)
    assert_close(loaded.run({"x": IMAGE})["y"], expected)
    assert loaded.manifest.outputs[0].shape == expected.shape


@relax_only
def test_a_pool_in_a_branch_is_cropped_before_the_pool_after_it(load):
    pool = "MaxPool<kernel_shape = [1, 1], strides = [2, 2], ceil_mode = 1>"
    model = parse_model(
        f"""(float[1, 2, 6, 8] x, bool chosen) => (float[?, ?, ?, ?] y) {{
            first = If(chosen) <
                then_branch = yes () => (float[?, ?, ?, ?] a) {{ a = {pool}(x) }},
                else_branch = no () => (float[?, ?, ?, ?] b) {{ neg = Neg(x) b = {pool}(neg) }}
            >
            y = {pool}(first)
        }}"""
    )
    x, loaded = random_array(1, 2, 6, 8), load(model)
    assert_close(loaded.run({"x": x, "chosen": np.array(True)})["y"], x[:, :, ::4, ::4])
    assert loaded.manifest.outputs[0].shape == (1, 2, 2, 2)


def test_local_functions_and_an_input_that_nothing_reads(load):
    model = parse_model("(float[3] x, int64[1] unused) => (float[3] y) { y = local.Twice(x) }")
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(
        helper.make_function("local", "Twice", ["a"], ["b"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    result = load(model).run({"x": np.float32([1, 2, 3]), "unused": np.int64([0])})
    assert result["y"].tolist() == [2, 4, 6]


def test_an_unknown_operator_is_named_and_the_old_library_stays(load, tmp_path):
    (tmp_path / "model.so").write_bytes(b"old")
    model = parse_model("(float[3] x) => (float[3] y) { y = vendor.Mystery(x) }")
    model.opset_import.append(helper.make_opsetid("vendor", 1))
    with pytest.raises(SetupError, match="Mystery"):
        load(model)
    assert [(f.name, f.read_bytes()) for f in tmp_path.iterdir()] == [("model.so", b"old")]


def test_a_malformed_attribute_is_the_models_fault(load):
    node = 'MaxPool<kernel_shape = 3, auto_pad = "SAME_UPPER">(x)'
    with pytest.raises(ValueError, match="ONNX model is not valid"):
        load(parse_model(f"{ON_IMAGE} {{ y = {node} }}"))


def test_weights_in_another_file(load, tmp_path):
    path, weights = tmp_path / "model.onnx", tmp_path / "weights.data"
    onnx.save(
        two_layer_model(), path, save_as_external_data=True, location=weights.name, size_threshold=0
    )
    inputs = {"serving/image:0": random_array(1, 3, 8, 8)}
    assert_matches_onnx(load(read_onnx(path)), two_layer_model(), inputs)

    weights.write_bytes(weights.read_bytes()[:-8])
    with pytest.raises(ValueError, match="external weights"):
        read_onnx(path)
    weights.unlink()
    with pytest.raises(ValueError, match=r"weights\.data does not exist"):
        read_onnx(path)
