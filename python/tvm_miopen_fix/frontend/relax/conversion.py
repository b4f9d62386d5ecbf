"""Converts a normalised model to Relax, node by node, for TVM 0.25 and later."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx_ir
from tvm import relax

from ...errors import ModelError
from ...library.signature import Dimension, TensorSpec
from ...relax.graph.branches import outline_branches
from ...relax.tracing.origins import Node, followed, open_trace
from ...tvm_compat import ir
from ...tvm_compat.releases import RELAX
from ...tvm_compat.types import Expr, IRModule, Size
from ..node_limits import require_modest_request, require_modest_results
from ..onnx.graph import (
    ADDED,
    attributes_of,
    is_used,
    label,
    name_of,
    opset_of,
    spec_of,
    weights_in,
)
from ..operators import relax as _  # noqa: F401 - importing it registers its converters.
from ..operators.operation import Value, as_list
from ..operators.registry import converters
from ..operators.relax.broadcasting import with_agreeing_operands
from ..operators.scalars import fixed_sizes
from ..operators.tensor import Tensor
from ..refusals import blaming, refuse_unsupported_operators
from .ahead import compute_ahead
from .growth import within_budget
from .known import Known, known_of
from .operation import RelaxOperation
from .program import Program
from .sizes.expressions import describe_shape, is_number, is_symbol
from .tvm_converters import tvm_operators


def convert(
    model: onnx_ir.Model, outputs: Sequence[TensorSpec]
) -> tuple[IRModule, tuple[TensorSpec, ...]]:
    """The module, and the `outputs` with the shapes that they turn out to have."""
    refuse_unsupported_operators(model.graph, _is_supported)
    program = Program(weights_in(model))
    builder = program.builder
    symbols: dict[str, Size] = {}
    parameters = [_parameter(spec_of(value), symbols, program) for value in model.graph.inputs]
    builder.begin_scope(parameters)
    with program.body() as body:
        converter = _Converter(program, opset_of(model))
        inputs = list(map(converter.model.tensor, parameters))
        for value, tensor in zip(model.graph.inputs, inputs, strict=True):
            program.node_label = f"Input {value.name!r}"
            program.algebra.note_input(tensor.shape)
        values = converter.graph(model.graph, inputs)
        results = [_result(converter.model, *pair) for pair in zip(values, outputs, strict=True)]
    result = results[0].expr if len(results) == 1 else relax.Tuple([x.expr for x in results])
    sequence = program.sequence(body, result)
    builder.end_scope()
    function = relax.Function(parameters, sequence, is_pure=program.is_pure)
    attributes = {"global_symbol": "main", "num_input": len(parameters)}
    builder.add_func(function.with_attrs(attributes), "main")
    specs = tuple(
        TensorSpec(spec.name, spec.dtype, tuple(_dimension(s, symbols) for s in tensor.shape))
        for spec, tensor in zip(outputs, results, strict=True)
    )
    outlined = followed(outline_branches(followed(builder.get())))
    return followed(relax.transform.ConvertToDataflow(1)(outlined)), specs


def _is_supported(domain: str, operator: str) -> bool:
    return (domain, operator) in converters(RELAX) or operator in tvm_operators(domain)


def _parameter(spec: TensorSpec, symbols: dict[str, Size], program: Program) -> Expr:
    for size in spec.shape or ():
        if isinstance(size, str) and size not in symbols:
            symbols[size] = program.algebra.symbol(size)
    shape = tuple(symbols[size] if isinstance(size, str) else size for size in spec.shape or ())
    name = spec.name.replace(".", "_")  # As TVM's importer has it, for the VM's named inputs.
    name = name if name[:1].isalpha() or name.startswith("_") else f"input_{name}"
    return relax.Var(name, ir.TensorInfo(shape, spec.dtype).as_type())


def _result(model: RelaxOperation, value: Value, spec: TensorSpec) -> Tensor:
    if not isinstance(value, Tensor):
        raise ModelError(f"The model's output {spec.name!r} is not a tensor of numbers.")
    expr = model.adopt(value).expr
    expr = expr if value.dtype == spec.dtype else relax.op.astype(expr, spec.dtype)
    return model.tensor(model.program.builder.emit(expr))


def _dimension(size: Size, input_symbols: dict[str, Size]) -> Dimension:
    if isinstance(size, int):
        return size
    return str(size.name) if is_symbol(size) and size.name in input_symbols else "?"


class _Converter:
    def __init__(self, program: Program, opset: int) -> None:
        # It owns the tensors that no node makes: the inputs and the weights.
        self.model = RelaxOperation(
            RELAX, "The model", "", opset, {}, [], [], program, "", _convert_node, self.graph
        )
        self._values: dict[onnx_ir.Value, Value] = {}
        self._numbers = itertools.count()

    def graph(self, graph: onnx_ir.Graph, inputs: Sequence[Value]) -> list[Value]:
        """Returns the outputs of the main graph, a branch or a loop's body."""
        for value in graph.initializers.values():
            if (tensor := value.const_value) is not None and value not in self._values:
                known = Known(tensor.numpy, tensor.shape.numpy(), tensor.dtype.numpy().name)
                self._values[value] = self.model.tensor(known)
        self._values.update(zip(graph.inputs, inputs, strict=True))
        self.model.program.unrolling.count(graph, self.model.program.node_label)
        outer_label = self.model.program.node_label
        for node in graph:
            results = zip(node.outputs, self._explained(node), strict=False)
            self._values.update((output, result) for output, result in results if result)
            self._trace(node)
        self.model.program.node_label = outer_label
        return [self._values[value] for value in graph.outputs]

    def _trace(self, node: onnx_ir.Node) -> None:
        """Makes a node the origin of its results, unless it only passes on those of another."""
        if not (trace := open_trace()):
            return
        is_added = ADDED in node.meta
        name = str(node.outputs[0].name) if is_added else name_of(node)
        origin = [Node(next(self._numbers), node.op_type, name, is_added)]
        for value in map(self._values.get, node.outputs):
            if isinstance(value, Tensor) and not known_of(value) and not trace.origin(value.expr):
                trace.attach(value.expr, origin)

    def _explained(self, node: onnx_ir.Node) -> list[Value | None]:
        op = replace(
            self.model,
            label=label(node),
            op_type=node.op_type,
            domain=node.domain,
            attributes=attributes_of(node),
            given=[None if value is None else self._values[value] for value in node.inputs],
            wanted=[is_used(value) for value in node.outputs],
        )
        op.program.node_label = op.label
        with blaming(op, describe_shape):
            return _convert_node(op)


