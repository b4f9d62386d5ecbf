"""Arithmetic is computed as the model writes it, at run time and when it is folded."""

import re

import numpy as np
import pytest
from onnx import helper

from support.onnx_models import parse_model
from tvm_miopen_fix import Session, compile_onnx

F16, F32, F64 = np.float16, np.float32, np.float64
NAN, INF = np.nan, np.inf
SPECIAL = [NAN, INF, -INF, 1, -2]
BYTES = np.random.default_rng(0).integers(200, 256, (5, 512, 3, 3), np.uint8)
LONG = np.random.default_rng(0).integers(2**13, 2**14, (2, 7), np.int32)
CASES = {}


def case(name, body, x, expected, rtol=0, **constants):
    """`body` computes y from x. Further operands are always constants."""
    CASES[name] = (body, np.asarray(x), np.asarray(expected), rtol, constants)


# What algebra would simplify.
for real in (F16, F32, F64):
    x, zero, name = real(SPECIAL), real(0), real.__name__
    case(
        f"{name} equals itself",
        "e = Equal(x, x) y = Where(e, x, c)",
        *(x, real([0, INF, -INF, 1, -2])),
        c=zero,
    )
    case(f"{name} minus itself", "y = Sub(x, x)", x, real([NAN] * 3 + [0, 0]))
    case(f"{name} not greater", "g = Greater(x, c) y = Not(g)", x, ~(x > 0), c=zero)
    case(f"{name} times zero", "y = Mul(x, c)", x, real([NAN] * 3 + [0, 0]), c=zero)
    case(f"{name} to bool", "y = Cast<to = 9>(x)", real([NAN, 0, 2]), [True, False, True])
case("zero divided", "y = Div(c, x)", F32([NAN, 0, 2]), F32([NAN, NAN, 0]), c=F32(0))
case(
    "difference of equal products",
    "p = Mul(x, x) q = Mul(x, c) y = Sub(p, q)",
    *(F32([0.1, 0.7, 1e10]), F32([0, 0, 0])),
    c=F32([0.1, 0.7, 1e10]),
)
case("divided by zero", "y = Div(x, c)", F32([0, -1, 2]), F32([NAN, -INF, INF]), c=F32(0))
case("divided by itself", "y = Div(x, x)", F32([0, INF, 3]), F32([NAN, NAN, 1]))
case("negated zero", "n = Neg(x) y = Reciprocal(n)", F32([0, 2]), F32([-INF, -0.5]))
case(
    "rounded by a large constant",
    "s = Add(x, c) y = Sub(s, c)",
    *(F32([1.25, 2.75, -0.6]), F32([1, 3, -1])),
    c=F32(1.5 * 2**23),
)
case(
    "two large factors",
    "p = Mul(x, c) y = Mul(p, c)",
    *(F32([2**-100]), F32([2**60])),
    c=F32(2**80),
)
for to, x, expected in (
    (16, F32([1.003, 257, NAN]), F32([1, 256, NAN])),
    (10, F32([1.0003, 2049, 1e5]), F32([1, 2048, INF])),
    (1, np.int32([2**24 + 1]), np.int32([2**24])),
    (6, F32([1.5, -2.5]), F32([1, -2])),
    (3, np.int32([300]), np.int32([44])),
):
    back = helper.np_dtype_to_tensor_dtype(x.dtype)
    case(f"cast to {to} and back", f"t = Cast<to = {to}>(x) y = Cast<to = {back}>(t)", x, expected)
for whole in (np.uint8, np.int32, np.int64):
    x = whole([np.iinfo(whole).max - 5, 1])
    body = "s = Add(x, c) y = Greater(s, x)"
    case(f"{whole.__name__} sum wraps", body, x, [False, True], c=whole(10))
case(
    "product wraps",
    "p = Mul(x, c) y = Div(p, c)",
    *(np.int32([2**30 + 1, 3]), np.int32([1, 3])),
    c=np.int32(4),
)

