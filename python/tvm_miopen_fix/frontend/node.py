"""One ONNX node as its converter sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir
from tvm import relax

from ..support.arrays import Array
from ..tvm_compat import ir
from .emitter import Emitter
from .relax.tensors import Expr, Known, Number, Size, Value, dtype_of, shape_of
from .relax.tvm_converters import convert_with_tvm


@dataclass(frozen=True)
class Node(Emitter):
    """Inputs are counted from 0. Each that is a tensor has a type and a shape."""

    op_type: str
    domain: str
    opset: int
    values: Sequence[Value | None]  # The inputs, without a kernel for those that are known.
    attributes: Mapping[str, Any]
    wanted: Sequence[bool]  # For each output, whether anything reads it.
    convert: Callable[["Node"], list[Value]]
    convert_graph: Callable[[onnx_ir.Graph, Sequence[Value]], list[Value]]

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
        if ir.is_constant(result := self.emit(result)):
            known = Known(lambda: ir.constant_array(result), shape_of(result), dtype_of(result))
            known.as_constant = result
            return known
        return result
