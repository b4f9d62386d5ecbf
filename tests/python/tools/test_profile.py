"""`tvm-miopen bench --profile`."""

import json

import onnx

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import compile_onnx
from tvm_miopen_fix.cli import main


def test_every_call_is_timed_with_its_bytes(tmp_path, capsys):
    model = parse_model(
        """(float[N, 4, 8, 8] x) => (float[N, 16] y) {
            a = Conv(x, w)
            b = Sigmoid(a)
            c = Conv(b, w)
            d = GlobalMaxPool(c)
            e = Flatten(d)
            y = MatMul(e, dense)
        }""",
        w=random_array(4, 4, 1, 1),
        dense=random_array(4, 16),
    )
    onnx.save(model, tmp_path / "model.onnx")
    compile_onnx(tmp_path / "model.onnx", tmp_path / "model.so")
    words = ["--profile", "--runs", "2", "--json", str(tmp_path / "bench.json")]
    assert main(["bench", str(tmp_path / "model.so"), *words]) == 0

    printed = capsys.readouterr().out
    profile = json.loads((tmp_path / "bench.json").read_text())["profile"]
    by_kind = {call["kind"]: call for call in profile}
    assert sum(call["calls"] for call in profile if call["kind"] == "convolution") == 2
    assert by_kind["convolution"]["bytes"] == 4 * (256 + 16 + 256)
    assert by_kind["matrix product"]["bytes"] == 4 * (4 + 64 + 16)
    assert any("max" in call["name"] for call in profile if call["kind"] == "kernel")
    totals = [call["time_ms"] * call["calls"] for call in profile]
    assert totals == sorted(totals, reverse=True) and totals[-1] > 0
    for call in profile:
        assert round(call["bytes_per_second"] * call["time_ms"] / 1e3) == call["bytes"]
        assert call["name"][:48] in printed
    assert "GB/s" in printed and "say nothing about a real GPU" in printed
