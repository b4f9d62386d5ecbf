"""Runs the importer of TVM 0.14 to 0.19 with our converters in it."""

import functools
from collections.abc import Iterator, Sequence

import onnx
from tvm import relay
from tvm.relay.frontend import onnx as importer

from ...tvm_compat.releases import RELAY
from ...tvm_compat.types import Expr, IRModule
from ..operators import relay as _  # noqa: F401 - importing it registers its converters.
from ..operators.operation import Container, Value, as_list
from ..operators.registry import Converter, converters
from .operation import RelayOperation, stock_converters


def from_onnx(model: onnx.ModelProto) -> IRModule:
    """Imports `model`, and renames those of its operators that we convert."""
    ours = {}
    for number, node in enumerate(_nodes(model.graph)):
        if converter := converters(RELAY).get((node.domain.removeprefix("ai.onnx"), node.op_type)):
            name = f"{node.op_type}.{number}"  # The importer does not tell a converter its node.
            ours[name] = functools.partial(_convert, converter, node, node.op_type)
            node.op_type = name

    @functools.cache
    def table(opset: int) -> dict[str, object]:
        return {
            **stock_converters(opset),
            **{k: functools.partial(v, opset) for k, v in ours.items()},
        }

    # The importer has no other way to take converters.
    stock, importer._get_convert_map = importer._get_convert_map, table
    try:
        module: IRModule = relay.frontend.from_onnx(model, freeze_params=True)[0]
    finally:
        importer._get_convert_map = stock
    return module


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _convert(
    converter: Converter,
    node: onnx.NodeProto,
    op_type: str,
    opset: int,
    inputs: Sequence[Expr | None],
    attributes: dict[str, object],
    _parameters: object,
) -> Expr:
    label = f"{op_type} {node.name or node.output[0]!r}"
    stated = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
    del stated["tvm_custom"]
    op = RelayOperation(RELAY, label, op_type, opset, stated, [], list(map(bool, node.output)))
    op.given = [None if expr is None else op.value_of(expr) for expr in list(inputs)]
    results = [*as_list(converter(op)), *[None] * len(node.output)]
    exprs = [_expr_of(result) for result in results[: len(node.output)]]
    return exprs[0] if len(exprs) == 1 else relay.TupleWrapper(relay.Tuple(exprs), len(exprs))


def _expr_of(value: Value | None) -> Expr:
    if isinstance(value, Container):
        return relay.Tuple(list(map(_expr_of, value.items)))
    return value.expr if value else relay.const(0)
