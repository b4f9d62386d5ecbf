"""Arithmetic on sizes, and sizes that depend on data. Each model is compiled once, for the GPU."""

import re

import numpy as np
import onnxruntime
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.tvm_compat.releases import installed_generation

pytestmark = pytest.mark.skipif(
    installed_generation().needs_static_shapes, reason="Relay's graph executor has fixed shapes"
)

SHAPES = [(1, 2, 4, 6), (3, 2, 7, 5), (2, 2, 1, 1), (1, 2, 22, 3)]
PRELUDE = """
    shape = Shape(x)
    n = Slice(shape, [0], [1])
    h = Slice(shape, [2], [3])
    w = Gather(shape, [3])
    height = Squeeze(h)
    real = Cast<to = 1>(h)
"""
# Each computes y from the image x. A literal operand stands for an initializer.
CASES = {
    "through_int32": """a = Cast<to = 6>(shape) b = Slice(a, [0], [1]) c = Cast<to = 7>(b)
        d = Concat<axis = 0>(c, [-1]) y = Reshape(x, d)""",
    "through_scalars": """a = Mul(height, 2) b = Reshape(a, [-1]) c = Concat<axis = 0>([-1], b)
        y = Reshape(x, c)""",
    "through_exact_floats": """a = Div(real, 3.0) b = Ceil(a) c = Mul(b, 1.5) d = Cast<to = 7>(c)
        y = Slice(x, [0], d, [2])""",
    "through_rounded_floats": """a = Mul(real, 0.7) b = Floor(a) c = Cast<to = 7>(b)
        y = Slice(x, c, [99], [2])""",
    "square_root": """a = Mul(real, real) b = Sqrt(a) c = Cast<to = 7>(b)
        d = Concat<axis = 0>(n, c, [-1]) y = Reshape(x, d)""",
    "towards_zero": "a = Sub([2], h) b = Div(a, [2]) y = Slice(x, b, [99], [2])",
    "remainders": """a = Neg(h) b = Mod(a, [4]) c = Mod<fmod = 1>(a, w) d = Concat<axis = 0>(b, c)
        y = Cast<to = 1>(d)""",
    "product": "a = ReduceProd(shape) b = Div(a, h) c = Concat<axis = 0>(h, b) y = Reshape(x, c)",
    "size_as_data": "a = Size(x) b = Cast<to = 1>(a) c = Sqrt(b) y = Div(x, c)",
    "zero_and_minus_one": "a = Reshape(x, [0, 0, -1]) b = Flatten<axis = -1>(a) y = Relu(b)",
    "pytorchs_expand": """a = Concat<axis = 0>([3], [-1], [-1], h, w) b = Equal(a, [-1])
        c = Where(b, [1], a) d = Slice(x, [0], [1], [2]) y = Expand(d, c)""",
    "tile": "a = Concat<axis = 0>([1], n, [2], w) y = Tile(x, a)",
    "grid": """a = Range(0, height, 1) b = Cast<to = 1>(a) c = Unsqueeze(b, [1])
        d = ConstantOfShape<value = float[1] {2}>(shape) e = Mul(c, d) y = Add(e, x)""",
    "range_down": "a = Range(height, 2, -3) y = Cast<to = 1>(a)",
    "range_of_floats": "a = Squeeze(real) y = Range(0.5, a, 0.75)",
    "range_with_a_rounded_step": "a = Squeeze(real) y = Range(0.0, a, 0.7)",
    "range_from_a_size": """a = Squeeze(w) b = Add(a, height) c = Range(height, b, 1)
        y = Cast<to = 1>(c)""",
    "one_size_spread_over_another": "y = Expand(real, w)",
    "equal_booleans": """a = Greater(x, 0.0) b = Less(x, 1.0) c = Equal(a, b)
        y = Cast<to = 1>(c)""",
    "backwards_without_a_limit": "y = Slice(x, [-1], [9223372036854775807], [2], [-1])",
    "slices_that_clamp": "y = Slice(x, [-3, 1], [9, -1], [2, 3], [2, 1])",
    "slices_backwards": "y = Slice(x, [-2, 4], [-9223372036854775807, 0], [2, 3], [-1, -2])",
    "halves_joined": """a, b = Split<axis = 2, num_outputs = 2>(doubled)
        y = Concat<axis = 1>(b, x, a)""",
    "table_of_positions": """a = Range(0.0, 32.0, 1.0) b = Slice(a, [0], w) y = Add(x, b)""",
    "broadcast_at_run_time": "a = Slice(x, [-1], [99], [2]) y = Mul(a, x)",
    "attention": """a = Reshape(x, [0, 2, -1]) b = Transpose<perm = [0, 2, 1]>(a) c = Mul(w, h)
        d = Concat<axis = 0>([-1], [2], c) e = Reshape(x, d) y = MatMul(e, b)""",
    "empty_parts": """a = Slice(x, [2], [2], [1]) b = Relu(a) c = Slice(x, [5], [9], [2])
        d = Concat<axis = 1>(b, x) y = Concat<axis = 2>(c, d)""",
    "same_padding": """a = ConstantOfShape<value = float[1] {0.5}>([2, 2, 3, 4])
        y = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, a)""",
    "sizes_through_a_branch": """a = Greater(h, w) b = If(a) <
            then_branch = tall () => (int64[?] c) { c = Concat<axis = 0>([-1], h) },
            else_branch = wide () => (int64[?] d) { d = Concat<axis = 0>(w, [-1]) }>
        y = Reshape(x, b)""",
    "branches_of_other_sizes": """a = ReduceSum<keepdims = 0>(x) b = Greater(a, 0.0) c = If(b) <
            then_branch = yes () => (float[?, ?, ?, ?] d) { d = Concat<axis = 2>(x, x) },
            else_branch = no () => (float[?, ?, ?, ?] e) {
                f = Div(w, [2]) e = Slice(x, f, w, [3]) }>
        g = Shape<start = 2>(c) i = Concat<axis = 0>([-1], g) j = Reshape(c, i) y = Relu(j)""",
    "temporaries_in_both_branches": """a = ReduceSum<keepdims = 0>(x) b = Greater(a, 0.0)
        y = If(b) <then_branch = yes () => (float[?, ?, ?, ?] c) {
                d = Softmax(x) e = Softmax<axis = 1>(d) c = Softmax<axis = 2>(e) },
            else_branch = no () => (float[?, ?, ?, ?] f) {
                g = Softmax<axis = 1>(x) i = Softmax(g) f = Softmax<axis = 0>(i) }>""",
    "branches_that_are_constants": """a = ReduceSum<keepdims = 0>(x) b = Greater(a, 0.0)
        y = If(b) <then_branch = yes () => (float[?] c) { c = Identity([1.0, 2.0]) },
                   else_branch = no () => (float[?] d) { d = Identity([3.0, 4.0]) }>""",
    "constant_output": "a = Shape<start = 1, end = 2>(x) y = Cast<to = 1>(a)",
    "predicted_duration": """a = Abs(x) b = Ceil(a) c = ReduceMax<keepdims = 0>(b)
        d = Cast<to = 7>(c) e = Range(0, d, 1) f = Cast<to = 1>(e) g = Unsqueeze(x, [-1])
        y = Add(g, f)""",
    "bounds_from_data": """a = ReduceMin<keepdims = 0>(x) b = Cast<to = 7>(a) c = Unsqueeze(b, [0])
        d = Slice(x, c, [99], [2]) y = Flatten(d)""",
    "shape_from_data": """a = Sign(x) b = Abs(a) c = ReduceMax<keepdims = 0>(b) d = Cast<to = 7>(c)
        e = Mul(d, [0, -1, 2]) y = Reshape(x, e)""",
    "range_from_data": """a = ReduceMin<keepdims = 0>(x) b = ReduceMax<keepdims = 0>(x)
        y = Range(a, b, 0.5)""",
    "selected_by_data": """a = Greater(x, 1.5) b = NonZero(a) c = Transpose(b) d = GatherND(x, c)
        e = Shape(d) f = ConstantOfShape<value = float[1] {1}>(e) y = Add(d, f)""",
    "sequences": """a = SplitToSequence<axis = 1, keepdims = 0>(x) b = SequenceAt(a, -1) c = Neg(b)
        d = SequenceInsert(a, c, 0) e = SequenceInsert(d, b) f = SequenceErase(e, 1)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(f)""",
    "loop": """a, y = Loop(3, , x) <body = step (int64 i, bool c, float[?, ?, ?, ?] s)
            => (bool d, float[?, ?, ?, ?] t, float[?, ?, ?, ?] u) {
            d = Identity(c) e = Cast<to = 1>(i) t = Add(s, e) u = Mul(t, x) }>""",
    "scan": """a = ReduceSum<keepdims = 0>(x, [1]) b, y = Scan(a, x) <num_scan_inputs = 1,
            scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
            body = step (float[?, ?, ?] s, float[?, ?, ?] i)
            => (float[?, ?, ?] t, float[?, ?, ?] u) { t = Mul(s, i) u = Neg(t) }>""",
}


