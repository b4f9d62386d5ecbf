"""What `tvm-miopen compile` says of products, sizes and slow kernels."""

import numpy as np
import onnx
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.cli import main


def test_a_kernel_on_one_thread_is_named(tmp_path, capsys):
    graph = """(float[9] x, int64[500] at, float[500] more) => (float[9] y) {
        y = ScatterElements<reduction = "add">(x, at, more) }"""
    onnx.save(parse_model(graph), tmp_path / "model.onnx")
    assert main(["compile", str(tmp_path / "model.onnx"), "-o", str(tmp_path / "model.so")]) == 0
    line = "Slow (one thread): kernel scatterelements1: its steps depend on each other."
    assert line in capsys.readouterr().out.splitlines()


def test_a_concat_of_very_many_inputs_is_not_slow(tmp_path):
    parts = ", ".join(["x", "z"] * 96 + ["x"])
    graph = f"(float[2, 3] x, float[2, 1] z) => (float[2, ?] y) {{ y = Concat<axis = 1>({parts}) }}"
    assert compile_onnx(parse_model(graph), tmp_path / "model.so").decisions == []
    x, z = random_array(2, 3), random_array(2, 1)
    y = Session(tmp_path / "model.so").run({"x": x, "z": z})["y"]
    np.testing.assert_array_equal(y, np.concatenate([x, z] * 96 + [x], 1))


@pytest.mark.parametrize(
    ("kernels", "dtype", "line"),
    [
        ("miopen", "float", "rocBLAS runs 1 matrix product."),
        ("own", "float", "Our own kernels run 1 matrix product."),
        ("own", "double", "Left to TVM: matmul float64[N * 2, 4] * float64[4, 4]: its types"),
    ],
)
def test_products_are_listed_with_plain_sizes(tmp_path, capsys, kernels, dtype, line):
    graph = f"""({dtype}[N, 8] x, {dtype}[4, 4] w) => ({dtype}[?, 4] y) {{
        rows = Reshape(x, shape)
        y = MatMul(rows, w) }}"""
    onnx.save(parse_model(graph, shape=np.array([-1, 4])), tmp_path / "model.onnx")
    words = [str(tmp_path / "model.onnx"), "-o", str(tmp_path / "model.so"), "--kernels", kernels]
    assert main(["compile", *words]) == 0
    printed = capsys.readouterr().out
    assert line in printed and "[N * 2, 4] * " in printed
