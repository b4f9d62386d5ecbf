"""`verify` passes rounding and catches planted faults. ONNX Runtime stands in for the library."""

import functools
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.tools.verify.bisection import first_differing_node
from tvm_miopen_fix.tools.verify.comparison import Noise, compare
from tvm_miopen_fix.tools.verify.judging import Judge, Rule
from tvm_miopen_fix.tools.verify.noise import noisy_outputs
from tvm_miopen_fix.tools.verify.reference import expected_outputs

PRECISIONS = ["float32", "float16", "quantized"]
IMAGE = {"x": random_array(1, 8, 16, 16)}
TOKENS = {"x": random_array(64, 32)}


def rounded(precision, name):
    """Returns the nodes that make `name` of `name_exact`, as a model of this precision would."""
    return {
        "float32": f"{name} = Identity({name}_exact)",
        "float16": f"{name}_h = Cast<to = 10>({name}_exact) {name} = Cast<to = 1>({name}_h)",
        "quantized": f"""{name}_q, {name}_s, {name}_z = DynamicQuantizeLinear({name}_exact)
            {name} = DequantizeLinear({name}_q, {name}_s, {name}_z)""",
    }[precision]


def convolutions(precision, padding="constant"):
    """`padding` is that of the second of three layers."""
    layers = "".join(
        f"""{rounded(precision, f"x{k}")}
        p{k} = Pad<mode = "{padding if k == 1 else "constant"}">(x{k}, pads)
        c{k} = Conv(p{k}, w{k})
        x{k + 1}_exact = Tanh(c{k})
        """
        for k in range(3)
    )
    graph = f"""(float[1, 8, 16, 16] x) => (float[1, 8, 16, 16] y) {{
        x0_exact = Identity(x) {layers} y = Identity(x3_exact) }}"""
    weights = {f"w{k}": random_array(8, 8, 3, 3, seed=k) / 8 for k in range(3)}
    return ir.from_proto(parse_model(graph, pads=np.array([0, 0, 1, 1] * 2), **weights))


def sensitive(precision):
    """Sharp attention magnifies rounding beyond any fixed tolerance, in a few of the rows."""
    graph = f"""(float[64, 32] x) => (float[64, 32] y) {{
        a_exact = MatMul(x, u) {rounded(precision, "a")}
        b_exact = MatMul(a, keys) {rounded(precision, "b")}
        c_exact = Softmax(b) {rounded(precision, "c")}
        d_exact = MatMul(c, values) {rounded(precision, "d")}
        y = MatMul(d, w)
    }}"""
    u, keys, values, w = (random_array(32, 32, seed=k) / 6 for k in range(4))
    sharpness = 80 if precision == "float16" else 6
    return ir.from_proto(parse_model(graph, u=u, keys=keys * sharpness, values=values, w=w))


def nudged(inputs, size):
    """Other last bits, which make some values round the other way."""
    x = inputs["x"]
    return {"x": x * (1 + size * random_array(*x.shape, seed=9))}


@dataclass
class Case:
    judge: Judge
    expected: np.ndarray
    actual: np.ndarray  # Of a right library.

    def problem(self, actual):
        return self.judge.compare({"y": actual})[0].problem


@functools.cache
def case(make, precision):
    inputs, is_fp16 = IMAGE if make is convolutions else TOKENS, precision == "float16"
    library = model = make(precision)
    if is_fp16:  # As with --fp16: the same weights, and no casts in the model.
        model = library.clone()
        for node in model.graph:
            if node.op_type == "Cast":
                node.op_type = "Identity"
                node.attributes.clear()
    expected = expected_outputs(model, inputs)
    actual = expected_outputs(library, nudged(inputs, 3e-4 if precision == "quantized" else 1e-7))
    judge = Judge(model, inputs, expected, Rule.for_model(model, fp16=is_fp16))
    return Case(judge, expected["y"], actual["y"])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_rounding_passes(precision):
    right = case(convolutions, precision)
    assert (right.actual != right.expected).any() and right.problem(right.actual) is None


@pytest.mark.parametrize("precision", ["float16", "quantized"])
def test_rounding_passes_where_the_model_magnifies_it(precision):
    right = case(sensitive, precision)
    assert compare("y", right.actual, right.expected, 4e-2).problem
    (comparison,) = right.judge.compare({"y": right.actual})
    assert comparison.problem is None and comparison.rms < 2 * comparison.noise


FAULTS = {
    "a zeroed channel": (np.s_[:, 3], lambda right: 0),
    "a channel 10% off": (np.s_[:, 3], lambda right: right * 1.1),
    "a shifted row": (np.s_[:, :, 7], lambda right: np.roll(right, 1, -1)),
    "a row 10% off": (np.s_[:, :, 7], lambda right: right * 1.1),
    "an edge 10% off": (np.s_[..., -1], lambda right: right * 0.9),
    "one gross value": (np.s_[0, 1, 2, 3], lambda right: right + 1),
    "one NaN": (np.s_[0, 1, 2, 3], lambda right: np.nan),
    "one infinity": (np.s_[0, 1, 2, 3], lambda right: np.inf),
}


