"""Attention becomes one kernel however it is spelled, and what only resembles it stays right."""

import numpy as np
import pytest

from support.attention_models import compare, heads, model_of
from support.onnx_models import random_array

HEADS = "float[2, 2, 37, 16] q, float[2, 2, 70, 16] k, float[2, 2, 70, 16] v, bool[2, 1, 37, 70] m"
SCORES = "kt = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, kt)"
WEIGH = "p = Softmax(l) y = MatMul(p, v)"
SHAPES = {
    **{"flat": [4, -1, 70], "flat_v": [4, 70, 16], "back": [2, 2, 37, 70], "grid": [4, 37, 7, 10]},
    **{"other_rows": [2, 2, 70, 37], "start": [0], "end": [35], "last": [3], "keys": [2]},
    **{"in_front": [0, 0, 0, 1, 0, 0, 0, 0], "one_key": [0, 0, 1, 0, 0, 0, 0, 0]},
    "backwards": range(69, -1, -1),
}
FUSED = {
    "scale on both operands": f"""
        a = Mul(q, half) t = Transpose<perm = [0, 1, 3, 2]>(k) b = Mul(half, t)
        l = MatMul(a, b) {WEIGH}""",
    "added mask of the lowest number": f"""
        {SCORES} d = Div(s, four) added = Where(m, zero, lowest) l = Add(added, d) {WEIGH}""",
    "guard against NaN": f"""
        {SCORES} l = Where(m, s, hidden) w = Softmax(l) bad = IsNaN(w) p = Where(bad, zero, w)
        y = MatMul(p, v)""",
    "no guard": f"{SCORES} l = Where(m, s, hidden) {WEIGH}",
    "masked before and after": f"""
        {SCORES} l = Where(m, s, lowest) w = Softmax(l) p = Where(m, w, zero) y = MatMul(p, v)""",
    "capped": f"{SCORES} d = Div(s, four) t = Tanh(d) l = Mul(t, four) {WEIGH}",
    "heads in the batch, and a bias by row and column": f"""
        {SCORES} g = Reshape(s, grid) r = Add(g, row_bias) c = Add(r, column_bias)
        l = Reshape(c, flat) p = Softmax(l) f = Reshape(v, flat_v) y = MatMul(p, f)""",
    "scores used scaled and unscaled": f"{SCORES} d = Mul(s, half) l = Max(d, s) {WEIGH}",
    "values first": f"""
        {SCORES} p = Softmax(s) pt = Transpose<perm = [0, 1, 3, 2]>(p)
        vt = Transpose<perm = [0, 1, 3, 2]>(v) y = MatMul(vt, pt)""",
}
NOT_FUSED = {
    "softmax over the queries": f"{SCORES} p = Softmax<axis = 2>(s) y = MatMul(p, v)",
    "transposed scores": """
        qt = Transpose<perm = [0, 1, 3, 2]>(q) s = MatMul(k, qt)
        l = Transpose<perm = [0, 1, 3, 2]>(s) p = Softmax(l) y = MatMul(p, v)""",
    "rows cut anew": f"""
        {SCORES} r = Reshape(s, other_rows) w = Softmax(r) p = Reshape(w, back) y = MatMul(p, v)""",
    "some of the weights": f"""
        {SCORES} w = Softmax(s) p = Slice(w, start, end, last) some = Slice(v, start, end, keys)
        y = MatMul(p, some)""",
    "masked only after": f"{SCORES} w = Softmax(s) p = Where(m, w, zero) y = MatMul(p, v)",
    "a mild mask before and after": f"""
        {SCORES} l = Where(m, s, zero) w = Softmax(l) p = Where(m, w, zero) y = MatMul(p, v)""",
    "padded scores": f"""
        {SCORES} l = Pad(s, in_front) p = Softmax(l) more = Pad(v, one_key) y = MatMul(p, more)""",
    "gathered scores": f"{SCORES} l = Gather<axis = 3>(s, backwards) {WEIGH}",
    "weights used again": f"""
        {SCORES} p = Softmax(s) a = MatMul(p, v) b = ReduceMax<axes = [3]>(p) y = Add(a, b)""",
}


def run(body, folder):
    constants = {name: np.int64(shape) for name, shape in SHAPES.items()}
    constants |= {"row_bias": random_array(37, 7, 1), "column_bias": random_array(37, 1, 10)}
    mask = random_array(2, 1, 37, 70) > 0
    mask[0, 0, 3], mask[1, 0, 5, :64] = False, False
    model = model_of(HEADS, body, **{k: x for k, x in constants.items() if k in body})
    return compare(model, [heads() | {"m": mask}], folder, kernels="own")


@pytest.mark.parametrize("name", FUSED)
def test_a_spelling_takes_one_launch(name, tmp_path):
    found, launches = run(FUSED[name], tmp_path)
    assert (len(found), launches) == (1, 1)


