"""`tvm-miopen verify`, in this process."""

import ml_dtypes
import numpy as np
import onnx
import onnx_ir as ir
import pytest

from support.onnx_models import parse_model, random_array, two_layer_model
from tvm_miopen_fix import compile_onnx, sim
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.tools.verify.bisection import first_differing_node
from tvm_miopen_fix.tools.verify.comparison import TOLERANCES, compare
from tvm_miopen_fix.tools.verify.judging import Rule
from tvm_miopen_fix.tools.verify.reference import coarsest_type, expected_outputs

NAME = "serving/image:0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("verify")
    model = two_layer_model()
    onnx.save(model, path / "model.onnx")
    compile_onnx(str(path / "model.onnx"), str(path / "model.so"))
    model.graph.initializer[2].CopyFrom(
        onnx.numpy_helper.from_array(random_array(2, 4, 2, 2), "w2")
    )
    onnx.save(model, path / "retrained.onnx")
    onnx.save(parse_model("(float[1] x) => (float[1] y) { y = Relu(x) }"), path / "other.onnx")
    np.savez(path / "nan.npz", **{NAME: np.full((1, 3, 8, 8), np.nan, "float32")})
    np.savez(path / "in.npz", **{NAME: random_array(1, 3, 8, 8)})
    return path


@pytest.fixture
def verify(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def call(words):
        status = main(["verify", *words.split()])
        return status, "".join(capsys.readouterr())

    return call


def row(printed, output):
    return next(line for line in printed.splitlines() if line.startswith(output))


@pytest.mark.parametrize("options", ["", "--inputs in.npz", "--seed 7"])
def test_a_right_library_passes(verify, options):
    status, printed = verify(f"model.onnx model.so {options}")
    assert status == 0 and "matches ONNX Runtime" in printed and "that of float32" in printed
    assert (
        "RMS error" in printed and " 1.000000 " in row(printed, "file") and "Noise" not in printed
    )
    assert row(printed, "/head/[red]features").endswith("ok") and row(printed, "file").endswith(
        "ok"
    )


def test_a_library_of_other_weights_fails(verify):
    status, printed = verify("retrained.onnx model.so --find-node")
    assert status == 1 and "in 1 of 2 outputs" in printed
    assert row(printed, "/head/").endswith("ok") and "MISMATCH" in row(printed, "file")
    assert "compiled from other weights" in printed and "Noise is the RMS error" in printed
    assert verify("retrained.onnx model.so --tolerance 1e6")[0] == 0


def test_the_node_that_a_faulty_gpu_gets_wrong_is_found(verify):
    model = parse_model(
        """(float[4, 8] x) => (float[4, 8] y) {
            a = Relu(x)
            product = MatMul(a, w)
            b = Add(product, a)
            y = Sigmoid(b)
        }""",
        w=random_array(8, 8),
    )
    onnx.save(model, "product.onnx")
    compile_onnx("product.onnx", "product.so", kernels="miopen")  # A contest would catch it.
    with sim.fault("gemm"):
        status, printed = verify("product.onnx product.so --find-node")
    assert status == 1 and "The first node that differs is MatMul 'product'." in printed


def test_an_output_without_a_finite_value_is_pointed_out(verify):
    assert "'file' has no finite value" in verify("model.onnx model.so --inputs nan.npz")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("other.onnx model.so", "was not compiled from other.onnx"),
        ("model.so model.onnx", "is a compiled library, not an ONNX model"),
        (f"model.onnx model.so --shape {NAME}=1,3,9,9", "the model takes [1, 3, 8, 8]"),
        (f"model.onnx model.so --inputs in.npz --shape {NAME}=1,3,8,8", "Leave it out"),
    ],
)
def test_wrong_arguments(verify, words, message):
    status, printed = verify(words)
    assert status == 1 and message in printed


def floats(*values):
    return np.array(values, "float32")


BOXES_AND_SCORES = np.concatenate([np.full(4, 600.0), np.full(80, 0.01)]).astype("float32")


