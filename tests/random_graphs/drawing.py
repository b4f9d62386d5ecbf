"""Draws graphs. Each rule adds nodes after a value, or raises `DoesNotFitError`."""

import math

import numpy as np
from onnx import helper

from .graph import Graph, need

SIZES = [1, 1, 2, 3, 3, 4, 4, 5, 7, 8, 12, 16, 17]
LONG_SIZES = [33, 64, 130, 257, 1030]
DTYPES = ["float32"] * 5 + ["float16"] * 3 + ["int32", "int64", "int8", "uint8"]
RULES = []


def draw_graph(seed, symbolic):
    g = Graph(seed, symbolic)
    while (first := g.attempt(_first_input)) is None:
        pass
    values, length = [first], g.integer(3, 9)
    while len(g.nodes) < length:
        source = values[-1] if g.coin(0.8) else g.choice(values)
        values += filter(None, [g.attempt(g.choice(RULES), source)])
    return g


def _first_input(g):
    shape = [g.choice(SIZES) for _ in range(g.choice([1, 2, 3, 3, 4, 4, 4, 4, 5]))]
    if g.coin(0.2):
        shape[g.integer(0, len(shape) - 1)] = g.choice(LONG_SIZES)
    varies = [g.symbolic and axis != 1 and g.coin(0.7) for axis in range(len(shape))]
    other = [g.choice(SIZES[2:]) if v and n > 1 else n for n, v in zip(shape, varies, strict=True)]
    return g.input([shape, other], g.choice(DTYPES))


def rule(weight=1):
    return lambda draw: RULES.extend([draw] * weight) or draw


def _axis(g, x):
    need(x.rank)
    return g.integer(-x.rank, x.rank - 1)


def _some_axes(g, x):
    return list({int(_axis(g, x)) % x.rank for _ in range(g.integer(1, 3))})


def _like(g, x, dtype=None):
    """An operand that broadcasts against `x`: a constant, an input, or an earlier value."""
    dtype = dtype or x.dtype
    known = [v for v in (*g.inputs, *g.results) if (v.dtype, v.shapes) == (dtype, x.shapes)]
    if known and g.coin(0.4):
        return g.choice(known)
    if g.coin(0.3):
        return g.constant(g.choice([np.zeros((), dtype), g.numbers((), dtype, g.special_share)]))
    ones, skipped = [g.coin(0.3) for _ in range(x.rank)], g.integer(0, x.rank) * g.coin()
    shapes = [[1 if one else n for n, one in zip(s, ones, strict=True)][skipped:] for s in x.shapes]
    if shapes[0] == shapes[1] and g.coin():
        return g.constant(g.numbers(shapes[0], dtype, g.special_share))
    return g.input(shapes, dtype)


def _is_not_finite(array):
    return ~np.isfinite(array)


# Elementwise


@rule(4)
def arithmetic(g, x):
    operands = [x, _like(g, x)][:: g.choice([1, -1])]
    return g.node(g.choice(["Add", "Sub", "Mul", "Add", "Sub", "Mul", "Max", "Min"]), *operands)


@rule()
def undone(g, x):
    """What algebra would cancel."""
    y, (there, back) = _like(g, x), g.choice([("Add", "Sub"), ("Sub", "Add"), ("Mul", "Mul")])
    return g.node(back, g.node(there, x, y), y)


@rule()
def division(g, x):
    divisor = _like(g, x)
    need(divisor not in g.results)  # The sign of a computed zero is not always defined.
    need(x.is_float or not divisor.has(lambda array: (array == 0) | (array == -1)))
    if g.coin():
        return g.node("Div", x, divisor, rounds=x.is_float)
    need(x.is_exact)
    return g.node("Mod", x, divisor, fmod=int(x.is_float or g.coin()))


@rule(3)
def piecewise(g, x):
    name = g.choice(["Relu", "Relu", "Abs", "Neg", "Clip", "Sign", "Floor", "Ceil", "Round"])
    need(x.is_exact or name in ("Relu", "Abs", "Neg", "Clip"))
    bounds = [x.dtype.type(0), x.dtype.type(2)] if name == "Clip" else []
    return g.node(name, x, *bounds)


