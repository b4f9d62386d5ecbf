"""`compile --fp16`: an overflow is an error that names the node, and `--keep-fp32` is its fix."""

import re

import numpy as np
import onnx
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session, compile_onnx, sim
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.library.manifest import read_manifest

ONES = np.ones((1, 8, 2, 2), "float32")
WEIGHTS = {
    "large": np.full((8, 8, 1, 1), 40, "float32"),
    "small": np.full((8, 8, 1, 1), 2**-13, "float32"),
    "same": np.eye(8, dtype="float32").reshape(8, 8, 1, 1),
    "ones": np.ones(8, "float32"),
    "thousand": np.float32(1000),
}
TWO_LAYERS = "a = Conv(x, large) r = Relu(a) b = Conv(r, small) y = Relu(b)"


def network(body, inputs="float[1, 8, 2, 2] x", outputs="float[] y", **constants):
    used = {name: array for name, array in WEIGHTS.items() if name in body}
    return parse_model(f"({inputs}) => ({outputs}) {{ {body} }}", **used, **constants)


@pytest.fixture
def converted(tmp_path):
    def open_session(model, **options):
        compile_onnx(model, tmp_path / "model.so", fp16=True, **options)
        return Session(tmp_path / "model.so")

    return open_session


def test_the_error_names_the_node_and_its_advice_gives_the_right_result(converted):
    with converted(network(TWO_LAYERS)) as session:
        for _ in range(3):
            with pytest.raises(
                ValueError, match=r"^The result of Conv 'a' overflows float16"
            ) as error:
                session.run({"x": ONES * 255})
            with pytest.raises(ValueError, match="result of Conv 'a' overflows float16"):
                session.run({"x": ONES * -255})  # The Relu would make it a plausible 0.
            np.testing.assert_array_equal(session.run({"x": ONES * 192})["y"], ONES * 60)
        with pytest.raises(ValueError, match=r"input 'x' of Conv 'a' overflows.*--keep-fp32 a "):
            session.run({"x": ONES * 65520})
    advised = re.findall(r"--keep-fp32 (\w+)", str(error.value))
    assert advised == ["a", "b"]
    with converted(network(TWO_LAYERS), keep_fp32=advised) as session:
        np.testing.assert_allclose(session.run({"x": ONES * 255})["y"], ONES * 81600 / 1024)


@pytest.mark.parametrize(
    ("middle", "value", "blamed"),
    [
        ("m = Add(a, a)", 40000, "Add 'm'"),
        ("r = Relu(a) m = Mul(r, thousand)", 100, "Mul 'm'"),
        ("m = Mul(a, thousand)", 100, "Conv 'a' or Mul 'm'"),
        ("m = BatchNormalization(a, thousands, ones, ones, ones)", 100, "Conv 'a' or Batch"),
        ("m = Exp(a)", 12, "input 'm' of Conv 'y'"),
        ("m = Mul(a, a)", 256, "input 'm' of Conv 'y'"),
    ],
)
def test_other_nodes_that_overflow(middle, value, blamed, converted):
    extra = {"thousands": WEIGHTS["ones"] * 1000} if "thousands" in middle else {}
    with converted(network(f"a = Conv(x, same) {middle} y = Conv(m, small)", **extra)) as session:
        assert np.isfinite(session.run({"x": ONES})["y"]).all()
        with pytest.raises(ValueError, match=blamed):
            session.run({"x": ONES * value})


def test_an_overflow_that_miopen_clamps(converted):
    body = "a = ConvTranspose<strides = [1, 2]>(x, taps) y = Conv(a, eighth)"
    weights = {"taps": np.ones((8, 1, 1, 3), "float32"), "eighth": np.float32([[[[1 / 8]]]])}
    with converted(network(body, **weights)) as session:
        assert session.run({"x": ONES * 2048})["y"].max() == 4096
        with pytest.raises(ValueError, match="ConvTranspose 'a'"):
            session.run({"x": ONES * 5000})


def test_a_dead_channel_does_not_keep_the_scales_of_others_out_of_the_weights(converted):
    body = "a = Conv(x, large) y = BatchNormalization<epsilon = 0.0>(a, gamma, ones, ones, ones)"
    gamma = np.float32([1e-8, *[2**-10] * 7])
    with converted(network(body, gamma=gamma)) as session:
        y = session.run({"x": ONES * 255})["y"]
    np.testing.assert_allclose(y[0, :, 0, 0] - 1, 81599 * gamma, 2e-3)


@pytest.mark.parametrize(
    ("scales", "factor", "keep"),
    [([1e-8, 0], 1e8, []), ([1e-7, 0], 1e4, ["y"]), ([1e-9, 1e5], 1, [])],
    ids=["next_layer_does_not_fit", "next_layer_is_kept", "own_layer_does_not_fit"],
)
def test_a_dead_channel_stays_in_float32_beside_a_layer_that_does(scales, factor, keep, converted):
    body = """a = Conv(x, same) n = BatchNormalization<epsilon = 0.0>(a, gamma, zeros, zeros, ones)
        r = Clip(n, , thousand) y = Conv(r, w)"""
    gamma, zeros = np.float32(scales * 4), np.zeros(8, "float32")
    model = network(body, gamma=gamma, zeros=zeros, w=WEIGHTS["same"] * np.float32(factor))
    with converted(model, keep_fp32=keep) as session:
        y = session.run({"x": ONES})["y"][0, :, 0, 0]
    np.testing.assert_allclose(y, np.minimum(gamma, 1000) * factor, 2e-3, 1e-8)


