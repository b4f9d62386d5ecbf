"""Converts a normalised model to Relay, node by node, for TVM 0.14 to 0.19."""

import importlib.util
from collections.abc import Sequence
from dataclasses import replace

import onnx_ir
import tvm
from tvm import relay

from ...errors import ModelError, SetupError
from ...library.signature import TensorSpec
from ...offload.folding_budget import FoldingBudget
from ...relay.blame import labelled, logging_diagnostics
from ...tvm_compat.releases import INSTALL_ONNX_FOR_RELAY, RELAY
from ...tvm_compat.types import IRModule
from ..node_limits import (
    MOST_FROM_CONSTANTS,
    has_only_constants,
    require_modest_request,
    require_modest_results,
)
from ..onnx.graph import attributes_of, is_used, label, opset_of, spec_of, weights_in
from ..operators import relay as _  # noqa: F401 - importing it registers its converters.
from ..operators.operation import Value, as_list
from ..operators.registry import converters
from ..operators.tensor import Tensor
from ..refusals import blaming, refuse_unsupported_operators
from .folding import folded
from .fusion import FormulaLengths
from .operation import RelayOperation
from .tvm_converters import tvm_operators


def convert(
    model: onnx_ir.Model, outputs: Sequence[TensorSpec]
) -> tuple[IRModule, tuple[TensorSpec, ...]]:
    """Returns the module, and the `outputs` with the shapes that they turn out to have."""
    if importlib.util.find_spec("onnx.mapping") is None:
        raise SetupError(f"Relay's importer needs an older onnx. {INSTALL_ONNX_FOR_RELAY}")
    refuse_unsupported_operators(model.graph, _is_supported)
    converter = _Converter(opset_of(model), weights_in(model))
    inputs = map(spec_of, model.graph.inputs)
    parameters = [relay.var(spec.name, shape=spec.shape, dtype=spec.dtype) for spec in inputs]
    with logging_diagnostics():
        values = converter.graph(model.graph, list(map(converter.model.tensor, parameters)))
    results = [_result(converter.model, *pair) for pair in zip(values, outputs, strict=True)]
    body = results[0].expr if len(results) == 1 else relay.Tuple([x.expr for x in results])
    specs = tuple(
        TensorSpec(spec.name, spec.dtype, tuple(map(int, tensor.shape)))
        for spec, tensor in zip(outputs, results, strict=True)
    )
    return tvm.IRModule.from_expr(relay.Function(parameters, body)), specs


def _is_supported(domain: str, operator: str) -> bool:
    return (domain, operator) in converters(RELAY) or operator in tvm_operators(domain)


def _result(model: RelayOperation, value: Value, spec: TensorSpec) -> Tensor:
    if not isinstance(value, Tensor):
        raise ModelError(f"The model's output {spec.name!r} is not a tensor of numbers.")
    return _storable(model.adopt(value).astype(spec.dtype))


def _storable(tensor: Tensor) -> Tensor:
    """TVM cannot load a library that has an empty constant, so a kernel stands for one."""
    if 0 not in tensor.shape:
        return tensor
    zeros = relay.zeros(tensor.shape, tensor.dtype)
    return Tensor(tensor.builder, zeros, tensor.shape, tensor.dtype, tensor.read)


class _Converter:
    def __init__(self, opset: int, weights: int) -> None:
        self._budget = FoldingBudget(weights, MOST_FROM_CONSTANTS[RELAY])
        self._lengths = FormulaLengths()
        # It owns the tensors that no node makes: the inputs and the weights.
        self.model = RelayOperation(
            RELAY, "The model", "", opset, {}, [], [], "", self._node, self.graph
        )
        self._values: dict[onnx_ir.Value, Value] = {}

    def graph(self, graph: onnx_ir.Graph, inputs: Sequence[Value]) -> list[Value]:
        """Returns the outputs of the main graph or of a branch."""
        self._values.update(zip(graph.inputs, inputs, strict=True))
        for node in graph:
            op = replace(
                self.model,
                label=label(node),
                op_type=node.op_type,
                domain=node.domain,
                attributes=attributes_of(node),
                given=[None if value is None else self._value(value) for value in node.inputs],
                wanted=list(map(is_used, node.outputs)),
            )
            with blaming(op, lambda shape: str(list(shape))):
                for output, result in zip(node.outputs, self._node(op), strict=True):
                    if result:
                        self._values[output] = self._finished(op, result)
        return list(map(self._value, graph.outputs))

    def _value(self, value: onnx_ir.Value) -> Value:
        if value not in self._values and value.const_value is not None:
            self._values[value] = self.model.constant(value.const_value.numpy())
        return self._values[value]

    def _node(self, op: RelayOperation) -> list[Value | None]:
        require_modest_request(op)
        if not has_only_constants(op):
            op = replace(op, given=[_storable(x) if isinstance(x, Tensor) else x for x in op.given])
        converter = converters(RELAY).get((op.domain, op.op_type))
        results = as_list(converter(op) if converter else op.convert_with_tvm(*op.optional_inputs))
        require_modest_results(op, results)
        return [self._output(op, results, k) if used else None for k, used in enumerate(op.wanted)]

    def _output(self, op: RelayOperation, results: list[Value | None], position: int) -> Value:
        if position >= len(results) or (value := results[position]) is None:
            op.refuse(f"cannot give its output {position}. Export the model without that output.")
        if not isinstance(value, Tensor):
            return value
        op.require(all(size >= 0 for size in value.shape), "needs a larger input")
        return folded(op, value, self._budget)

    def _finished(self, op: RelayOperation, value: Value) -> Value:
        if not isinstance(value, Tensor) or value.read:
            return value
        return op.tensor(self._lengths.bounded(labelled(op.adopt(value).expr, op.label)))