@rule(3)
def function(g, x):
    need(x.is_float)
    names = "Sigmoid Tanh Erf Exp Log Sqrt Sin Cos Softplus Softsign Elu Selu HardSigmoid LeakyRelu"
    return g.node(g.choice([*names.split(), "HardSwish", "Gelu"]), x, rounds=True)


@rule(2)
def choice(g, x):
    name = g.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "IsNaN"])
    test = g.node(name, x) if name == "IsNaN" else g.node(name, x, _like(g, x))
    test = g.node("Not", test) if g.coin() else test
    return g.node("Where", test, x, _like(g, x)) if g.coin(0.8) else test


@rule(2)
def cast(g, x):
    dtype = np.dtype(g.choice([*DTYPES, "bool"]))
    if x.is_float and dtype.kind in "iu":  # Outside the type's range, the result is undefined.
        need(not x.has(lambda array: ~((array >= 0) & (array < 127))))
    to = helper.np_dtype_to_tensor_dtype(dtype)
    return g.node("Cast", x, to=to, dtype=dtype)


# Moves


@rule(2)
def transpose(g, x):
    need(x.rank > 1)
    return g.node("Transpose", x, perm=g.random.permutation(x.rank).tolist())


@rule(2)
def reshape(g, x):
    kept = _axis(g, x) % x.rank
    if g.coin(0.3):
        return g.node("Unsqueeze", x, [kept]) if g.coin() else g.node("Flatten", x, axis=kept)
    factor = [math.gcd(math.prod(x.fixed(a) for a in range(kept, x.rank)), 6)] if g.coin() else []
    return g.node("Reshape", x, [0] * kept + [*factor, -1][:: g.choice([1, -1])])


@rule(2)
def slices(g, x):
    axes = _some_axes(g, x)
    steps = [g.choice([1, 1, 2, 3, -1, -2]) for _ in axes]
    starts = [g.choice([0, 1, -2, -99] if step > 0 else [-1, -2, 3, 99]) for step in steps]
    ends = [g.choice([2**63 - 1, -1, 4] if step > 0 else [-(2**63), 0, -5]) for step in steps]
    return g.node("Slice", x, starts, ends, axes, steps)


@rule()
def pad(g, x):
    axes, mode = _some_axes(g, x), g.choice(["constant", "constant", "reflect", "edge", "wrap"])
    pads = [g.integer(0, min(3, x.smallest(axis) - 1)) for axis in axes * 2]
    return g.node("Pad", x, pads, g.numbers((), x.dtype, g.special_share), axes, mode=mode)


@rule()
def concat(g, x):
    axis, length = _axis(g, x) % x.rank, g.integer(1, 4)
    other = g.input([[*s[:axis], length, *s[axis + 1 :]] for s in x.shapes], x.dtype)
    return g.node("Concat", *g.choice([(x, other), (other, x, x)]), axis=axis)


@rule()
def split(g, x):
    count = g.integer(2, 3)
    return g.node("Split", x, axis=_axis(g, x), num_outputs=count, outputs=count)


@rule()
def repeat(g, x):
    need(x.rank)
    if g.coin():
        return g.node("Tile", x, [g.choice([1, 1, 2, 3]) for _ in range(x.rank)])
    return g.node(
        "Expand", x, [2, *(3 if a == b == 1 else 1 for a, b in zip(*x.shapes, strict=True))]
    )


@rule()
def gather(g, x):
    axis, shape = _axis(g, x), [g.integer(1, 4) for _ in range(g.integer(0, 2))]
    size = x.smallest(axis)
    picks = [np.asarray(g.random.integers(-size, size, shape)) for _ in range(2)]
    return g.node("Gather", x, g.given(picks) if g.coin() else picks[0], axis=axis)


@rule()
def blocks(g, x):
    if g.coin(0.3):
        return g.node("Trilu", x, g.integer(-1, 2), upper=g.integer(0, 1))
    if g.coin():
        return g.node("SpaceToDepth", x, blocksize=2)
    return g.node("DepthToSpace", x, blocksize=2, mode=g.choice(["DCR", "CRD"]))


# Reductions and layers. Where ONNX Runtime's result for NaN depends on its place, there is none.