def test_a_computed_weight_that_does_not_fit(converted):
    model = network("u = Mul(large, thousand) w = Add(u, u) y = Conv(x, w)")
    with converted(model) as session, pytest.raises(ValueError, match="Conv 'y' overflows"):
        session.run({"x": ONES / 1000})


def test_nan_passes_and_an_infinite_input_cannot_hide_an_overflow(converted):
    with converted(network(TWO_LAYERS)) as session:
        x = ONES.copy()
        x[..., 0, 0] = np.nan
        y = session.run({"x": x})["y"]
        assert np.isnan(y[0, 0, 0, 0]) and y[0, 0, 1, 1] == 320 / 1024
        with pytest.raises(ValueError, match="result of Conv 'a'"):
            session.run({"x": x * 255})
        x[..., 0, 0] = np.inf
        with pytest.raises(ValueError, match="input 'x' of Conv 'a'"):
            session.run({"x": x})


def test_nan_in_one_input_hides_no_overflow_elsewhere_or_later(converted):
    body = f"{TWO_LAYERS} c = Conv(other, large) z = Conv(c, small)"
    inputs = "float[1, 8, 2, 2] x, float[1, 8, 2, 2] other"
    with converted(network(body, inputs, "float[] y, float[] z")) as session:
        x = ONES.copy()
        x[..., 0, 0] = np.nan
        with pytest.raises(ValueError, match="Conv 'c'"):
            session.run({"x": x, "other": ONES * 255})
        with pytest.raises(ValueError, match="Conv 'a'"):
            session.run({"x": ONES * 255, "other": ONES})


def test_a_mask_of_infinities_is_no_overflow_and_hides_none(converted):
    """Without the Abs, this would be attention, whose scores are wide."""
    body = "s = MatMul(x, w) m = Add(s, mask) p = Softmax(m) t = Abs(p) y = MatMul(t, x)"
    mask = np.triu(np.full((8, 8), -np.inf, "float32"), 1)
    model = network(body, "float[8, 8] x", w=np.ones((8, 8), "float32"), mask=mask)
    with converted(model) as session:
        np.testing.assert_allclose(session.run({"x": np.ones((8, 8), "float32")})["y"], 1, 2e-3)
        with pytest.raises(ValueError, match="MatMul 's'"):
            session.run({"x": np.full((8, 8), 10000, "float32")})


def test_a_model_that_is_float16_already_is_not_checked(converted):
    weight = WEIGHTS["large"].astype("float16")
    model = network("y = Conv(x, w)", "float16[1, 8, 2, 2] x", "float16[] y", w=weight)
    with converted(model) as session:
        assert np.isinf(session.run({"x": ONES.astype("float16") * 255})["y"]).all()


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_the_checks_add_no_launch(layout, converted, monkeypatch):
    from tvm_miopen_fix.frontend.onnx.fp16 import overflow

    body = """a = Conv(x, same) n = BatchNormalization(a, ones, ones, ones, ones) r = Relu(n)
        b = Conv(r, same, ones) m = Mul(b, scale) s = Add(m, r) y = Conv(s, same, ones)"""
    model = network(body, scale=random_array(8, 1, 1))

    def launches():
        with converted(model, layout=layout) as session:
            session.run({"x": ONES})
            before = sim.counters()["launches"]
            session.run({"x": ONES})
            return sim.counters()["launches"] - before

    checked = launches()
    monkeypatch.setattr(overflow._Checker, "add_checks", lambda self: None)
    assert checked == launches() > 0


def test_the_command_keeps_the_nodes_that_match(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = network("a = Conv(x, same) b = Conv(a, same) c = Conv(b, same) y = Conv(c, same)")
    model.graph.node[0].name, model.graph.node[1].name = "/stem/conv", "block[1]"
    onnx.save(model, "model.onnx")
    patterns = ("/stem/*", "block[1]", "y")
    command = ["compile", "model.onnx", "-o", "model.so", "--fp16"]
    assert main([*command, *(f"--keep-fp32={pattern}" for pattern in patterns)]) == 0
    report = capsys.readouterr().out
    assert re.search(r"3 +conv2d.*float32", report) and re.search(r"1 +conv2d.*float16", report)
    assert read_manifest(tmp_path / "model.so").keep_fp32 == patterns


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fp16": True, "keep_fp32": ["a", "bb"]}, "'bb' matches no node.*Similar names: 'b'"),
        ({"keep_fp32": ["a"]}, "Add --fp16"),
        ({"fp16": True, "keep_fp32": "a"}, "must be a list"),
    ],
)
def test_patterns_that_are_refused(options, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        compile_onnx(network(TWO_LAYERS), tmp_path / "model.so", **options)
