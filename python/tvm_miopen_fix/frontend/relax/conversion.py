"""Converts a normalised model to Relax, node by node, for TVM 0.25 and later."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir
from tvm import relax

from ...errors import ModelError
from ...library.signature import Dimension, TensorSpec
from ...tvm_compat import ir
from .. import structure  # noqa: F401
from ..node import Node
from ..onnx.graph import attributes_of, is_used, label, name_of, opset_of, spec_of
from ..operators import on_relax  # noqa: F401
from ..registry import find_converter
from ..structure.broadcasting import with_agreeing_operands
from .program import Program
from .sizes.arithmetic import compute_ahead
from .sizes.expressions import describe_shape, is_symbol
from .tensors import Container, Expr, Known, Size, Value, dtype_of, is_number, shape_of
from .tvm_converters import tvm_operators

_log = logging.getLogger(__name__)

_NODES_NAMED = 3


def convert(
    model: onnx_ir.Model, outputs: Sequence[TensorSpec]
) -> tuple[Any, tuple[TensorSpec, ...]]:
    """The module, and the `outputs` with the shapes that they turn out to have."""
    _refuse_unsupported_operators(model.graph)
    program = Program()
    builder = program.builder
    symbols: dict[str, Size] = {}
    parameters = [_parameter(spec_of(value), symbols, program) for value in model.graph.inputs]
    builder.begin_scope(parameters)
    with program.body() as body:
        values = _Converter(program, opset_of(model)).graph(model.graph, parameters)
        results = [_result(program, *pair) for pair in zip(values, outputs, strict=True)]
    result = results[0] if len(results) == 1 else relax.Tuple(results)
    sequence = builder.normalize(relax.SeqExpr(body.blocks, result))
    builder.end_scope()
    function = relax.Function(parameters, sequence, is_pure=program.is_pure)
    attributes = {"global_symbol": "main", "num_input": len(parameters)}
    builder.add_func(function.with_attrs(attributes), "main")
    specs = tuple(
        TensorSpec(spec.name, spec.dtype, tuple(_dimension(s, symbols) for s in shape_of(tensor)))
        for spec, tensor in zip(outputs, results, strict=True)
    )
    return relax.transform.ConvertToDataflow(1)(builder.get()), specs


def _refuse_unsupported_operators(graph: onnx_ir.Graph) -> None:
    nodes = defaultdict(list)
    for node in graph.all_nodes():
        if not find_converter(node.op_type, node.domain):
            nodes[node.domain, node.op_type].append(repr(name_of(node)))
    lines = []
    for (domain, operator), names in sorted(nodes.items()):
        if operator not in tvm_operators(domain):
            more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
            listed = ", ".join(names[:_NODES_NAMED])
            lines.append(f"  {domain}{'.' if domain else ''}{operator}, in {listed}{more}")
    if lines:
        raise ModelError(
            "\n".join(["The model has operators that are not supported:", *lines])
            + "\nExport it without them, or cut the model before them. The manual lists the "
            "supported operators in docs/operators.md."
        )


def _parameter(spec: TensorSpec, symbols: dict[str, Size], program: Program) -> Expr:
    for size in spec.shape or ():
        if isinstance(size, str) and size not in symbols:
            symbols[size] = program.algebra.symbol(size)
    shape = tuple(symbols[size] if isinstance(size, str) else size for size in spec.shape or ())
    name = spec.name.replace(".", "_")  # As TVM's importer has it, for the VM's named inputs.
    name = name if name[:1].isalpha() or name.startswith("_") else f"input_{name}"
    return relax.Var(name, ir.TensorInfo(shape, spec.dtype).as_type())


def _result(program: Program, value: Value, spec: TensorSpec) -> Expr:
    tensor = program.tensor(value)
    if not isinstance(tensor, relax.Expr) or ir.tensor_info(tensor) is None:
        raise ModelError(f"The model's output {spec.name!r} is not a tensor of numbers.")
    if dtype_of(tensor) != spec.dtype:
        tensor = relax.op.astype(tensor, spec.dtype)
    return program.builder.emit(tensor)


def _dimension(size: Size, input_symbols: dict[str, Size]) -> Dimension:
    if is_number(size):
        return int(size)
    return str(size.name) if is_symbol(size) and size.name in input_symbols else "?"


class _Converter:
    def __init__(self, program: Program, opset: int) -> None:
        self._program, self._opset = program, opset
        self._values: dict[onnx_ir.Value, Value] = {}

    def graph(self, graph: onnx_ir.Graph, inputs: Sequence[Value]) -> list[Value]:
        """The outputs of the main graph, a branch or a loop's body."""
        for value in graph.initializers.values():
            if (tensor := value.const_value) is not None and value not in self._values:
                dtype = tensor.dtype.numpy().name
                self._values[value] = Known(tensor.numpy, tensor.shape.numpy(), dtype)
        self._values.update(zip(graph.inputs, inputs, strict=True))
        outer_label = self._program.node_label
        for node in graph:
            self._values.update(zip(node.outputs, self._explained(node), strict=False))
        self._program.node_label = outer_label
        return [self._values[value] for value in graph.outputs]

    def _explained(self, source: onnx_ir.Node) -> list[Value]:
        node = Node(
            op_type=source.op_type,
            domain=source.domain,
            opset=self._opset,
            label=label(source),
            values=[None if value is None else self._values[value] for value in source.inputs],
            attributes=attributes_of(source),
            wanted=[is_used(value) for value in source.outputs],
            program=self._program,
            convert=_convert_node,
            convert_graph=self.graph,
        )
        self._program.node_label = node.label
        try:
            return _convert_node(node)
        except (ModelError, MemoryError, OSError):
            raise
        except Exception as error:
            _log.debug("Converting %s failed", node.label, exc_info=True)
            raise ModelError(_describe_failure(node)) from error


