"""The converter API on Relax, with what only Relax has: symbolic sizes and branches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
import onnx_ir
from numpy.typing import ArrayLike
from tvm import relax, te, tirx

from ...offload.extremes import lowest
from ...offload.kernel_language import Cell, GlobalArray, nested_loops, threads_over
from ...relax.graph.inlining import RESTATES
from ...relax.kernels import launches
from ...relax.numerics.index_checks import INDICES_ARE_CHECKED
from ...support.arrays import Array
from ...tvm_compat import ir
from ...tvm_compat.tir import int64
from ...tvm_compat.types import Expr, PrimExpr, Size
from ..onnx.graph import LARGEST_SHAPE_TENSOR
from ..onnx.limits import MOST_STEPS, require_shape
from ..operators.operation import Operation, RaggedOf, Value
from ..operators.scalars import Index, fixed_sizes
from ..operators.tensor import Tensor, unwrapped
from .known import Known, numbers_of
from .program import Program
from .sizes.algebra import Algebra
from .sizes.broadcasting import common_shape
from .sizes.expressions import Number, as_expression, describe_shape, equal, is_number
from .tvm_converters import convert_with_tvm


@dataclass
class RelaxOperation(Operation):
    program: Program
    domain: str
    convert: Callable[["RelaxOperation"], Sequence[Value | None]]
    convert_graph: Callable[[onnx_ir.Graph, Sequence[Value]], list[Value]]

    @property
    def algebra(self) -> Algebra:
        return self.program.algebra

    def tensor(self, source: Expr | Known) -> Tensor:
        """Adds an expression of Relax to the program, or takes elements that are known."""
        return self.program.tensor(self, source)

    def constant(self, value: ArrayLike, dtype: str | None = None) -> Tensor:
        return self.tensor(ir.constant(value, dtype))

    def vector(self, sizes: Sequence[Size]) -> Tensor:
        return self.tensor(Known.of_numbers(sizes, [len(sizes)], "int64"))

    def apply(
        self, operator: str, operands: Sequence[Tensor], *options: Any, **named: object
    ) -> Tensor:
        function = attrgetter(operator)(relax.op)
        if operator == "reshape":
            options = (relax.ShapeExpr(self.simplified(*options)),)
        if "size" in named:
            named["size"] = relax.ShapeExpr(named["size"])
        return self.tensor(function(*(operand.expr for operand in operands), *options, **named))

    def simplified(self, shape: Sequence[Size]) -> list[Size]:
        require_shape(self.label, shape)
        return [self.algebra.as_size(size) for size in shape]

    def filled(self, shape: Sequence[Size], value: float, dtype: str) -> Tensor:
        fixed = fixed_sizes(self.simplified(shape))
        if fixed is None or self.program.folding.spend(math.prod(fixed)):
            return super().filled(shape, value, dtype)
        return self.apply("broadcast_to", [self.constant(value, dtype)], relax.ShapeExpr(fixed))

    def compute(
        self, shape: Sequence[Size], element: Callable[..., PrimExpr], *args: object
    ) -> Tensor:
        given = unwrapped(args, lambda tensor: tensor.expr)
        return self._kernel(self.op_type.lower(), self.simplified(shape), element, given)

    def _kernel(
        self,
        name: str,
        shape: Sequence[Size],
        element: Callable[..., PrimExpr],
        args: list[Expr],
        *marks: str,
    ) -> Tensor:
        def stage(sizes: Sequence[Size], *given: object) -> te.Tensor:
            return te.compute(list(map(int64, sizes)), lambda *at: element(at, *given), name)

        attributes = dict.fromkeys((INDICES_ARE_CHECKED, *marks), True)
        labels = {"primfunc_name_hint": name, "primfunc_attrs": attributes}
        return self.tensor(self.program.builder.emit_te(stage, shape, *args, **labels))

    def launch(
        self,
        program: Callable[..., None],
        inputs: Sequence[Tensor],
        *outputs: tuple[Sequence[Size], str],
    ) -> list[Tensor]:
        results = [ir.TensorInfo(tuple(self.simplified(shape)), dtype) for shape, dtype in outputs]
        builder, operands = self.program.builder, [tensor.expr for tensor in inputs]
        return self._unpacked(
            launches.call(builder, self.op_type.lower(), program, operands, results)
        )

    def variable(self, initial: Array) -> Tensor:
        """It goes through a call, or else it would be folded."""
        return self.tensor(ir.view_of(ir.constant(initial), initial.shape, initial.dtype.name))

    def _unpacked(self, result: Expr, count: int | None = None) -> list[Tensor]:
        """Returns a tensor, or the first `count` of a tuple."""
        if isinstance(result, relax.Tuple):
            return list(map(self.tensor, list(result.fields)[:count]))
        result = self.program.builder.normalize(result)
        if not isinstance(found := ir.type_of(result), ir.TupleType):
            return [self.tensor(result)]
        whole = self.program.builder.emit(result)
        return [self.tensor(relax.TupleGetItem(whole, k)) for k in range(len(found.fields))[:count]]

    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, each: RaggedOf, *args: Tensor
    ) -> Tensor:
        def program(*arrays: GlobalArray) -> None:
            *given, result = arrays
            with threads_over(result.shape) as index:
                reduction = each(index, *given)
                total = Cell(te.const(0, dtype) if how == "sum" else lowest(dtype))
                with nested_loops(reduction.extents) as steps:
                    term = reduction.term(*steps)
                    total.value = total.value + term if how == "sum" else te.max(total.value, term)
                result[index] = total.value

        return self.launch(program, args, (shape, dtype))[0]

    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        require_shape(self.label, self.input(position).shape, MOST_STEPS)
        if (numbers := numbers_of(self.input(position))) is None:
            return self.read_sizes(self.input(position), signed)
        for number in () if signed else numbers:
            self.require(number >= 0, "needs sizes that are not negative")
        return numbers

    def read_sizes(self, tensor: Tensor, signed: bool = False) -> list[Size]:
        """Returns the elements of a small integer tensor. At run time, this waits for the GPU."""
        if not all(map(is_number, tensor.shape)):
            self.refuse("has a number of axes that depends on a size. Fix the sizes with --shape.")
        require_shape(self.label, tensor.shape, LARGEST_SHAPE_TENSOR)
        parts = self.program.read_integers(tensor)
        if signed:
            return [positive - negative for positive, negative in parts]
        for _, negative in parts:
            self.algebra.samples.define(negative, 0)
            self.require(equal(negative, 0), "needs sizes that are not negative")
        return [positive for positive, _ in parts]

    def read_size(self, count: Tensor) -> Size:
        return self.read_sizes(count.astype("int64").reshape([1]))[0]

    def scaled_sizes(self, sizes: Sequence[Size], position: int) -> list[Size]:
        factors = self.input(position)
        if (scales := numbers_of(factors)) is not None:
            return list(map(self._scaled, sizes, scales))

        def scaled(_: Index, given: te.Tensor, size: Size, k: int) -> PrimExpr:
            # Past the limit on elements, but not past the range of an integer.
            return te.max(te.min(int64(size).astype("float32") * given(k), 2.0**62), 0.0)

        return [
            self.read_size(self.compute([1], scaled, factors, n, k)) for k, n in enumerate(sizes)
        ]

    def _scaled(self, size: Size, scale: Number) -> Size:
        if isinstance(scale, int | float):
            if isinstance(size, int):
                return int(np.float32(size) * np.float32(scale))
            top, bottom = float(scale).as_integer_ratio()
            if top < 256:  # Float32 then has no need to round, for any real size.
                return self.algebra.simplify(size * top // bottom)
        return self.algebra.to_integer(int64(size).astype("float32") * scale)

    def smaller(self, first: Size, second: Size) -> Size:
        return self.algebra.minimum(first, second)

    def larger(self, first: Size, second: Size) -> Size:
        return self.algebra.maximum(first, second)

    def same_size(self, first: Size, second: Size) -> bool:
        return self.algebra.same(first, second)

    def common_shape(self, *shapes: Sequence[Size]) -> list[Size]:
        return common_shape(self.algebra, self.require, shapes)

    def broadcast(self, *tensors: Tensor) -> list[Tensor]:
        common = self.common_shape(*(tensor.shape for tensor in tensors))
        return [self.fit(tensor, common) for tensor in tensors]

    def fit(self, tensor: Tensor, common: Sequence[Size]) -> Tensor:
        """Gives the tensor the sizes of a shape from `common_shape`, but keeps a fixed 1."""
        pairs = zip(tensor.shape, common[len(common) - tensor.rank :], strict=True)
        shape = [1 if self.same_size(size, 1) else wanted for size, wanted in pairs]
        return self._copy_as(tensor, shape, stretches=True)

    def with_shape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        return self.restated(tensor, self.simplified(shape))

    def restated(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        """Like `with_shape`, for sizes of other tensors, which must stay as they are written."""
        need = f"needs the shape {describe_shape(shape)} for {describe_shape(tensor.shape)}"
        self.require(tensor.rank == len(shape), need)
        for size, wanted in zip(tensor.shape, shape, strict=True):
            self.require(self.algebra.require_equal(size, wanted, need), need)
        return self._copy_as(tensor, shape, stretches=False)

    def _copy_as(self, tensor: Tensor, shape: Sequence[Size], stretches: bool) -> Tensor:
        """Makes a copy, which is fused into its reader. TVM's own cast would come between them."""
        same = list(map(self.same_size, tensor.shape, shape))
        if all(same):
            return tensor

        def element(index: Index, data: te.Tensor) -> PrimExpr:
            axes = zip(index, data.shape, same, strict=True)
            return data(
                *(tirx.min(i, n - 1) if stretches and not kept else i for i, n, kept in axes)
            )

        sizes = list(map(as_expression, shape))
        return self._kernel("restate", sizes, element, [tensor.expr], RESTATES)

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
        exprs = [tensor.expr if tensor else None for tensor in inputs]
        attributes, count = self.changed_attributes(changes), len(self.wanted)
        builder = self.program.builder
        result = convert_with_tvm(builder, self.op_type, self.opset, exprs, attributes, count)
        # Outputs that nothing reads may have no shape.
        return self._unpacked(result, 1 + max(filter(self.wants, range(count)), default=0))

    def require(self, condition: bool | PrimExpr, need: str) -> None:
        super().require(self.algebra.require(condition, need), need)
