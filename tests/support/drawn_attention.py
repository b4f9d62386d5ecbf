"""Seeded random attention, under a random tiling, against NumPy in float64."""

from dataclasses import dataclass
from random import Random
from unittest import mock

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np
import tvm
from tvm import relax

import tvm_miopen_fix
from support.relax_models import symbol
from tvm_miopen_fix.relax.kernels.attention import choice, slices
from tvm_miopen_fix.tvm_compat import ir

op = relax.op
TOLERANCES = {"float32": 2e-5, "float16": 3e-3, "bfloat16": 3e-2}
# How an operand is stored, as an order of batch, head, position and feature.
ORDERS = [(0, 1, 2, 3), (0, 2, 1, 3), (0, 2, 1, 3), (2, 0, 1, 3), (0, 1, 3, 2)]


@dataclass
class Drawn:
    text: str
    parameters: list
    inputs: list
    result: object
    expected: np.ndarray


def softmax(logits):
    with np.errstate(invalid="ignore"):
        powers = np.exp(logits - logits.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)


def draw(seed):
    random, numbers = Random(seed), np.random.default_rng(seed)
    dtype = random.choice(["float16", "float16", "bfloat16", "float32", "float32"])
    sizes = {
        "batch": random.choice([1, 2]),
        "heads": random.choice([1, 3]),
        "queries": random.choice([1, 3, 7, 32, 40, 75]),
        "keys": random.choice([1, 3, 7, 32, 48, 67, 130]),
        "depth": random.choice([1, 8, 15, 16, 32, 40, 64, 64, 80, 320]),
    }
    sizes["width"] = random.choice([sizes["depth"], sizes["depth"], 3, 24])
    symbols = {name: symbol(name) for name in ("batch", "queries", "keys") if random.random() < 0.3}
    parameters, inputs, words = [], [], [dtype, str(sizes), f"symbolic {list(symbols)}"]

    def tensor(axes, array):
        shape = tuple(symbols.get(axis, sizes.get(axis, 1)) for axis in axes)
        parameters.append(relax.Var("x", ir.TensorInfo(shape, array.dtype.name).as_type()))
        inputs.append(array)
        return parameters[-1]

    def normal(axes):
        return numbers.standard_normal([sizes.get(axis, 1) for axis in axes]).astype(dtype)

    def operand(*axes):
        order, array = random.choice(ORDERS), normal(axes)
        stored = tensor([axes[k] for k in order], array.transpose(order).copy())
        words.append(str(order))
        return op.permute_dims(stored, np.argsort(order).tolist()), array.astype(float)

    shared = random.choice(["heads", "heads", "one"])
    q, exact_q = operand("batch", "heads", "queries", "depth")
    k, exact_k = operand("batch", shared, "keys", "depth")
    v, exact_v = operand("batch", shared, "keys", "width")
    scale = float(np.array(random.choice([2, 2, -1]) * sizes["depth"] ** -0.5, dtype))
    logits = op.matmul(q, op.permute_dims(k, [0, 1, 3, 2])) * ir.constant(scale, dtype)
    exact = exact_q @ exact_k.swapaxes(-1, -2) * scale

    mask = random.choice(["none", "none", "bias", "padding", "guarded"])
    axes = ["batch", "one", random.choice(["one", "queries"]), "keys"]
    if mask == "bias":
        bias = normal(axes := ["heads", "queries", "keys"])
        logits, exact = logits + tensor(axes, bias), exact + bias.astype(float)
    elif mask != "none":
        visible, fill = normal(axes).astype(float) > 0, -np.inf if mask == "guarded" else -1024.0
        visible[0, 0, 0] = False
        logits = op.where(tensor(axes, visible), logits, ir.constant(fill, dtype))
        exact = np.where(visible, exact, fill)
    weights, exact = op.nn.softmax(logits), softmax(exact)
    if mask == "guarded":
        weights = op.where(op.isnan(weights), ir.constant(0, dtype), weights)
        exact = np.nan_to_num(exact)
    order = random.choice(ORDERS)
    result = op.permute_dims(op.matmul(weights, v), order)
    text = " ".join([*words, shared, mask, str(order)])
    return Drawn(text, parameters, inputs, result, (exact @ exact_v).transpose(order))


def check(seeds):
    """Compiles them as one model for the GPU present, compares, and returns the tilings."""
    drawn, builder, random = list(map(draw, seeds)), relax.BlockBuilder(), Random(seeds[0])
    with builder.function("main", [x for each in drawn for x in each.parameters]):
        with builder.dataflow():
            output = builder.emit_output(relax.Tuple([each.result for each in drawn]))
        builder.emit_func_output(output)

    def any_tiling(sized, gpu):
        layouts = choice.fitting(sized, gpu)
        return ([random.choice(layouts)] if layouts and random.random() < 0.85 else []), []

    with (
        mock.patch.object(choice, "by_size", any_tiling),
        mock.patch.object(slices, "_SLICE", 32),
        tvm_miopen_fix.offload_report() as decisions,
    ):
        built = tvm.compile(builder.get(), tvm_miopen_fix.target(kernels="own"))
    assert [decision.operator for decision in decisions] == ["attention"] * len(drawn)
    inputs = [tvm.runtime.tensor(x, tvm.rocm()) for each in drawn for x in each.inputs]
    actual = relax.VirtualMachine(built, tvm.rocm())["main"](*inputs)
    for seed, each, result, decision in zip(seeds, drawn, actual, decisions, strict=True):
        result = result.numpy()
        tolerance, text = TOLERANCES[result.dtype.name], f"seed {seed}: {each.text}, {decision}"
        np.testing.assert_allclose(
            result.astype(float), each.expected, tolerance, tolerance, err_msg=text
        )
    return [decision.tilings[0] for decision in decisions]