def _convert_node(node: Node) -> list[Value]:
    if (known := compute_ahead(node)) is not None:
        return [known]
    node = with_agreeing_operands(node)
    result = (find_converter(node.op_type, node.domain) or Node.convert_with_tvm)(node)
    parts = zip(_unpack(node, result), node.wanted, strict=False)
    results = [node.as_value(part) if wanted else None for part, wanted in parts]
    for index in filter(node.wants, range(node.output_count)):
        if index >= len(results) or results[index] is None:
            node.refuse(f"cannot give its output {index}. Export the model without that output.")
        results[index] = _checked(node, results[index])
    return results


def _unpack(node: Node, result: Any) -> list[Any]:
    if isinstance(result, list | tuple):
        return list(result)
    if isinstance(result, relax.Tuple):
        return list(result.fields)
    if isinstance(result, relax.Expr):
        result = node.builder.normalize(result)
        if isinstance(result_type := ir.type_of(result), ir.TupleType):
            whole = node.emit(result)
            return [relax.TupleGetItem(whole, i) for i in range(len(result_type.fields))]
    return [result]


def _checked(node: Node, value: Value) -> Value:
    """Raises unless the value has a shape. An empty tensor needs no kernel."""
    if isinstance(value, Known | Container):
        return value
    shape = shape_of(value)
    if sum(map(node.algebra.adopt, shape)):
        node.program.note_new_symbols(value)
    for size in shape:
        if (size < 0) if is_number(size) else node.algebra.may_be_negative(size):
            node.require(size >= 0, "needs a larger input")
    if all(map(is_number, shape)) and 0 in shape:
        return Known.of(np.zeros(shape, dtype_of(value)))
    return value


def _describe_failure(node: Node) -> str:
    tensors = [
        value
        for value in node.values
        if isinstance(value, Known) or (isinstance(value, relax.Expr) and ir.tensor_info(value))
    ]
    inputs = ", ".join(f"{dtype_of(value)} {describe_shape(shape_of(value))}" for value in tensors)
    is_fixed = all(is_number(size) for value in tensors for size in shape_of(value))
    advice = "Simplify that part of the model" if is_fixed else "Fix the sizes with --shape"
    return (
        f"{node.label} cannot be converted with the inputs {inputs or '(none)'}. Either the ONNX "
        f"model is not valid, or this variant of the operator is not supported. {advice}, or "
        "export it again. --verbose shows TVM's own error."
    )
