import numpy as np
from onnx import TensorProto

from ..table import case

MAP = "1 16 h=56 w=56"


def joined(net, results):
    """One kernel for many operators is quicker to compile."""
    return net.Concat(*results, axis=0)


@case(opset=20)
def activations_far_from_zero(net):
    x = net.normal(MAP, spread=40)
    names = (
        "Relu",
        "Sigmoid",
        "Tanh",
        "Softplus",
        "Mish",
        "Elu",
        "Selu",
        "Gelu",
        "Softsign",
        "Erf",
    )
    return [joined(net, [getattr(net, name)(x) for name in names])]


@case(opset=20)
def activations(net):
    x = net.normal(MAP, spread=2)
    results = [net.Softplus(x), net.Mish(x), net.Elu(x, alpha=0.5), net.Selu(x), net.HardSwish(x)]
    results += [net.Gelu(x), net.Gelu(x, approximate="tanh"), net.HardSigmoid(x, alpha=0.3)]
    results += [net.LeakyRelu(x, alpha=0.1), net.ThresholdedRelu(x), net.Shrink(x, bias=0.25)]
    return joined(net, results), net.PRelu(x, net.weights(16, 1, 1))


@case(opset=20, half=False)
def celu(net):
    return net.Celu(net.normal(MAP, spread=2), alpha=2.0)


@case(opset=20)
def functions(net):
    x, positive = net.uniform(MAP, -0.9, 0.9), net.uniform(MAP, 1.1, 30)
    on_any = (
        "Abs",
        "Neg",
        "Sign",
        "Exp",
        "Sin",
        "Cos",
        "Tan",
        "Asin",
        "Acos",
        "Atan",
        "Sinh",
        "Cosh",
    )
    results = [getattr(net, name)(x) for name in (*on_any, "Asinh", "Atanh")]
    names = ("Log", "Sqrt", "Reciprocal", "Floor", "Ceil", "Acosh")
    return joined(net, results), joined(net, [getattr(net, name)(positive) for name in names])


@case(opset=20)
def rounding_halves(net):
    return net.Round(
        net.given(net.floats([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 1023.5, 7]))
    )


@case(opset=20)
def arithmetic(net):
    x, y = net.normal(MAP), net.uniform("16 1 w=56", 0.5, 2)
    names = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean")
    results = [getattr(net, name)(x, y) for name in names]
    return joined(net, [*results, net.Mod(x, y, fmod=1), net.Where(net.Less(x, y), x, y)])


@case(opset=20)
def powers(net):
    x, positive = net.normal(MAP), net.uniform(MAP, 0.1, 4)
    results = [net.Pow(x, 3), net.Pow(x, net.floats(2)), net.Pow(x, net.floats(5))]
    return joined(net, [*results, net.Pow(positive, net.floats(0.5)), net.Pow(positive, x)])


@case(opset=20)
def clipping(net):
    x, low = net.normal(MAP, spread=5), net.given(net.floats(-1))
    six = net.floats(6)
    return joined(
        net, [net.Clip(x, net.floats(0), six), net.Clip(x, low, six), net.Clip(x, None, low)]
    )


@case(opset=20)
def comparisons(net):
    x, y = net.ties(MAP), net.ties(MAP)
    less, equal = net.Less(x, y), net.Equal(x, y)
    ratio = net.Div(x, y)
    results = [net.Greater(x, y), net.LessOrEqual(x, y), net.GreaterOrEqual(x, y), net.Not(less)]
    results += [net.And(less, equal), net.Or(less, equal), net.Xor(less, equal), net.IsNaN(ratio)]
    return joined(net, [*results, net.IsInf(ratio), net.IsInf(ratio, detect_negative=0)])


@case(opset=20, half=False)
def integer_arithmetic(net):
    x, y = net.integers("n=300 4", -50, 50), [7, -7, 3, -2]
    results = [net.Div(x, y), net.Mod(x, y), net.Mod(x, y, fmod=1), net.Pow(x, [2, 3, 5, 0])]
    bits = net.integers("n=300", 0, 255, np.uint8)
    results += [net.BitwiseAnd(x, y), net.BitwiseOr(x, y), net.BitwiseXor(x, y), net.BitwiseNot(x)]
    return joined(net, results), net.BitShift(bits, np.uint8(3), direction="RIGHT")


@case(opset=20)
def casts(net):
    x = net.normal(MAP, spread=30)
    whole = net.Cast(x, to=TensorProto.INT32)
    return whole, net.Cast(net.Floor(x), to=TensorProto.BOOL), net.CastLike(whole, x)


@case(opset=20)
def dropout_with_its_mask(net):
    return net.Dropout(net.normal("2 n=1000"), np.float32(0.5), outputs=2)


@case(opset=24)
def swish(net):
    return net.Swish(net.normal(MAP, spread=4), alpha=1.5)


@case(opset=20)
def gelus_of_onnx_runtime(net):
    x, bias = net.normal("1 t=64 256", spread=2), net.weights(256)
    results = (
        net.BiasGelu(x, bias, domain="com.microsoft"),
        net.FastGelu(x, bias, domain="com.microsoft"),
    )
    return [net.Cast(result, to=net.type) for result in results]
