"""Measures how far rounding alone moves a model's outputs, by adding noise in ONNX Runtime.

The noise goes where any implementation rounds, and not where `--fp16` has chosen to. So a value
that the compiler should have left in float32 is no excuse.
"""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from ...errors import SetupError
from ...frontend.onnx.opsets import infer_shapes
from ...support.arrays import Array
from .reference import reference_runner, without_bfloat16

_log = logging.getLogger(__name__)

_RUNS = 16
# The largest relative change of a value: half of its last place. The wide types get 16 times that,
# since their long sums are rounded at every term. Half precision sums in float32.
_AMPLITUDES = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "float32": 2.0**-20, "float64": 2.0**-49}
_SUMS = r"Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|Normalization"
_ON_INTEGERS = r"Integer|^Q[A-Z]|^Embed"
_REALS = (ir.DataType.FLOAT16, ir.DataType.FLOAT, ir.DataType.DOUBLE)


def noisy_outputs(
    model: ir.Model, inputs: Mapping[str, Array], precision: str
) -> Iterator[dict[str, Array]]:
    """Yields the outputs of several runs, each with other noise of the size of `precision`."""
    noisy = without_bfloat16(model)
    InlinePass()(noisy)
    infer_shapes(noisy)
    if not _add_noise(noisy, _AMPLITUDES[precision]):
        return
    try:
        run = reference_runner(noisy)
        for _ in range(_RUNS):
            yield run(inputs)
    except SetupError as error:  # Without runs, nothing is put down to rounding.
        _log.warning("Cannot measure the model's rounding noise: %s", error.__cause__)


def _add_noise(model: ir.Model, amplitude: float) -> bool:
    """Disturbs the operands and results of sums, the residuals, and what is quantized.

    Other values stay exact, since they may be sizes or coordinates. Tells whether there were any.
    """
    usual, seeds = _usual_type(model), itertools.count(1)
    results: dict[ir.Value, ir.DataType] = {}
    operands: list[tuple[ir.Node, int, ir.DataType]] = []
    for node in model.graph.all_nodes():
        is_sum = re.search(_SUMS, node.op_type) and not re.search(_ON_INTEGERS, node.op_type)
        is_residual = node.op_type == "Add" and not results.keys().isdisjoint(node.inputs)
        if not (is_sum or is_residual or "Quantize" in node.op_type):
            continue
        # ONNX cannot infer the types that follow one of ONNX Runtime's own operators.
        dtype = next((x.dtype for x in node.inputs[:1] if x is not None and x.dtype), usual)
        if dtype not in _REALS:
            continue
        if is_sum or is_residual:
            results[node.outputs[0]] = node.outputs[0].dtype or dtype
        for position, value in enumerate(() if is_residual else node.inputs[: 2 if is_sum else 1]):
            is_real = value is not None and value.dtype in (dtype, None)
            if is_real and value not in results:
                operands.append((node, position, dtype))

    for node, position, dtype in operands:
        nodes = _disturbing(node.inputs[position], dtype, amplitude, next(seeds))
        node.prepend(nodes)
        node.replace_input_with(position, nodes[-1].outputs[0])
    for value, dtype in results.items():
        if (producer := value.producer()) is not None and dtype in _REALS:
            nodes = _disturbing(value, dtype, amplitude, next(seeds))
            users = [use for use in value.uses() if use.node not in nodes]
            producer.append(nodes)
            for user, position in users:
                user.replace_input_with(position, nodes[-1].outputs[0])
    return bool(operands or results)


def _usual_type(model: ir.Model) -> ir.DataType:
    values = (x for graph in model.graphs() for x in (*graph.inputs, *graph.initializers.values()))
    counts = Counter(value.dtype for value in values)
    return max((ir.DataType.FLOAT, ir.DataType.FLOAT16), key=counts.__getitem__)


def _disturbing(
    value: ir.Value | None, dtype: ir.DataType, amplitude: float, seed: int
) -> list[ir.Node]:
    """Returns the nodes that multiply each element by its own random factor near 1."""
    nodes: list[ir.Node] = []

    def add(operator: str, *operands: ir.Value | None, **attributes: float) -> ir.Value:
        result = ir.Value(name=f"rounding noise {seed}.{len(nodes)}")
        nodes.append(ir.node(operator, operands, attributes, outputs=[result]))
        return result

    is_half = dtype == ir.DataType.FLOAT16
    wide = add("Cast", value, to=int(ir.DataType.FLOAT)) if is_half else value
    # Attributes are float32, in which 1 plus the amplitude may be 1.
    factor = add("RandomUniformLike", wide, low=-amplitude, high=amplitude, seed=float(seed))
    result = add("Add", wide, add("Mul", wide, factor))
    if is_half:
        add("Cast", result, to=int(dtype))
    return nodes