@rule(2)
def reduction(g, x):
    name = g.choice(["Sum", "Max", "Min", "L1", "SumSquare", "Mean", "L2"])
    need(x.is_float or name in ("Sum", "Max", "Min"))
    need(name not in ("Max", "Min") or not x.has(np.isnan))
    rounds, keep = name in ("Mean", "L2"), g.integer(0, 1)
    return g.node(f"Reduce{name}", x, _some_axes(g, x), keepdims=keep, rounds=rounds)


@rule()
def position(g, x):
    need(not x.has(np.isnan))
    options = {"keepdims": g.integer(0, 1), "select_last_index": g.integer(0, 1)}
    return g.node(g.choice(["ArgMax", "ArgMin"]), x, axis=_axis(g, x), **options)


@rule()
def running_sum(g, x):
    return g.node("CumSum", x, _axis(g, x), exclusive=g.integer(0, 1), reverse=g.integer(0, 1))


@rule()
def softmax(g, x):
    need(x.is_float and not x.has(lambda array: ~(array < np.inf)))
    return g.node(g.choice(["Softmax", "LogSoftmax"]), x, axis=_axis(g, x), rounds=True)


@rule(2)
def norm(g, x):
    need(x.is_float and x.rank > 1)
    name = g.choice(["Layer", "Instance", "Batch"])
    size = x.fixed(-1 if name == "Layer" else 1)
    vectors = [g.numbers(size, x.dtype) for _ in range(4 if name == "Batch" else 2)]
    vectors[3:] = [abs(variance) + 1 for variance in vectors[3:]]
    need(not x.has(np.isinf))
    return g.node(f"{name}Normalization", x, *vectors, epsilon=0.25, rounds=True)


@rule(2)
def product(g, x):
    need(x.rank and x.fixed(-1) <= 300)
    shape = [x.fixed(-1), g.choice(SIZES)][: g.choice([1, 2, 2, 2])]
    weights = g.numbers(shape, x.dtype) if g.coin(0.7) else g.input([shape] * 2, x.dtype)
    return g.node("MatMul", x, weights, rounds=x.is_float)


def _window(g, x):
    need(3 <= x.rank <= 5)
    kernel = [g.integer(1, min(4, x.smallest(axis))) for axis in range(2, x.rank)]
    fits = [2 * size - 1 <= x.smallest(2 + axis) for axis, size in enumerate(kernel)]
    return {
        "kernel_shape": kernel,
        "strides": [g.choice([1, 1, 2, 3]) for _ in kernel],
        "pads": [g.integer(0, size - 1) for size in kernel * 2],
        "dilations": [1 + (wide and g.coin(0.2)) for wide in fits],
    }


@rule(2)
def pool(g, x):
    window = _window(g, x) | {"ceil_mode": int(g.coin(0.3))}
    if g.coin():
        need(not x.has(lambda array: ~(array > -np.inf)))
        return g.node("MaxPool", x, **window) if g.coin(0.8) else g.node("GlobalMaxPool", x)
    if g.coin(0.2):
        return g.node("GlobalAveragePool", x, rounds=True)
    return g.node("AveragePool", x, count_include_pad=g.integer(0, 1), rounds=True, **window)


@rule(5)
def convolution(g, x):
    window, is_transposed = _window(g, x), g.coin(0.2)
    need(x.is_float and (channels := x.fixed(1)) <= 64)
    groups = g.choice([1, 1, channels, math.gcd(channels, 2)])
    each = g.choice([1, 2] if groups > 2 else [1, 2, 3, 8])
    shape = [channels, each] if is_transposed else [groups * each, channels // groups]
    weights = g.numbers([*shape, *window["kernel_shape"]], x.dtype) / 4
    bias = [g.numbers(groups * each, x.dtype)] if g.coin(0.7) else []
    name = "ConvTranspose" if is_transposed else "Conv"
    return g.node(name, x, weights, *bias, group=groups, rounds=True, **window)


@rule()
def resize(g, x):
    need(x.rank >= 3 and x.is_float)
    mode = g.choice(["nearest", "linear", "cubic"])
    need(mode == "nearest" or not x.has(_is_not_finite))  # A tap of weight 0 may be left out.
    scales = np.float32([1, 1, *(g.choice([0.5, 1, 2, 3]) for _ in range(x.rank - 2))])
    mapping = g.choice(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
    options = {"mode": mode, "coordinate_transformation_mode": mapping}
    return g.node("Resize", x, None, scales, rounds=mode != "nearest", **options)
