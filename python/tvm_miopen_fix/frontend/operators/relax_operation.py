"""A node of the Relax importer as an `Operation`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from tvm import relax, te

from ...relax.kernels import launches
from ...relax.numerics.index_checks import wrap_indices
from ...support.arrays import Array
from ...tvm_compat import ir
from ..node import Node
from ..registry import converter
from ..relax.tensors import constant, dtype_of, shape_of
from .operation import Operation, Ragged, Results
from .scalars import Scalar, Size, integer, product, unflattened
from .tensor import Expr, Tensor, unwrapped

_Converter = TypeVar("_Converter", bound=Callable[..., Results])


def converts_on_relax(*op_types: str, domain: str = "") -> Callable[[_Converter], _Converter]:
    def register(function: _Converter) -> _Converter:
        @converter(*op_types, domain=domain)
        def convert(node: Node) -> Expr:
            results = function(RelaxOperation(node))
            results = [results] if isinstance(results, Tensor) else results
            return [result and result.expr for result in results[: node.output_count]]

        return function

    return register


class RelaxOperation(Operation):
    has_relax = True

    def __init__(self, node: Node) -> None:
        self.node = node
        self.op_type, self.opset, self.input_count = node.op_type, node.opset, node.input_count
        self.attributes = dict(node.attributes)

    def tensor(self, expr: Expr) -> Tensor:
        expr = self.node.emit(expr)
        return Tensor(self, expr, shape_of(expr), dtype_of(expr))

    def constant(self, value: Any, dtype: str | None = None) -> Tensor:
        return self.tensor(constant(value, dtype))

    def is_constant(self, expr: Expr) -> bool:
        return ir.is_constant(expr)

    def array_of(self, expr: Expr) -> Array | None:
        return ir.constant_array(expr) if ir.is_constant(expr) else None

    def apply(
        self, operator: str, operands: Sequence[Tensor], *options: Any, **named: Any
    ) -> Tensor:
        function = functools.reduce(getattr, operator.split("."), relax.op)
        if operator == "reshape":
            options = (relax.ShapeExpr(self._simplified(*options)),)
        if "size" in named:
            named["size"] = relax.ShapeExpr(named["size"])
        return self.tensor(function(*(operand.expr for operand in operands), *options, **named))

    def _simplified(self, shape: Sequence[Size]) -> list[Size]:
        return [self.node.algebra.as_size(size) for size in shape]

    def compute(self, shape: Sequence[Size], element: Callable[..., Scalar], *args: Any) -> Tensor:
        def stage(sizes: Sequence[Size], *given: Any) -> te.Tensor:
            return te.compute(
                list(map(integer, sizes)), lambda *index: element(index, *given), self.op_type
            )

        given = unwrapped(args, lambda tensor: tensor.expr)
        name = self.op_type.lower()
        return self.tensor(
            self.node.emit_te(stage, self._simplified(shape), *given, primfunc_name_hint=name)
        )

    def launch(
        self,
        program: Callable[..., None],
        inputs: Sequence[Tensor],
        *outputs: tuple[Sequence[Size], str],
    ) -> list[Tensor]:
        """Runs `program(*inputs, *outputs)`, which is written with `relax.launches`.

        Each output is a shape and a type. Scratch memory is an output that nothing reads.
        """
        results = [ir.TensorInfo(tuple(self._simplified(shape)), dtype) for shape, dtype in outputs]
        operands = [ir.TensorInfo(tensor.shape, tensor.dtype) for tensor in inputs]
        function = launches.function(program, [*operands, *results])
        name = self.node.builder.add_func(function, self.op_type.lower())
        types = [result.as_type() for result in results]
        call = self.node.emit(relax.call_tir(name, [tensor.expr for tensor in inputs], types))
        return [self.tensor(call if len(types) == 1 else call[k]) for k in range(len(types))]

    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, ragged: Callable[..., Ragged], *args: Any
    ) -> Tensor:
        def program(*memories: launches.Memory) -> None:
            *given, result = memories
            with launches.threads(product(result.shape)) as thread:
                index = unflattened(thread, result.shape)
                reduction = ragged(index, *given)
                total = launches.Cell(te.const(0, dtype) if how == "sum" else te.min_value(dtype))
                with launches.nested_loops(reduction.extents) as steps:
                    term = reduction.term(*steps)
                    total.value = total.value + term if how == "sum" else te.max(total.value, term)
                result[index] = total.value

        return self.launch(program, args, (shape, dtype))[0]

    def read_size(self, count: Tensor) -> Size:
        """Waits for the GPU, and reads a size from a tensor with one element."""
        (size,) = self.node.read_sizes(count.astype("int64").reshape([1]).expr)
        return size

    def optional(self, position: int) -> Tensor | None:
        return self.tensor(self.node.input(position)) if self.node.has(position) else None

    def wants(self, position: int) -> bool:
        return self.node.wants(position)

    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        return self.node.sizes(position, signed=signed)

    def scaled_sizes(self, sizes: Sequence[Size], position: int) -> list[Size]:
        scales = self.node.numbers(position)
        if scales is not None:
            return list(map(self._scaled, sizes, scales))

        def scaled(_: Any, factors: te.Tensor, size: Size, k: int) -> Scalar:
            return te.max(integer(size).astype("float32") * factors(k), 0.0)

        factors = self.input(position)
        return [
            self.read_size(self.compute([1], scaled, factors, n, k)) for k, n in enumerate(sizes)
        ]

    def _scaled(self, size: Size, scale: Any) -> Size:
        if isinstance(scale, int | float):
            if isinstance(size, int):
                return int(np.float32(size) * np.float32(scale))
            top, bottom = float(scale).as_integer_ratio()
            if top < 256:  # Float32 then has no need to round, for any real size.
                return self.node.algebra.simplify(size * top // bottom)
        return self.node.algebra.to_integer(integer(size).astype("float32") * scale)

    def smaller(self, first: Size, second: Size) -> Size:
        return self.node.algebra.minimum(first, second)

    def larger(self, first: Size, second: Size) -> Size:
        return self.node.algebra.maximum(first, second)

    def same_size(self, first: Size, second: Size) -> bool:
        return self.node.algebra.same(first, second)

    def broadcast(self, *tensors: Tensor) -> list[Tensor]:
        return list(map(self.tensor, self.node.broadcast(*(tensor.expr for tensor in tensors))))

    def with_shape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        return self.tensor(self.node.with_shape(tensor.expr, self._simplified(shape)))

    def call(self, op_type: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        exprs = [tensor and tensor.expr for tensor in inputs]
        return self.tensor(self.node.call(op_type, exprs, **attributes)[0])

    def convert_with_tvm(self, *inputs: Tensor | None) -> list[Tensor]:
        result = self.node.convert_with_tvm([x and x.expr for x in inputs])
        if isinstance(result, relax.Tuple):
            return list(map(self.tensor, result.fields[: self.node.output_count]))
        result = self.node.emit(result)
        if not isinstance(found := ir.type_of(result), ir.TupleType):
            return [self.tensor(result)]
        count = min(len(found.fields), self.node.output_count)
        return [self.tensor(relax.TupleGetItem(result, k)) for k in range(count)]

    def report_bad_indices(self, data: Tensor, indices: Tensor, axes: Sequence[int]) -> Tensor:
        return self.tensor(
            wrap_indices(self.node.builder, data.expr, indices.expr, axes, self.node.label)
        )

    def require(self, condition: Any, need: str) -> None:
        self.node.require(condition, need)

    def refuse(self, problem: str) -> NoReturn:
        self.node.refuse(problem)
