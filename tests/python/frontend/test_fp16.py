"""`compile --fp16`: what is narrowed, what must not be, and that the result still matches."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.frontend.onnx.fp16.conversion import convert_to_float16
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.tools.verify.comparison import compare
from tvm_miopen_fix.tools.verify.reference import expected_outputs

X = random_array(1, 4, 8, 8)
W = random_array(4, 4, 1, 1) / 2


def network(body, **initializers):
    """`body` turns `a`, the result of a convolution, into `y`."""
    graph = f"(float[1, 4, 8, 8] x) => (float[] y) {{ a = Conv(x, w) {body} }}"
    model = parse_model(graph, **({"w": W} | initializers))
    model.opset_import.add(domain="com.microsoft", version=1)
    return onnx.shape_inference.infer_shapes(model)


def converted(proto, tolerance=1e-2):
    """The operators that compute in float16, once the result has been checked."""
    model = ir.from_proto(proto)
    expected = expected_outputs(model, {"x": X})["y"]
    convert_to_float16(model)
    onnx.shape_inference.infer_shapes(ir.to_proto(model), check_type=True, strict_mode=True)
    assert compare("y", expected_outputs(model, {"x": X})["y"], expected, tolerance).problem is None
    narrow = (n for n in model.graph.all_nodes() if n.outputs[0].dtype == ir.DataType.FLOAT16)
    return " ".join(node.op_type for node in narrow if node.op_type != "Cast")


def scalar(value):
    return np.float32(value)


CASES = {
    "between convolutions": (
        "s = Sigmoid(a) m = Mul(a, s) r = Add(m, a) p = MaxPool<kernel_shape = [2, 2]>(r) "
        "y = Conv(p, w)",
        {},
        "Conv Sigmoid Mul Add MaxPool Conv",
    ),
    "fused by ONNX Runtime": (
        'f = com.microsoft.FusedConv<activation = "Relu">(a, w, , a) y = Conv(f, w)',
        {},
        "Conv FusedConv Conv",
    ),
    "boxes after the last": (
        "s = Sigmoid(a) y = Add(s, grid)",
        {"grid": np.arange(8, dtype="float32") + 4001},
        "Conv",
    ),
    "a transform of boxes": (
        "r = Reshape(a, rows) b = Add(r, far) y = MatMul(b, corners)",
        {"rows": np.array([-1, 4]), "far": scalar(4001), "corners": np.eye(4, dtype="float32")},
        "Conv",
    ),
    "a sampling grid": (
        "t = Reshape(a, points) g = Tanh(t) r = Relu(a) s = GridSample(r, g) y = Conv(s, w)",
        {"points": np.array([1, 16, 8, 2])},
        "Conv Relu Conv",
    ),
    "a scale": (
        'r = Resize<mode = "nearest">(a, , scales) y = Conv(r, w)',
        {"scales": np.array([1, 1, 1.5, 1.5], "float32")},
        "Conv Resize Conv",
    ),
    "sizes as reals": (
        "s = Shape(a) f = Cast<to = 1>(s) g = Mul(f, k) n = ReduceMax(g) d = Div(a, n) "
        "e = Mul(d, k) y = Conv(e, w)",
        {"k": scalar(60000)},
        "Conv Conv",
    ),
    "a square": (
        "b = Mul(a, k) q = Mul(b, b) r = Sqrt(q) y = Conv(r, w)",
        {"k": scalar(1000)},
        "Conv Mul Conv",
    ),
    "a mask": (
        "m = Mul(x, k) z = Min(m, zero) s = Add(a, z) p = Softmax(s) y = Conv(p, w)",
        {"k": scalar(1e9), "zero": scalar(0)},
        "Conv Conv",
    ),
    "a tiny factor for one channel": (
        "m = Mul(a, k) r = Relu(m) y = Conv(r, w)",
        {"k": np.float32([1, 1, 1, 1e-9]).reshape(4, 1, 1)},
        "Conv Conv",
    ),
    "a vanishing bias": ("y = Conv(a, w, b)", {"b": np.full(4, 1e-9, "float32")}, "Conv Conv"),
    "a branch": (
        "y = If(yes) <then_branch = t () => (float[] p) { p = Conv(a, w) }, "
        "else_branch = e () => (float[] q) { q = Relu(a) }>",
        {"yes": np.array(True)},
        "Conv Conv",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_computes_in_float16(name):
    body, initializers, narrow = CASES[name]
    assert converted(network(body, **initializers)) == narrow


@pytest.mark.parametrize(
    ("before", "narrow"),
    [("b = Identity(a)", "Conv Identity Mul Add Conv"), ("", "Conv Conv")],
    ids=["alone", "after a convolution"],
)
def test_a_variance_beyond_float16_does_no_harm(before, narrow):
    ones = np.ones(4, "float32")
    body = f"{before} n = BatchNormalization({'b' if before else 'a'}, g, g, g, v) y = Conv(n, u)"
    assert converted(network(body, w=W * 1000, u=W, g=ones, v=ones * 1e6)) == narrow


@pytest.mark.parametrize(("factor", "words"), [(1e6, "ends at 65504"), (1e-7, "too small")])
def test_a_weight_that_does_not_fit_is_reported_and_kept(factor, words, caplog):
    assert converted(network("y = Conv(a, odd)", odd=W * scalar(factor))) == "Conv"
    assert "Conv 'y' stays in float32: its weight 'odd'" in caplog.text and words in caplog.text


def test_the_command_compiles_what_verify_accepts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    body = """n = BatchNormalization(a, g, g, g, g) r = Relu(n) c = Conv(r, w) s = Add(c, r)
        p = GlobalAveragePool(s) f = Flatten(p) l = Gemm(f, dense) y = Softmax(l)"""
    onnx.save(network(body, g=np.ones(4, "float32"), dense=random_array(4, 3)), "model.onnx")
    assert main(["compile", "model.onnx", "-o", "model.so", "--fp16", "--layout", "NHWC"]) == 0
    assert "float16[1, " in capsys.readouterr().out
    manifest = read_manifest(tmp_path / "model.so")
    assert (manifest.fp16, manifest.layout) == (True, "nhwc")
    assert [spec.dtype for spec in (*manifest.inputs, *manifest.outputs)] == ["float32"] * 2
    assert main(["verify", "model.onnx", "model.so"]) == 0
    assert main(["verify", "model.onnx", "model.so", "--tolerance", "1e-6"]) == 1
