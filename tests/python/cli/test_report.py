"""What `tvm-miopen compile` says of slow kernels."""

import onnx

from support.onnx_models import parse_model
from tvm_miopen_fix.cli import main


def test_a_kernel_on_one_thread_is_named(tmp_path, capsys):
    graph = """(float[9] x, int64[500] at, float[500] more) => (float[9] y) {
        y = ScatterElements<reduction = "add">(x, at, more) }"""
    onnx.save(parse_model(graph), tmp_path / "model.onnx")
    assert main(["compile", str(tmp_path / "model.onnx"), "-o", str(tmp_path / "model.so")]) == 0
    line = "Slow (one thread): kernel scatterelements: its steps depend on each other."
    assert line in capsys.readouterr().out.splitlines()