# NaN and infinity pass through.
for real in (F16, F32):
    x, name = real(SPECIAL), real.__name__
    case(f"{name} Relu", "y = Relu(x)", x, real([NAN, INF, 0, 1, 0]))
    case(f"{name} Clip", "y = Clip(x, a, b)", x, real([NAN, 6, 0, 1, 0]), a=real(0), b=real(6))
    case(f"{name} Max", "y = Max(c, x)", x, real([NAN, INF, 1, 1, 1]), c=real([1] * 5))
    case(
        f"{name} Min", "y = Min(x, c)", x, real([NAN, 1, -INF, NAN, -2]), c=real([1, 1, 1, NAN, 1])
    )
    case(f"{name} Sign", "y = Sign(x)", x, real([NAN, 1, -1, 1, -1]))
    case(f"{name} Erf", "y = Erf(x)", x[:3], real([NAN, 1, -1]))
    case(f"{name} HardSigmoid", "y = HardSigmoid(x)", x[:3], real([NAN, 1, 0]))
    rows = real([[NAN, 1, 2], [1, 2, NAN], [-INF] * 3])
    body = "y = ReduceMax<axes = [1], keepdims = 0>(x)"
    case(f"{name} ReduceMax", body, rows, real([NAN, NAN, -INF]))
    case(f"{name} ReduceMin", body.replace("Max", "Min"), -rows, real([NAN, NAN, INF]))
    body = "y = MaxPool<kernel_shape = [1, 3], pads = [0, 1, 0, 1], strides = [1, 2]>(x)"
    case(f"{name} MaxPool", body, rows[None, None], real([[[[NAN, 2], [2, NAN], [-INF, -INF]]]]))
case("mean of large integers", "y = ReduceMean(x)", np.int32([2**30] * 4), np.int32([2**30]))
case(
    "Gemm ignores its bias",
    "y = Gemm<beta = 0.0>(x, x, c)",
    *(F32([[2]]), F32([[4]])),
    c=F32([NAN]),
)
case("small factor of Gemm", "y = Gemm<alpha = 1e-8>(x, x)", F16([[1000]]), F16([[0.01]]))
case(
    "Gemm of integers with fractions",
    "y = Gemm<alpha = 0.5, beta = 0.5>(x, x, x)",
    *(np.int32([[3]]), np.int32([[6]])),
)
case(
    "LogSoftmax of undefined rows",
    "y = LogSoftmax(x)",
    F32([[NAN, 1, 2], [-INF] * 3, [INF, 1, 2], [-INF, 0, -INF]]),
    F32([[NAN] * 3] * 3 + [[-INF, 0, -INF]]),
)
case("Sign of bytes", "y = Sign(x)", np.uint8([0, 1, 200]), np.uint8([0, 1, 1]))
case("bfloat16 IsNaN", "h = Cast<to = 16>(x) y = IsNaN(h)", F32(SPECIAL), np.isnan(SPECIAL))
case("bfloat16 ArgMax", "h = Cast<to = 16>(x) y = ArgMax(h)", F32([1, 3, 2]), [1])
case(
    "overflow of a transposed convolution",
    "y = ConvTranspose<strides = [1, 2]>(x, w)",
    *(F16([[[[40000, 40000, 1]]]]), F16([[[[40000, 0, INF, 0, 40000, 0, 1]]]])),
    w=F16([[[[1, 0, 1]]]]),
)

# Formulas at large arguments.
for x, divisor in (F32([1e20, 3e30]), F32([3, 7])), (F64([1]), F64([0.1])):
    case(f"{x.dtype} Mod", "y = Mod<fmod = 1>(x, c)", x, np.fmod(x, divisor), c=divisor)
case("integer Pow", "y = Pow(x, c)", [3, -2], [3**39, -(2**53)], c=[39, 53])
for real in (F16, F32):
    x, expected = real([-INF, -0.0, 4, -1]), real([0, INF, 0.5, NAN])
    body = "p = Pow(x, c) y = Reciprocal(p)"
    case(f"{real.__name__} Pow of one half", body, x, expected, c=real(0.5))
case("Elu", "y = Elu(x)", F32([-1e-9, -200, 3]), F32([-1e-9, -1, 3]), rtol=1e-6)
case("Softplus", "y = Softplus(x)", F32([-30, 200]), F32([np.exp(-30), 200]), rtol=1e-6)
case(
    "integer Shrink",
    "y = Shrink<lambd = 1.0, bias = 0.5>(x)",
    *(np.int32([-4, -1, 2, 2**24 + 2]), np.int32([-3, 0, 1, 2**24 + 1])),
)
sums = np.tensordot(BYTES[:1].astype("int32"), BYTES[1:].astype("int32"), [[1, 2, 3]] * 2)
case("ConvInteger", "y = ConvInteger(x, w)", BYTES[:1], sums[..., None, None], w=BYTES[1:])
rows = BYTES.reshape(5, -1)
case("MatMulInteger", "y = MatMulInteger(x, w)", rows[:1], sums, w=rows[1:].T)
for node in ("MatMul", "Gemm", 'Einsum<equation = "ij,jk->ik">'):
    case(f"integer {node[:6]}", f"y = {node}(x, w)", LONG, LONG @ LONG.T, w=LONG.T)

