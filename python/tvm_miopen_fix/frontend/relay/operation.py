"""Puts our converters into the importer of TVM 0.14 to 0.19."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn
from unittest import mock

import numpy as np
import onnx
import tvm
from tvm import relay, te
from tvm.relay.frontend import onnx as importer

from ...errors import ModelError
from ...support.arrays import Array
from ..operators.operation import SHARED, Operation, Ragged, Results
from ..operators.scalars import Index, Scalar, Size, taps
from ..operators.tensor import Expr, Tensor, unwrapped
from .corrections import CORRECTED, DEPENDS_ON_DATA
from .sequences import SEQUENCES

_CONVERTERS = {**SHARED, **CORRECTED}
_RELAY_NAMES = {"astype": "cast", "permute_dims": "transpose"}
_stock_converters = functools.cache(importer._get_convert_map)
_kernel_numbers = itertools.count()


def from_onnx(model: onnx.ModelProto, **options: Any) -> Any:
    """As `relay.frontend.from_onnx`. It renames the operators of `model` that we convert."""
    ours = {}
    for number, node in enumerate(_nodes(model.graph)):
        if converter := _CONVERTERS.get((node.domain.removeprefix("ai.onnx"), node.op_type)):
            name = f"{node.op_type}.{number}"
            ours[name] = functools.partial(_convert, converter, node, node.op_type)
            node.op_type = name

    @functools.cache
    def converters(opset: int) -> dict[str, Any]:
        return {
            **_stock_converters(opset),
            **SEQUENCES,
            **{k: functools.partial(v, opset) for k, v in ours.items()},
        }

    # The importer has no other way to take converters.
    with mock.patch.object(importer, "_get_convert_map", converters):
        return relay.frontend.from_onnx(model, **options)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _convert(
    converter: Callable[[Operation], Results],
    node: onnx.NodeProto,
    op_type: str,
    opset: int,
    inputs: Sequence[Expr | None],
    attributes: dict[str, Any],
    parameters: Any,
) -> Expr:
    op = _RelayOperation(node, op_type, opset, inputs, attributes)
    results = converter(op)
    results = [results] if isinstance(results, Tensor) else results
    exprs = [result.expr if result else relay.const(0) for result in results[: len(node.output)]]
    exprs += [relay.const(0)] * (len(node.output) - len(exprs))
    return exprs[0] if len(exprs) == 1 else relay.TupleWrapper(relay.Tuple(exprs), len(exprs))


class _RelayOperation(Operation):
    """Sizes are always fixed here."""

    has_relax = False

    def __init__(
        self,
        node: onnx.NodeProto,
        op_type: str,
        opset: int,
        inputs: Sequence[Expr | None],
        attributes: dict[str, Any],
    ) -> None:
        self._node, self.op_type, self.opset = node, op_type, opset
        self.attributes = {
            name: value.decode() if isinstance(value, bytes) else value
            for name, value in attributes.items()
            if name != "tvm_custom"
        }
        self._inputs = [None if expr is None else self._tensor(expr) for expr in list(inputs)]
        self.input_count = len(self._inputs)

    def _tensor(self, expr: Expr) -> Tensor:
        found = relay.transform.InferTypeLocal(expr)
        if not all(isinstance(size, tvm.tir.IntImm) for size in found.shape):
            self.refuse(DEPENDS_ON_DATA)
        return Tensor(self, expr, [int(size) for size in found.shape], str(found.dtype))

    def constant(self, value: Any, dtype: str | None = None) -> Tensor:
        array = np.array(value, dtype, order="C")
        if array.dtype.name == "bfloat16":
            return self.apply("astype", [self.constant(array, "float32")], "bfloat16")
        return Tensor(self, relay.Constant(tvm.nd.array(array)), array.shape, array.dtype.name)

    def is_constant(self, expr: Expr) -> bool:
        return isinstance(expr, relay.Constant) and expr.data.dtype != "bfloat16"

    def array_of(self, expr: Expr) -> Array | None:
        return np.asarray(expr.data.numpy()) if self.is_constant(expr) else None

    def apply(
        self, operator: str, operands: Sequence[Tensor], *options: Any, **named: Any
    ) -> Tensor:
        function = functools.reduce(getattr, _RELAY_NAMES.get(operator, operator).split("."), relay)
        return self._tensor(function(*(operand.expr for operand in operands), *options, **named))

    def compute(self, shape: Sequence[Size], element: Callable[..., Scalar], *args: Any) -> Tensor:
        """Registers an operator of its own, since Relay has no way to hold a kernel."""
        tensors: list[Tensor] = []
        unwrapped(args, tensors.append)

        def stage(placeholders: Sequence[te.Tensor], tag: str = "") -> te.Tensor:
            remaining = iter(placeholders)
            given = unwrapped(args, lambda _: next(remaining))
            return te.compute(shape, lambda *index: element(index, *given), self.op_type, tag)

        sample = stage([te.placeholder(tensor.shape, tensor.dtype) for tensor in tensors])
        fuses = not sample.op.reduce_axis
        name = f"onnx.{self.op_type}_{next(_kernel_numbers)}"
        relay.op.op.register(name)
        operator = relay.op.get(name)
        operator.set_num_inputs(len(tensors))
        operator.add_type_rel(name, lambda *_: relay.TensorType(shape, sample.dtype))
        relay.op.register_compute(name, lambda _, given, __: [stage(given, "injective" * fuses)])
        relay.op.op.register_injective_schedule(name)
        patterns = relay.op.OpPattern
        relay.op.register_pattern(name, patterns.INJECTIVE if fuses else patterns.OPAQUE)
        relay.op.op.register_stateful(name, False)
        call = relay.Call(operator, [tensor.expr for tensor in tensors])
        return Tensor(self, call, shape, str(sample.dtype))

    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, ragged: Callable[..., Ragged], *args: Any
    ) -> Tensor:
        def element(index: Index, *given: Any) -> Scalar:
            reduction = ragged(index, *given)
            steps = taps(extent.astype("int32") for extent in reduction.extents)
            return getattr(te, how)(reduction.term(*steps), steps)

        return self.compute(shape, element, *args)

    def optional(self, position: int) -> Tensor | None:
        return self._inputs[position] if position < self.input_count else None

    def wants(self, position: int) -> bool:
        return any(self._node.output[position : position + 1])

    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        return [int(size) for size in self.required_constant(position, "sizes").ravel()]

    def scaled_sizes(self, sizes: Sequence[Size], position: int) -> list[Size]:
        scales = self.required_constant(position, "scales")
        return [int(size) for size in np.array(sizes, "float32") * scales]

    def smaller(self, first: Size, second: Size) -> Size:
        return min(first, second)

    def larger(self, first: Size, second: Size) -> Size:
        return max(first, second)

    def same_size(self, first: Size, second: Size) -> bool:
        return bool(first == second)

    def broadcast(self, *tensors: Tensor) -> list[Tensor]:
        return list(tensors)

    def with_shape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        need = f"needs the shape {list(shape)} for {list(tensor.shape)}"
        self.require(tensor.shape == tuple(shape), need)
        return tensor

    def call(self, op_type: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        if converter := SHARED.get(("", op_type)):
            exprs = [tensor and tensor.expr for tensor in inputs]
            results = converter(_RelayOperation(self._node, op_type, self.opset, exprs, attributes))
            return results if isinstance(results, Tensor) else next(filter(None, results))
        return self._with_tvm(op_type, inputs, attributes)[0]

    def convert_with_tvm(self, *inputs: Tensor | None) -> list[Tensor]:
        return self._with_tvm(self.op_type, inputs, self.attributes)

    def _with_tvm(
        self, op_type: str, inputs: Sequence[Tensor | None], attributes: dict[str, Any]
    ) -> list[Tensor]:
        given = importer.onnx_input()
        for tensor in inputs:
            given.append(tensor and tensor.expr)
        raw = {
            k: value.encode() if isinstance(value, str) else value
            for k, value in attributes.items()
        }
        raw["tvm_custom"] = {"name": self._node.name, "num_outputs": len(self._node.output)}
        result = _stock_converters(self.opset)[op_type](given, raw, {})
        results = list(result) if isinstance(result, relay.TupleWrapper) else [result]
        return [self._tensor(importer.fold_constant(x)) for x in results[: len(self._node.output)]]

    def report_bad_indices(self, data: Tensor, indices: Tensor, axes: Sequence[int]) -> Tensor:
        return indices  # The guard in the kernel gives NaN for them.

    def require(self, condition: Any, need: str) -> None:
        if not condition:
            self.refuse(f"{need}. Check the model and the shapes of its inputs.")

    def refuse(self, problem: str) -> NoReturn:
        raise ModelError(f"{self.op_type} {self._node.name or self._node.output[0]!r} {problem}")