def _convert_node(op: RelaxOperation) -> list[Value | None]:
    require_modest_request(op)
    op = within_budget(op)
    if (known := compute_ahead(op)) is not None:
        return [op.tensor(known)]
    op = with_agreeing_operands(op)
    converter = converters(RELAX).get((op.domain, op.op_type))
    results = as_list(converter(op) if converter else op.convert_with_tvm(*op.optional_inputs))
    require_modest_results(op, results)
    return [_output(op, results, k) if wanted else None for k, wanted in enumerate(op.wanted)]


def _output(op: RelaxOperation, results: list[Value | None], position: int) -> Value:
    """Checks an output's sizes. An empty tensor becomes a constant, which needs no kernel."""
    if position >= len(results) or (value := results[position]) is None:
        op.refuse(f"cannot give its output {position}. Export the model without that output.")
    if not isinstance(value, Tensor) or known_of(value):
        return value
    if sum(map(op.algebra.adopt, value.shape)):
        op.program.note_new_symbols(value.expr, value.rank)
    op.algebra.require_countable(value.shape)
    for size in value.shape:
        if (size < 0) if is_number(size) else op.algebra.may_be_negative(size):
            op.require(size >= 0, "needs a larger input")
    fixed = fixed_sizes(value.shape)
    return op.tensor(Known.of(np.zeros(fixed, value.dtype))) if fixed and 0 in fixed else value