@pytest.mark.parametrize(
    ("actual", "expected", "problem"),
    [
        (floats(1, 2e-6, -3), floats(1, 0, -3), None),
        (floats(1e5, 0.1, -1e5), floats(1e5, 0, -1e5), None),
        (floats(np.nan, np.inf, 1), floats(np.nan, np.inf, 1), None),
        (floats(), floats(), None),
        (floats(1, np.nan), floats(1, 2), "1 of 2 values differ; [1] is nan and should be 2.0"),
        (floats(1, 2), floats(1, np.nan), "is 2.0 and should be nan"),
        (floats(-np.inf), floats(np.inf), "is -inf and should be inf"),
        (floats(3e38), floats(np.inf), "should be inf"),
        (floats(0, 0), floats(1e-9, 2e-9), "2 of 2"),
        (floats(-1e9, 1, 2, 3.1), floats(-1e9, 1, 2, 3), "[3] is 3.1"),
        (BOXES_AND_SCORES + np.float32(0.01), BOXES_AND_SCORES, "80 of 84"),
        (floats(1, 1), floats(1), "the shape should be [1]"),
        (floats(1).astype("float16"), floats(1), "the type should be float32"),
        (np.array([2**60 + 1]), np.array([2**60]), "1 of 1"),
        (np.array(True), np.array(False), "is True and should be False"),
    ],
)
def test_what_counts_as_a_mismatch(actual, expected, problem):
    found = compare("y", actual, expected, TOLERANCES["float32"]).problem
    assert found is None if problem is None else problem in found


@pytest.mark.parametrize(
    ("body", "fp16", "coarsest"),
    [
        ("y = Relu(x)", False, "float32"),
        ("y = Relu(x)", True, "float16"),
        ("h = Cast<to = 10>(x) y = Cast<to = 1>(h)", False, "float16"),
        ("h = Cast<to = 16>(x) y = Cast<to = 1>(h)", True, "bfloat16"),
    ],
)
def test_the_tolerance_follows_the_coarsest_type_inside(body, fp16, coarsest):
    model = ir.from_proto(parse_model(f"(float[1] x) => (float[1] y) {{ {body} }}"))
    assert coarsest_type(model, fp16=fp16) == coarsest


def test_bfloat16_has_a_reference():
    model = ir.from_proto(parse_model("(bfloat16[2] x) => (bfloat16[2] y) { y = Mul(x, x) }"))
    x = np.array([3, -0.5], ml_dtypes.bfloat16)
    assert compare("y", x * x, expected_outputs(model, {"x": x})["y"], 0).problem is None
    assert model.graph.inputs[0].dtype == ir.DataType.BFLOAT16


BRANCHING = """(float[2, 3] x) => (float[6] y) {
    a = Sin(x)
    side = Cos(a)
    unused = Sin(side)
    b = Tanh(a)
    size = Size(b)
    one = Constant<value = int64[1] {1}>()
    shape = Mul(size, one)
    c = Exp(b)
    d = Add(c, side)
    y = Reshape(d, shape)
}"""


@pytest.mark.parametrize(
    ("faulty", "instead"),
    [("Sin", "Abs"), ("Cos", "Abs"), ("Tanh", "Abs"), ("Exp", "Abs"), ("Add", "Sub")],
)
def test_bisection_finds_any_faulty_node(faulty, instead):
    inputs = {"x": random_array(2, 3)}

    def run_with_a_fault(part):
        for node in part.graph:
            node.op_type = instead if node.op_type == faulty else node.op_type
        return expected_outputs(part, inputs)

    steps = []
    model = ir.from_proto(parse_model(BRANCHING))
    culprit = first_differing_node(
        model,
        inputs,
        Rule.for_model(model, fp16=False),
        run_with_a_fault,
        lambda *s: steps.append(s),
    )
    assert culprit.node.op_type == faulty
    assert culprit.comparison.name == culprit.node.outputs[0].name
    assert len(steps) <= steps[0][1] == 4