def planted(right, place, fault):
    wrong = right.copy()
    wrong[place] = fault(right[place])
    return wrong


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_planted_fault_is_caught(precision, fault):
    right = case(convolutions, precision)
    assert right.problem(planted(right.actual, *FAULTS[fault]))


@pytest.mark.parametrize("padding", ["edge", "reflect"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_wrong_padding_in_an_inner_layer_is_caught(precision, padding):
    wrong = expected_outputs(convolutions(precision, padding), IMAGE)["y"]
    assert case(convolutions, precision).problem(wrong)


@pytest.mark.parametrize("place", [np.s_[:, 5], np.s_[5]])
@pytest.mark.parametrize("precision", ["float16", "quantized"])
def test_noise_does_not_hide_a_zeroed_slice(precision, place):
    right = case(sensitive, precision)
    assert right.problem(planted(right.actual, place, lambda _: 0))


def test_a_slice_within_the_tolerance_is_caught_and_named():
    right = case(convolutions, "float16")
    wrong = planted(right.actual, np.s_[:, 3], lambda channel: channel * 1.04)
    assert compare("y", wrong, right.expected, 4e-2).problem is None
    assert right.problem(wrong).startswith("the errors in [0, 3, :, :] average")


def test_noise_excuses_a_lone_row_of_a_quantized_model_but_no_lone_channel():
    right = case(sensitive, "quantized")
    noisiest = np.abs(right.actual - right.expected).sum(1).argmax()
    assert not right.problem(planted(right.expected, noisiest, lambda _: right.actual[noisiest]))
    assert "[:, 5]" in right.problem(planted(right.expected, np.s_[:, 5], lambda x: x * 1.06))


def test_quantized_outputs_may_differ_by_a_step_here_and_there():
    graph = """(float[64, 32] x) => (uint8[64, 32] y, int64[64, 1] best) {
        y, scale, zero = DynamicQuantizeLinear(x)
        best = ArgMax<axis = 1>(x)
    }"""
    model = ir.from_proto(parse_model(graph))
    expected = expected_outputs(model, TOKENS)
    judge = Judge(model, TOKENS, expected, Rule.for_model(model, fp16=False))

    def differs(name, place, steps):
        wrong = planted(expected[name], place, lambda right: right + steps)
        return any(c.problem for c in judge.compare({**expected, name: wrong}))

    assert not differs("y", np.s_[3, 4], 1)
    assert differs("y", np.s_[3, 4], 3) and differs("y", np.s_[:, 4], 1)
    assert differs("best", np.s_[3], 1)


@pytest.mark.parametrize(
    ("dtype", "precision", "size"),
    [("float16", "float16", 4e-4), ("float", "float32", 1e-6), ("double", "float64", 2e-15)],
)
def test_noise_has_the_size_of_the_precision_also_in_a_branch(dtype, precision, size):
    graph = f"""({dtype}[64, 32] x, {dtype}[32, 32] w, bool c) => ({dtype}[64, 32] y) {{
        y = If(c) <
            then_branch = g1 () => ({dtype}[64, 32] a) {{ a = MatMul(x, w) }},
            else_branch = g2 () => ({dtype}[64, 32] b) {{ b = Neg(x) }}>
    }}"""
    model = ir.from_proto(parse_model(graph))
    x, w = (random_array(rows, 32).astype(precision) for rows in (64, 32))
    inputs = {"x": x, "w": w, "c": np.array(True)}
    runs = noisy_outputs(model, inputs, precision)
    assert size / 3 < compare("y", next(runs)["y"], next(runs)["y"], 0).rms < size * 3


def test_noise_that_drowns_the_output_excuses_nothing():
    expected, noise = random_array(32, 32), Noise()
    noise.add(random_array(32, 32, seed=1), expected)
    assert noise.rms > 1 and compare("y", expected * 0, expected, 4e-2, noise).problem


def test_the_rms_error_and_the_cosine_leave_out_what_is_not_finite():
    found = compare("y", np.float32([3, 0, np.inf]), np.float32([3, 4, np.inf]), 1)
    assert (found.rms, found.cosine) == pytest.approx((4 / 5, 3 / 5))


def test_bisection_passes_over_rounding_to_the_fault():
    model = sensitive("quantized")
    inputs, last = nudged(TOKENS, 1e-4), model.graph[-1].outputs[0].name

    def run(part, is_faulty=True):
        outputs = expected_outputs(part, inputs)
        if is_faulty and last in outputs:
            outputs[last][:, 5] = 0
        return outputs

    def culprit(rule, runner):
        found = first_differing_node(model, TOKENS, rule, runner, lambda *_: None)
        return found and found.node.outputs[0].name

    rule = Rule.for_model(model, fp16=False)
    assert culprit(rule, run) == last != culprit(Rule(rule.tolerance), run)
    assert culprit(rule, functools.partial(run, is_faulty=False)) is None