def model_of(nodes):
    constants = {}

    def name_literal(match):
        value = np.array(eval(match[0]))
        name = f"constant{len(constants)}"
        constants[name] = value.astype("float32") if "." in match[0] else value
        return name

    def name_operands(match):
        return re.sub(r"\[[-\d., ]+\]|(?<![\w.])-?\d[\d.]*", name_literal, match[0])

    text = f"{PRELUDE} doubled = Concat<axis = 2>(x, x) {nodes}"
    text = re.sub(r"(?<=[\w>])\([^()]*\)", name_operands, text)
    model = parse_model(f"(float[N, 2, H, W] x) => (float y) {{ {text} }}", 18, **constants)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def load(model, folder):
    build_library(model, folder / "model.so")
    return Session(folder / "model.so")


@pytest.mark.parametrize("name", CASES)
def test_one_library_is_right_at_all_sizes(name, tmp_path):
    model = model_of(CASES[name])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    reference = onnxruntime.InferenceSession(model.SerializeToString(), options)
    loaded = load(model, tmp_path)
    for shape in SHAPES:
        for x in (random_array(*shape), -random_array(*shape)):
            (expected,) = reference.run(None, {"x": x})
            np.testing.assert_allclose(loaded.run({"x": x})["y"], expected, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("nodes", "good", "bad", "complaint"),
    [
        (
            "a = Slice(x, [1], [99], [2], [2]) b = Tile(a, [1, 1, 2, 1]) y = Add(x, b)",
            (1, 2, 6, 3),
            (1, 2, 7, 3),
            r"Add 'y' cannot broadcast the shapes \[N, 2, H, W\] and",
        ),
        ("y = Reshape(x, [-1, 8])", (1, 2, 2, 2), (1, 2, 3, 3), "Reshape 'y' cannot reshape"),
        ("y = Squeeze(x, [0])", (1, 2, 3, 3), (2, 2, 3, 3), "Squeeze 'y' needs .* N == 1"),
        (
            "a = ConstantOfShape([1, 2, 3, 3]) y = Conv(x, a)",
            (1, 2, 3, 3),
            (1, 2, 1, 3),
            "Conv 'y' needs an input at least as large as its kernel",
        ),
        (
            """a = Equal(n, [1]) y = If(a) <
                then_branch = one () => (float[?, ?, ?] b) { b = Squeeze(x, [0]) },
                else_branch = more () => (float[?, ?, ?, ?] c) { c = Identity(x) }>""",
            (1, 2, 3, 3),
            (2, 2, 3, 3),
            "If 'y' could be compiled only for its then_branch",
        ),
        (
            "y = AveragePool<kernel_shape = [3, 2], strides = [3, 2]>(x)",
            (1, 2, 3, 4),
            (1, 2, 2, 4),
            "AveragePool 'y' needs an input at least as large as its window",
        ),
        (
            """a = Equal(n, [2]) b = If(a) <
                then_branch = two () => (int64[1] c) { c = Max(w, [1]) },
                else_branch = other () => (int64[1] d) { d = Add(w, [5]) }>
            y = Cast<to = 1>(b)""",
            (1, 2, 3, 0),
            (2, 2, 3, 0),
            "If 'b' was compiled for usual sizes",
        ),
    ],
    ids=["broadcast", "reshape", "squeeze", "convolution", "rank", "pool", "inside_a_branch"],
)
def test_a_size_that_does_not_fit_names_the_node(nodes, good, bad, complaint, tmp_path):
    loaded = load(model_of(nodes), tmp_path)
    before = loaded.run({"x": random_array(*good)})["y"]
    with pytest.raises(
        (SetupError, ValueError), match=f"^The model failed: {complaint}.* is not true.$"
    ):
        loaded.run({"x": random_array(*bad)})
    np.testing.assert_array_equal(loaded.run({"x": random_array(*good)})["y"], before)
