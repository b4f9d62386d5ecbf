"""The converter API on Relay, where all sizes are fixed."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import tvm
from numpy.typing import ArrayLike
from tvm import relay, te
from tvm.relay.frontend import onnx as importer

from ...offload.checks import checks_in
from ...tvm_compat.releases import RELAY
from ...tvm_compat.types import Expr, PrimExpr, Size
from ..operators.operation import Container, Operation, RaggedOf, Value, as_list
from ..operators.registry import converters
from ..operators.scalars import Index, taps
from ..operators.tensor import Tensor, unwrapped

DEPENDS_ON_DATA = "has a size that depends on data. Use TVM 0.25 or later."
stock_converters = functools.cache(importer._get_convert_map)

_RELAY_NAMES = {"astype": "cast", "permute_dims": "transpose"}
_kernel_numbers = itertools.count()


class RelayOperation(Operation):
    def tensor(self, expr: Expr) -> Tensor:
        found = relay.transform.InferTypeLocal(expr)
        if not all(isinstance(size, tvm.tir.IntImm) for size in found.shape):
            self.refuse(DEPENDS_ON_DATA)
        is_readable = isinstance(expr, relay.Constant) and found.dtype != "bfloat16"
        shape, read = list(map(int, found.shape)), expr.data.numpy if is_readable else None
        return Tensor(self, expr, shape, str(found.dtype), read)

    def value_of(self, expr: Expr) -> Value:
        if isinstance(expr, relay.Tuple):  # Relay's importer holds a sequence so.
            return Container(tuple(map(self.value_of, expr.fields)))
        return self.tensor(expr)

    def constant(self, value: ArrayLike, dtype: str | None = None) -> Tensor:
        array = np.array(value, dtype, order="C")
        if array.dtype.name == "bfloat16":
            return self.apply("astype", [self.constant(array, "float32")], "bfloat16")
        expr = relay.Constant(tvm.nd.array(array))
        return Tensor(self, expr, array.shape, array.dtype.name, expr.data.numpy)

    def apply(
        self, operator: str, operands: Sequence[Tensor], *options: object, **named: object
    ) -> Tensor:
        function = attrgetter(_RELAY_NAMES.get(operator, operator))(relay)
        return self.tensor(function(*(operand.expr for operand in operands), *options, **named))

    def compute(
        self, shape: Sequence[Size], element: Callable[..., PrimExpr], *args: object
    ) -> Tensor:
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
        relay.op.op.register_stateful(name, bool(checks_in(sample.op.body[0])))  # Or it is folded.
        call = relay.Call(operator, [tensor.expr for tensor in tensors])
        return Tensor(self, call, shape, str(sample.dtype))

    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, each: RaggedOf, *args: Tensor
    ) -> Tensor:
        def element(index: Index, *given: te.Tensor) -> PrimExpr:
            reduction = each(index, *given)
            steps = taps(extent.astype("int32") for extent in reduction.extents)
            return (te.sum if how == "sum" else te.max)(reduction.term(*steps), steps)

        return self.compute(shape, element, *args)

    def call_for_all(
        self, op_type: str, inputs: Sequence[Tensor | None], count: int, **attributes: object
    ) -> list[Tensor]:
        part = replace(
            self, op_type=op_type, attributes=attributes, given=inputs, wanted=[True] * count
        )
        converter = converters(RELAY).get(("", op_type))
        results = as_list(converter(part)) if converter else part.convert_with_tvm(*inputs)
        return [self.adopt(value) for value in results if value]

    def convert_with_tvm(self, *inputs: Tensor | None, **changes: object) -> list[Tensor]:
        given = importer.onnx_input(tensor and tensor.expr for tensor in inputs)
        attributes = self.changed_attributes(changes)
        raw = {k: v.encode() if isinstance(v, str) else v for k, v in attributes.items()}
        raw["tvm_custom"] = {"name": self.label, "num_outputs": len(self.wanted)}
        result = stock_converters(self.opset)[self.op_type](given, raw, {})
        results = list(result) if isinstance(result, relay.TupleWrapper) else [result]
        return [self.tensor(importer.fold_constant(x)) for x in results[: len(self.wanted)]]
