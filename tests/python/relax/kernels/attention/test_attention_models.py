"""Compiled attention: its range, its memory, its contest, and sizes that are rare."""

import numpy as np
import pytest

import tvm_miopen_fix
from support.attention_models import PLAIN, compare, heads, model_of
from support.onnx_models import random_array
from support.processes import run_python
from tvm_miopen_fix import Session, compile_onnx, sim
from tvm_miopen_fix.relax.kernels.attention import softmax


def inputs(kind="float", batch=2, queries=37, keys=70, depth=16, count=2):
    lengths = {"q": queries, "k": keys, "v": keys}
    return ", ".join(f"{kind}[{batch}, {count}, {n}, {depth}] {x}" for x, n in lengths.items())


def attended(q, k, v):
    scores = q.astype(float) @ k.astype(float).swapaxes(-1, -2)
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v.astype(float)


def run(model, request, folder, **options):
    compile_onnx(model, folder / "model.so", **options)
    with Session(folder / "model.so") as session:
        return session.run(request)["y"]


@pytest.mark.parametrize("kernels", ["auto", "miopen"])
@pytest.mark.parametrize("is_converted", [False, True])
def test_scores_may_exceed_float16(is_converted, kernels, tmp_path):
    request = heads(dtype="float16")
    request |= {name: request[name] * 200 for name in "qk"}
    assert np.abs(request["q"].astype(float) @ request["k"].swapaxes(-1, -2)).max() > 2**17
    kind, dtype = ("float", "float32") if is_converted else ("float16", "float16")
    model = model_of(inputs(kind), PLAIN, f"{kind}[] y")
    given = {name: x.astype(dtype) for name, x in request.items()}
    result = run(model, given, tmp_path, fp16=is_converted, kernels=kernels)
    np.testing.assert_allclose(result, attended(**request), atol=1e-2)


@pytest.mark.parametrize("sizes", [{"keys": 6}, {"depth": 4}])
def test_fp16_keeps_scores_wide_beside_a_product_that_is_too_short_for_it(sizes, tmp_path):
    request = heads(**sizes)
    request |= {name: np.round(request[name] * 300) for name in "qk"}
    model = model_of(inputs(**sizes), PLAIN)
    found, launches = compare(model, [request], tmp_path, fp16=True, kernels="own")
    assert (len(found), launches) == (1, 1)


@pytest.mark.parametrize("second", ["MatMul(p, v)", "Gemm<alpha = 0.5>(p, v, one)"])
def test_fp16_keeps_the_scores_of_a_gemm_wide(second, tmp_path):
    request = {name: x[0, 0] for name, x in heads().items()}
    request |= {name: np.round(request[name] * 300) for name in "qk"}
    given = ", ".join(f"float{list(x.shape)} {name}" for name, x in request.items())
    model = model_of(given, f"s = Gemm<transB = 1>(q, k) p = Softmax(s) y = {second}")
    found, _ = compare(model, [request], tmp_path, 2e-3, fp16=True)
    assert len(found) == 1


def test_an_overflow_in_one_of_the_merged_projections_names_it(tmp_path):
    body = """
        q = MatMul(x, small) k = MatMul(x, large) v = MatMul(x, small)
        kt = Transpose(k) s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, v)"""
    small = np.eye(16, dtype="float32") / 1000
    model = model_of("float[9, 16] x", body, small=small, large=small * 1e6)
    compile_onnx(model, tmp_path / "model.so", fp16=True)
    with Session(tmp_path / "model.so") as session:
        assert np.isnan(session.run({"x": np.full((9, 16), np.nan, "float32")})["y"]).all()
        with pytest.raises(ValueError, match=r"^The result of MatMul 'k' overflows"):
            session.run({"x": np.full((9, 16), 100, "float32")})


def test_many_small_weights_are_not_lost_in_float16(tmp_path):
    """Each is below the least float16, and together they are a ten-thousandth of the result."""
    q, k, v = (np.zeros((1, 1, length, 16), "float16") for length in (1, 4000, 4000))
    q[..., 0], k[0, 0, 0, 0], v[0, 0, 1:] = 1, 17.5, 1000
    model = model_of(inputs("float16", 1, 1, 4000, count=1), PLAIN, "float16[] y")
    result = run(model, {"q": q, "k": k, "v": v}, tmp_path, kernels="own")
    np.testing.assert_allclose(result, attended(q, k, v), rtol=2e-3)


@pytest.mark.parametrize("depth", [16, 320])
def test_empty_tensors(depth, tmp_path):
    compile_onnx(model_of(inputs("float", "b", "m", "n", depth), PLAIN), tmp_path / "model.so")
    with Session(tmp_path / "model.so") as session:
        for batch, queries, keys in [(0, 3, 3), (1, 0, 3), (1, 3, 0)]:
            result = session.run(heads(batch, queries, keys, depth))["y"]
            np.testing.assert_array_equal(result, np.zeros((batch, 2, queries, depth)))