# A scale that must not be folded into the weights.
case(
    "small scale of small weights",
    "c = Conv(x, w) y = Mul(c, scale)",
    *(np.full((1, 8, 1, 1), 20000, F16), F16([[[[0.0032]], [[0.0032]]]]), 2e-3),
    w=np.full((2, 8, 1, 1), 0.0002, F16),
    scale=F16(1e-4),
)


def declared(name, array):
    kind = helper.tensor_dtype_to_string(helper.np_dtype_to_tensor_dtype(array.dtype))
    return f"{kind.rpartition('.')[2].lower()}{list(array.shape)} {name}"


@pytest.mark.parametrize("name", CASES)
def test_result(name, tmp_path):
    body, x, expected, rtol, constants = CASES[name]
    computed = "|".join(["x", *re.findall(r"(\w) = [A-Z]", body)])
    folded = re.sub(rf"\b({computed})\b", r"constant_\1", body)  # The same nodes once more.
    outputs = ", ".join(declared(output, expected) for output in ("y", "constant_y"))
    graph = f"({declared('x', x)}) => ({outputs}) {{ {body} {folded} }}"
    compile_onnx(parse_model(graph, constant_x=x, **constants), tmp_path / "m.so")
    with Session(tmp_path / "m.so") as session:
        for label, actual in session.run({"x": x}).items():
            assert actual.dtype == expected.dtype
            if rtol:
                np.testing.assert_allclose(actual, expected, rtol, err_msg=label)
            else:
                np.testing.assert_array_equal(actual, expected, label)


@pytest.mark.parametrize("scale", [1e-4, 1e-5])
def test_fp16_keeps_a_small_scale_of_one_channel_out_of_its_weights(scale, tmp_path):
    model = parse_model(
        """(float[1, 8, 1, 1] x) => (float[1, 2, 1, 1] y) {
            c = Conv(x, w) n = BatchNormalization<epsilon = 0.0>(c, scale, zeros, zeros, ones)
            y = Conv(n, same) }""",
        same=np.eye(2, dtype=F32).reshape(2, 2, 1, 1),
        w=np.full((2, 8, 1, 1), 0.0002, F32),
        scale=F32([1, scale]),
        zeros=F32([0, 0]),
        ones=F32([1, 1]),
    )
    compile_onnx(model, tmp_path / "m.so", fp16=True)
    with Session(tmp_path / "m.so") as session:
        y = session.run({"x": np.full((1, 8, 1, 1), 20000, F32)})["y"]
    np.testing.assert_allclose(y.ravel(), [32, 32 * scale], 2e-3)


@pytest.mark.parametrize("x", [F32(-2), F32([-2, 3])])
def test_a_high_power_compiles_without_tvms_warning(x, tmp_path, capfd):
    graph = f"({declared('x', x)}) => ({declared('y', x)}) {{ y = Pow(x, n) }}"
    compile_onnx(parse_model(graph.replace("[]", ""), n=F32(7)), tmp_path / "m.so")
    assert ".cc:" not in capfd.readouterr().err
    with Session(tmp_path / "m.so") as session:
        np.testing.assert_array_equal(session.run({"x": np.asarray(x)})["y"], x**7, strict=True)


def test_fp16_keeps_a_tiny_product_that_is_scaled_up_again(tmp_path):
    model = parse_model(
        """(float[1, 8] x) => (float[1, 8] y) {
            a = MatMul(x, w) b = Mul(a, tiny) c = Mul(b, large) y = MatMul(c, w) }""",
        w=np.eye(8, dtype=F32),
        tiny=F32([1, *[2**-27] * 7]),
        large=F32(2**15),
    )
    compile_onnx(model, tmp_path / "m.so", fp16=True)
    with Session(tmp_path / "m.so") as session:
        assert session.run({"x": np.ones((1, 8), F32)})["y"].tolist() == [[2**15, *[2**-12] * 7]]
