"""`tvm-miopen bench --profile`."""

import json

import numpy as np
import onnx
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session, compile_onnx, sim
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.tools.profiling.calls import Call
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

on_relax = pytest.mark.skipif(installed_generation() is RELAY, reason="Relay names no nodes")


def bench(library, *words):
    report = library.with_suffix(".json")
    assert main(["bench", str(library), "--profile", "--runs=1", f"--json={report}", *words]) == 0
    return json.loads(report.read_text())


def names_in(call):
    return [[name for _, name in nodes] for nodes in call["nodes"]]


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
        assert (Call(**call).title or call["name"][:48]) in printed
    assert "GB/s" in printed and "say nothing about a real GPU" in printed


@on_relax
@pytest.mark.parametrize("kernels", ["own", "auto"])
def test_each_call_has_its_nodes_flop_and_launches(tmp_path, capsys, kernels):
    model = parse_model(
        """(float[N, 4, 8] x) => (float[N, 4, 8] y) {
            first = MatMul(x, v)
            a = Relu(first)
            second = MatMul(a, w)
            b = Relu(second)
            y = Softmax(b)
        }""",
        v=random_array(8, 8),
        w=random_array(8, 8, seed=1),
    )
    model.graph.node[0].name = "[red]$x$\x1b[2J\n"
    compile_onnx(model, tmp_path / "model.so", kernels=kernels)
    result = bench(tmp_path / "model.so", "--shape=x=3,4,8")

    by_kind = {call["kind"]: call for call in result["profile"]}
    product = by_kind["matrix product"]
    assert names_in(product) == [[model.graph.node[0].name, "a"], ["second", "b"]]
    assert product["flop"] == 2 * 3 * 4 * 8 * 8
    assert round(product["flop_per_second"] * product["time_ms"] / 1e3) == product["flop"]
    assert names_in(by_kind["kernel"]) == [["y"]] and by_kind["kernel"]["flop"] is None
    printed = capsys.readouterr().out
    assert r"MatMul '[red]$x$\x1b[2J\n' + Relu, and 1 alike" in printed
    assert f"Launches   {result['launches']}\n" in printed

    with Session(tmp_path / "model.so", replay=False) as session:
        before = sim.counters()
        session.run({"x": random_array(3, 4, 8)})
        counted = sum(sim.counters()[name] - before[name] for name in ("launches", "gemms"))
    assert result["launches"] == counted


@on_relax
def test_only_the_branch_that_runs_is_named(tmp_path):
    model = parse_model(
        """(float[8] x) => (float[8] y) {
            before = Softmax(x)
            total = ReduceSum(before)
            is_negative = Less(total, zero)
            chosen = If(is_negative) <
                then_branch = g1 () => (float[8] never) { never = Softmax(before) },
                else_branch = g2 () => (float[8] always) { always = Softmax(before) }>
            y = Softmax(chosen)
        }""",
        zero=np.float32(0),
    )
    compile_onnx(model, tmp_path / "model.so")
    calls = [names for call in bench(tmp_path / "model.so")["profile"] for names in names_in(call)]
    assert sorted(names[0] for names in calls) == ["always", "before", "is_negative", "total", "y"]


@on_relax
def test_attention_is_named_by_its_softmax_and_has_its_flop(tmp_path):
    model = parse_model(
        """(float[N, 5, 8] q, float[N, 8, 7] k, float[N, 7, 4] v) => (float[N, 5, 4] y) {
            s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)
        }"""
    )
    compile_onnx(model, tmp_path / "model.so")
    (call,) = bench(tmp_path / "model.so", "--shape=q=3,5,8")["profile"]
    assert (call["kind"], names_in(call)) == ("attention", [["p", "s", "y"]])
    assert call["flop"] == 2 * 3 * 5 * 7 * (8 + 4)
    assert call["tensors"] == "float32[3, 5, 8] float32[3, 8, 7] float32[3, 7, 4] float32[3, 5, 4]"