def test_memory_grows_with_the_length_and_not_with_its_square(tmp_path):
    for depth, kind in [(16, "keys"), (320, "slices")]:
        model = model_of(inputs("float", 1, "n", "n", depth, count=1), PLAIN)
        (decision,) = compile_onnx(model, tmp_path / f"{depth}.so", kernels="own").decisions
        assert kind in decision.tilings[0]
    source = """
        import sys
        from support.attention_models import heads
        from tvm_miopen_fix import Session, sim
        length, depth = map(int, sys.argv[1:])
        session = Session(f"{depth}.so")
        sim.reset_peak()
        session.run(heads(1, length, length, depth, count=1))
        print(sim.counters()["peak_bytes"])
    """
    for depth in (16, 320):
        short, long = (
            int(run_python(source, n, depth, cwd=tmp_path, sim_options=["--no-launch"]).stdout)
            for n in (4096, 16384)
        )
        assert long <= 5 * short
        assert long < 4 * 16384**2 / 4  # A quarter of the scores.


def test_separate_products_compete_for_wide_heads(tmp_path):
    model = model_of(inputs(queries=33, depth=72), PLAIN)
    with sim.winner("own"):
        (decision,), _ = compare(model, [heads(queries=33, depth=72)], tmp_path)
    assert [tiling.startswith("slices") for tiling in decision.tilings] == [False, True]
    name = f"attention {decision.description}"
    (contest,) = (each for each in tvm_miopen_fix.stats()["contests"] if each["name"] == name)
    times = {candidate["name"]: candidate["time_ms"] for candidate in contest["candidates"]}
    assert tuple(times) == decision.tilings and min(times.values()) > 0
    assert contest["winner"] == min(times, key=times.get)


@pytest.mark.parametrize("keys", [2, 3])
def test_padding_does_not_take_the_place_of_the_last_key(keys, tmp_path):
    body = PLAIN.replace("p = Softmax(s)", "l = Tanh(s) p = Softmax(l)")
    compare(model_of(inputs(keys=keys), body), [heads(keys=keys)], tmp_path, kernels="own")


def test_a_wrong_kernel_is_found_and_set_aside(tmp_path, monkeypatch, capfd):
    step = softmax.OnlineSoftmax.step

    def reversed_step(self, logits):
        return step(self, logits[::-1])

    monkeypatch.setattr(softmax.OnlineSoftmax, "step", reversed_step)
    with sim.winner(0):
        compare(model_of(inputs(depth=72), PLAIN), [heads(depth=72)], tmp_path)
    assert "gives wrong results for attention" in capfd.readouterr().err


def test_a_large_mask_does_not_fail_the_check(tmp_path, capfd):
    body = PLAIN.replace(
        "p = Softmax(s)", "a = Sub(one, m) b = Mul(a, far) l = Add(s, b) p = Softmax(l)"
    )
    model = model_of(f"{inputs()}, float[2, 1, 37, 70] m", body, far=np.float32(-1e4))
    compare(model, [heads() | {"m": np.float32(random_array(2, 1, 37, 70) > 0)}], tmp_path)
    assert "wrong" not in capfd.readouterr().err


def test_the_check_allows_for_a_result_that_nearly_cancels(tmp_path):
    """At this size, the one result of the seeded data is 0.0004."""
    shapes = {"q": (1, 8), "k": (8, 148), "v": (148, 1)}
    given = ", ".join(f"float16{list(shape)} {name}" for name, shape in shapes.items())
    body = "s = MatMul(q, k) l = Mul(s, factor) p = Softmax(l) y = MatMul(p, v)"
    model = model_of(given, body, "float16[] y", factor=np.float16(0.35))
    q, k, v = (random_array(*shape).astype("float16") for shape in shapes.values())
    result = run(model, {"q": q, "k": k, "v": v}, tmp_path)
    np.testing.assert_allclose(result, attended(q * 0.35, k.T, v), atol=2e-3)


@pytest.mark.parametrize("size", [1e-7, 1e5])
def test_fp16_rounds_queries_after_an_unusual_scale(size, tmp_path):
    body = "r = Mul(q, factor) " + PLAIN.replace("MatMul(q,", "MatMul(r,")
    model, request = model_of(inputs(), body, factor=np.float32(0.25 / size)), heads()
    compare(model, [request | {"q": request["q"] * np.float32(size)}], tmp_path, 5e-3, fp16=True)


def test_fp16_leaves_constant_values_that_do_not_fit(tmp_path):
    request = heads()
    model = model_of(inputs().rpartition(", float")[0], PLAIN, v=request.pop("v") * 1e6)
    compare(model, [request], tmp_path, 2e-2, fp16=True)


def test_fp16_leaves_a_float16_model_its_type(tmp_path):
    body = """s = com.microsoft.FusedMatMul<transB = 1>(q, k) p = Softmax(s)
        y = com.microsoft.FusedMatMul(p, v)"""
    model, request = model_of(inputs("float16"), body, "float16[] y"), heads(dtype="float16")
    model.opset_import.add(domain="com.microsoft", version=1)
    result = run(model, request, tmp_path, fp16=True)
    assert result.dtype == "float16"
    np.testing.assert_allclose(result, attended(**request), atol=1e-2)
