"""One ONNX node as its converter sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import onnx_ir
from tvm import relax, te, tirx

from ..errors import ModelError
from ..interface import Array
from ..relax import ir
from .program import Program
from .sizes.algebra import Algebra
from .sizes.expressions import as_expression, complexity, describe_shape, either, equal
from .tensors import Expr, Known, Number, Size, Value, dtype_of, is_number, shape_of
from .tvm_converters import convert_with_tvm


@dataclass(frozen=True)
class Node:
    """Inputs are counted from 0. Each that is a tensor has a type and a shape."""

    op_type: str
    domain: str
    opset: int
    label: str
    values: Sequence[Value | None]  # The inputs, without a kernel for those that are known.
    attributes: Mapping[str, Any]
    wanted: Sequence[bool]  # For each output, whether anything reads it.
    program: Program
    convert: Callable[["Node"], list[Value]]
    convert_graph: Callable[[onnx_ir.Graph, Sequence[Value]], list[Value]]

    @property
    def builder(self) -> Any:
        return self.program.builder

    @property
    def algebra(self) -> Algebra:
        return self.program.algebra

    @property
    def input_count(self) -> int:
        return len(self.values)

    @property
    def output_count(self) -> int:
        return len(self.wanted)

    @property
    def inputs(self) -> list[Expr]:
        return [self.optional(index) for index in range(self.input_count)]

    def wants(self, output: int) -> bool:
        return output < self.output_count and self.wanted[output]

    def has(self, index: int) -> bool:
        return index < self.input_count and self.values[index] is not None

    def value(self, index: int) -> Value:
        if not self.has(index):
            self.refuse(f"lacks its input {index}, so the model is not valid. Export it again.")
        return self.values[index]

    def input(self, index: int) -> Expr:
        return self.program.tensor(self.value(index))

    def optional(self, index: int) -> Expr | None:
        return self.input(index) if self.has(index) else None

    def shape(self, index: int) -> tuple[Size, ...]:
        return shape_of(self.value(index))

    def dtype(self, index: int) -> str:
        return dtype_of(self.value(index))

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def axis(self, default: int, rank: int | None = None) -> int:
        """The attribute `axis`, counted from the front. `rank` is that of input 0 unless given."""
        rank = len(self.shape(0)) if rank is None else rank
        return self.axes([self.attribute("axis", default)], rank)[0]

    def axes(self, axes: Sequence[int], rank: int) -> list[int]:
        """Counted from the front."""
        counted = [axis % rank for axis in axes if -rank <= axis < rank]
        if len(set(counted)) != len(axes):
            self.refuse(f"has the axes {list(axes)} for a rank of {rank}. Export the model again.")
        return counted

    def constant(self, index: int) -> Array | None:
        """None if the input is absent or not constant."""
        value = self.values[index] if self.has(index) else None
        return value.read() if isinstance(value, Known) and not value.is_symbolic else None

    def require_constant(self, index: int) -> Array:
        self.value(index)
        if (array := self.constant(index)) is None:
            self.refuse(
                f"needs a constant as input {index}. Export the model with that value fixed, or "
                "use --shape if it comes from a size."
            )
        return array

    def numbers(self, index: int) -> list[Number] | None:
        """The input's elements, as numbers or expressions. None if absent or computed from data."""
        value = self.values[index] if self.has(index) else None
        return value.numbers() if isinstance(value, Known) else None

    def sizes(self, index: int, *, signed: bool = False) -> list[Size]:
        """The input's elements. If they depend on data, they are read at run time."""
        if (numbers := self.numbers(index)) is None:
            return self.read_sizes(self.input(index), signed=signed)
        for number in () if signed else numbers:
            self.require(number >= 0, "needs sizes that are not negative")
        return numbers

    def read_sizes(self, tensor: Expr, *, signed: bool = False) -> list[Size]:
        """The elements of a small integer tensor. At run time, this waits for the GPU."""
        tensor = self.emit(tensor)
        if not all(map(is_number, shape_of(tensor))):
            self.refuse("has a number of axes that depends on a size. Fix the sizes with --shape.")
        parts = self.program.read_integers(tensor)
        if signed:
            return [positive - negative for positive, negative in parts]
        for _, negative in parts:
            self.algebra.samples.define(negative, 0)
            self.require(equal(negative, 0), "needs sizes that are not negative")
        return [positive for positive, _ in parts]

    def emit(self, expr: Value) -> Expr:
        """Adds an expression to the program, and gives something that has a shape."""
        expr = self.program.tensor(expr)
        is_atom = isinstance(expr, relax.Var) or ir.is_constant(expr)
        return expr if is_atom else self.builder.emit(expr)

    def emit_te(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Expr:
        """Adds a kernel. Symbolic sizes must reach `function` through its arguments."""
        return self.builder.emit_te(function, *arguments, **options)

    def require(self, condition: Number, need: str) -> None:
        """Refuses now, or checks at run time. `need` continues the node's name: "needs ..."."""
        if not self.algebra.require(condition, need):
            self.refuse(f"{need}. Check the model and the shapes of its inputs.")

    def refuse(self, reason: str) -> NoReturn:
        """`reason` continues the node's name, and says what to do."""
        raise ModelError(f"{self.label} {reason}")

    def with_shape(self, tensor: Value, shape: Sequence[Size]) -> Expr:
        """The tensor with its sizes written as in `shape`. That they are equal is checked."""
        tensor = self.emit(tensor)
        own = shape_of(tensor)
        need = f"needs the shape {describe_shape(list(shape))} for {describe_shape(own)}"
        self.require(len(own) == len(shape), need)
        for size, wanted in zip(own, shape, strict=True):
            self.require(self.algebra.require_equal(size, wanted, need), need)
        return self._restate(tensor, shape, stretched=[])

    def common_shape(self, *shapes: Sequence[Size]) -> list[Size]:
        """The shape that these broadcast to. Each size must be its own, or 1."""
        listed = " and ".join(describe_shape(list(shape)) for shape in shapes)
        common = []
        for axis in range(-max(map(len, shapes)), 0):
            sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
            common.append(chosen := min(sizes, key=self._unfitness))
            for size in sizes:
                if not (self.algebra.same(size, chosen) or self.algebra.same(size, 1)):
                    fits = equal(size, chosen)
                    if not self._is_usual(fits):
                        fits = either(fits, equal(size, 1))
                    self.require(fits, f"cannot broadcast the shapes {listed}")
        return common

    def broadcast(self, *tensors: Value) -> list[Expr]:
        """The tensors, such that TVM can see that they broadcast."""
        tensors = tuple(map(self.emit, tensors))
        common = self.common_shape(*map(shape_of, tensors))
        return [self.fit(tensor, common) for tensor in tensors]

    def fit(self, tensor: Expr, common: Sequence[Size]) -> Expr:
        """Gives the tensor the sizes of a shape from `common_shape`, but keeps a fixed 1."""
        own = shape_of(tensor)
        pairs = list(zip(own, common[len(common) - len(own) :], strict=True))
        shape = [1 if self.algebra.same(size, 1) else wanted for size, wanted in pairs]
        stretched = [
            axis
            for axis, (size, wanted) in enumerate(zip(own, shape, strict=True))
            if not self.algebra.same(size, wanted)
        ]
        return self._restate(tensor, shape, stretched)

    def _unfitness(self, size: Size) -> tuple[bool, int]:
        return self._is_usual(size <= 1) and not self.algebra.same(size, 0), complexity(size)

    def _is_usual(self, condition: Number) -> bool:
        if is_number(condition):
            return bool(condition)
        return bool(self.algebra.samples.values(condition).all())

    def _restate(self, tensor: Expr, shape: Sequence[Size], stretched: list[int]) -> Expr:
        """A copy, which is fused into its reader. TVM's own cast would come between the two."""
        if all(map(self.algebra.same, shape_of(tensor), shape)):
            return tensor

        def restate(data: Any, sizes: list[Any]) -> Any:
            def element(*index: Any) -> Any:
                last = [size - 1 for size in data.shape]
                return data(
                    *(tirx.min(i, last[a]) if a in stretched else i for a, i in enumerate(index))
                )

            return te.compute(sizes, element, "restated")

        return self.emit_te(restate, tensor, [as_expression(size) for size in shape])

    def call(
        self,
        operator: str,
        inputs: Sequence[Value | None],
        output_count: int = 1,
        **attributes: Any,
    ) -> list[Expr]:
        """Converts another standard operator as a part of this node. Inputs may be arrays too."""
        values = [self.as_value(value) for value in inputs]
        part = replace(
            self,
            op_type=operator,
            domain="",
            values=values,
            attributes={name: value for name, value in attributes.items() if value is not None},
            wanted=[True] * output_count,
        )
        return [self.program.tensor(value) for value in self.convert(part)]

    def convert_with_tvm(self, inputs: Sequence[Expr] | None = None, **changes: Any) -> Expr:
        """What TVM's converter makes of the node. A change to None removes an attribute."""
        attributes = {k: v for k, v in {**self.attributes, **changes}.items() if v is not None}
        operands = self.inputs if inputs is None else inputs
        return convert_with_tvm(
            self.builder, self.op_type, self.opset, operands, attributes, self.output_count
        )

    def as_value(self, result: Any) -> Value | None:
        """What a converter gave, in the form that the next converter takes."""
        if isinstance(result, np.ndarray | np.generic):
            return Known.of(np.asarray(result))
        if not isinstance(result, relax.Expr) or isinstance(result, relax.Var):
            return result
        if isinstance(result, relax.Tuple):  # A sequence, whose parts TVM's converters look at.
            return self.builder.normalize(result)
        if ir.is_constant(result := self.emit(result)):
            known = Known(lambda: ir.constant_array(result), shape_of(result), dtype_of(result))
            known.as_constant = result
            return known
        return result
