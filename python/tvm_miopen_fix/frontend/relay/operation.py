"""The converter API on Relay, where all sizes are fixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import onnx_ir
import tvm
from numpy.typing import ArrayLike
from tvm import relay, te

from ...offload.extremes import largest_of
from ...relay import launches
from ...relay.custom_operators import kernel_call
from ...relay.hooks import Tensors
from ...support.arrays import Array
from ...tvm_compat.types import Expr, PrimExpr, Size
from ..onnx.limits import MOST_STEPS, require_shape
from ..operators.operation import Operation, RaggedOf, Value
from ..operators.scalars import Index, taps
from ..operators.tensor import Tensor, unwrapped
from .tvm_converters import convert_with_tvm, ignored_attribute

DEPENDS_ON_DATA = "has a size that depends on data. Use TVM 0.25 or later."

_RELAY_NAMES = {"astype": "cast", "flip": "reverse", "permute_dims": "transpose"}


class _Variable(Tensor):
    """A constant that runs change. Nothing may be computed from it while compiling."""


@dataclass
class RelayOperation(Operation):
    domain: str
    convert: Callable[["RelayOperation"], Sequence[Value | None]]
    convert_graph: Callable[[onnx_ir.Graph, Sequence[Value]], list[Value]]

    def tensor(self, expr: Expr) -> Tensor:
        found = relay.transform.InferTypeLocal(expr)
        if not all(isinstance(size, tvm.tir.IntImm) for size in found.shape):
            self.refuse(DEPENDS_ON_DATA)
        is_readable = isinstance(expr, relay.Constant) and found.dtype != "bfloat16"
        shape, read = list(map(int, found.shape)), expr.data.numpy if is_readable else None
        return Tensor(self, expr, shape, str(found.dtype), read)

    def constant(self, value: ArrayLike, dtype: str | None = None) -> Tensor:
        array = np.array(value, dtype, order="C")
        if array.dtype.name == "bfloat16":
            narrowed = self.apply("astype", [self.constant(array, "float32")], "bfloat16")
            return Tensor(self, narrowed.expr, array.shape, "bfloat16", lambda: array)
        expr = relay.Constant(tvm.nd.array(array))
        return Tensor(self, expr, array.shape, array.dtype.name, expr.data.numpy)

    def variable(self, initial: Array) -> Tensor:
        return _Variable(self, self.constant(initial).expr, initial.shape, initial.dtype.name)

    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        require_shape(self.label, self.input(position).shape, MOST_STEPS)
        if self.input(position).read is None:
            self.refuse(DEPENDS_ON_DATA)
        sizes = super().sizes(position)
        self.require(
            signed or all(size >= 0 for size in sizes), "needs sizes that are not negative"
        )
        return sizes

    def apply(
        self, operator: str, operands: Sequence[Tensor], *options: object, **named: object
    ) -> Tensor:
        function = attrgetter(_RELAY_NAMES.get(operator, operator))(relay)
        return self.tensor(function(*(operand.expr for operand in operands), *options, **named))

    def compute(
        self, shape: Sequence[Size], element: Callable[..., PrimExpr], *args: object
    ) -> Tensor:
        tensors: list[Tensor] = []
        unwrapped(args, tensors.append)

        def stage(placeholders: Sequence[te.Tensor], tag: str = "") -> te.Tensor:
            remaining = iter(placeholders)
            given = unwrapped(args, lambda _: next(remaining))
            return te.compute(shape, lambda *index: element(index, *given), self.op_type, tag)

        tag = "" if stage(_placeholders(tensors)).op.reduce_axis else "injective"
        return self._kernel(lambda given: [stage(given, tag)], tensors)[0]

    def launch(
        self,
        program: Callable[..., None],
        inputs: Sequence[Tensor],
        *outputs: tuple[Sequence[Size], str],
    ) -> list[Tensor]:
        name = self.op_type.lower()
        return self._kernel(lambda given: launches.stage(name, program, given, outputs), inputs)

    def _kernel(
        self, stages: Callable[[Tensors], list[te.Tensor]], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        samples = stages(_placeholders(inputs))
        is_stateful = any(isinstance(tensor, _Variable) for tensor in inputs)
        operands = [tensor.expr for tensor in inputs]
        call = kernel_call(self.op_type, stages, operands, samples, is_stateful=is_stateful)
        if len(samples) == 1:
            return [self.tensor(call)]
        return [self.tensor(relay.TupleGetItem(call, k)) for k in range(len(samples))]

    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, each: RaggedOf, *args: Tensor
    ) -> Tensor:
        def element(index: Index, *given: te.Tensor) -> PrimExpr:
            reduction = each(index, *given)
            steps = taps(extent.astype("int32") for extent in reduction.extents)
            return (te.sum if how == "sum" else largest_of)(reduction.term(*steps), steps)

        return self.compute(shape, element, *args)

    def call_for_all(
        self, op_type: str, inputs: Sequence[Tensor | None], count: int, **attributes: object
    ) -> list[Tensor]:
        part = replace(
            self,
            op_type=op_type,
            domain="",
            attributes=attributes,
            given=inputs,
            wanted=[True] * count,
        )
        return [self.adopt(value) for value in self.convert(part) if value]

    def convert_with_tvm(self, *inputs: Tensor | None, **changes: object) -> list[Tensor]:
        attributes, count = self.changed_attributes(changes), len(self.wanted)
        if name := ignored_attribute(self.op_type, attributes):
            self.refuse(f"has the attribute {name}, whose value TVM ignores. Change the node.")
        exprs = convert_with_tvm(self.op_type, self.opset, inputs, attributes, count)
        return list(map(self.tensor, exprs))


def _placeholders(tensors: Sequence[Tensor]) -> list[te.Tensor]:
    return [te.placeholder(tensor.shape, tensor.dtype) for tensor in tensors]