@pytest.mark.parametrize("name", NOT_FUSED)
def test_a_lookalike_is_left_alone(name, tmp_path):
    assert run(NOT_FUSED[name], tmp_path)[0] == []


@pytest.mark.parametrize("fp16", [False, True])
def test_a_block_with_symbolic_sizes_takes_three_launches(fp16, tmp_path):
    """Its keys have no bias, as in Whisper. In float16, a fourth kernel rounds the input."""
    body = """
        a = MatMul(x, wq) aq = Add(a, bq) scaled = Mul(aq, half) b = MatMul(x, wk)
        c = MatMul(x, wv) cv = Add(bv, c)
        rq = Reshape(scaled, split) rk = Reshape(b, split) rv = Reshape(cv, split)
        q = Transpose<perm = [0, 2, 1, 3]>(rq) k = Transpose<perm = [0, 2, 3, 1]>(rk)
        v = Transpose<perm = [0, 2, 1, 3]>(rv)
        s = MatMul(q, k) p = Softmax(s) o = MatMul(p, v)
        t = Transpose<perm = [0, 2, 1, 3]>(o) joined = Reshape(t, join) y = MatMul(joined, wo)"""
    weights = {f"w{n}": random_array(24, 24, seed=k) / 5 for k, n in enumerate("qkvo")}
    weights |= {"bq": random_array(24), "bv": random_array(24, seed=1)}
    shapes = {"split": np.int64([0, 0, 3, 8]), "join": np.int64([0, 0, 24])}
    model = model_of("float[b, n, 24] x", body, **weights, **shapes)
    requests = [{"x": random_array(*shape, 24)} for shape in [(1, 1), (2, 70)]]
    found, launches = compare(
        model, requests, tmp_path, 5e-3 if fp16 else 1e-5, fp16=fp16, kernels="own"
    )
    assert found[0].description.startswith(f"float{16 if fp16 else 32}[b, 3, n, 8] on ")
    assert launches == 3 + fp16


def test_a_mask_may_have_symbols_of_its_own(tmp_path):
    inputs = "float[b, 2, m, 16] q, float[b, 2, n, 16] k, float[c, 2, o, 16] v, float[d, 1, 1, p] x"
    model = model_of(inputs, f"{SCORES} l = Add(s, x) {WEIGH}")
    requests = [
        heads() | {"x": random_array(batch, 1, 1, keys)} for batch, keys in [(1, 1), (2, 70)]
    ]
    assert compare(model, requests, tmp_path, kernels="own")[1] == 1


def test_causal_attention_with_grouped_heads(tmp_path):
    inputs = "float[1, m, 64] q, float[1, n, 32] k, float[1, n, 32] v"
    body = "y = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v)"
    requests = [
        {
            "q": random_array(1, m, 64),
            "k": random_array(1, n, 32),
            "v": random_array(1, n, 32, seed=1),
        }
        for m, n in [(3, 200), (200, 65), (193, 193)]
    ]
    assert compare(model_of(inputs, body, opset=23), requests, tmp_path, kernels="own")[1] == 1


def test_one_weight_that_is_stretched_over_the_keys(tmp_path):
    inputs = "float[2, 2, 37, 16] q, float[2, 2, n, 16] k, float[2, 2, 70, 16] v"
    body = f"{SCORES} w = Softmax(s) p = Expand(w, back) y = MatMul(p, v)"
    model = model_of(inputs, body, back=np.int64(SHAPES["back"]))
    compare(model, [heads() | {"k": heads(keys=1)["k"]}], tmp_path, kernels="own")


def test_attention_ends_a_branch_and_feeds_another(tmp_path):
    second = "again = MatMul(t, u) w = Softmax(again) z = MatMul(w, t)"
    body = f"""y = If(c) <
        then_branch = g () => (float[] z) {{
            {SCORES} p = Softmax(s) o = MatMul(p, v) t = Transpose<perm = [0, 1, 3, 2]>(o)
            u = Identity(q) {second}
        }},
        else_branch = h () => (float[] r) {{ r = Transpose<perm = [0, 1, 3, 2]>(q) }}>"""
    request = heads() | {"m": np.ones((2, 1, 37, 70), bool), "c": np.array(True)}
    found, _ = compare(model_of(f"{HEADS}, bool c", body), [request], tmp_path, kernels="own")
    assert len(found) == 2


def test_heads_are_read_through_a_slice_of_symbolic_length(tmp_path):
    inputs = "float[2, 2, 37, 16] q, float[2, 2, n, 16] x"
    body = f"""
        k = Slice(x, second, far, axis, second) v = Identity(k) {SCORES} l = Identity(s) {WEIGH}"""
    model = model_of(inputs, body, second=np.int64([2]), far=np.int64([2**62]), axis=np.int64([2]))
    request = {"q": heads()["q"], "x": heads()["k"]}
    assert compare(model, [request], tmp_path, kernels="own")[1] == 1
