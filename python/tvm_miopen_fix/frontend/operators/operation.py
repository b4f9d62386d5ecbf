"""The converter API: one ONNX node as its converter sees it, on either generation of TVM."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import onnx_ir

from ...errors import ModelError
from ...support.arrays import Array
from ...tvm_compat.releases import Generation
from ...tvm_compat.types import PrimExpr, Size
from .scalars import fixed_sizes
from .tensor import Builder, Tensor


@dataclass(frozen=True)
class Container:
    """A sequence of tensors, or an optional value. How many it holds is known while compiling."""

    items: tuple["Value", ...]


Value = Tensor | Container
Results = Value | Sequence[Value | None]  # None stands for an output that nothing uses.


def as_list(results: Results) -> list[Value | None]:
    return [results] if isinstance(results, Value) else list(results)


@dataclass(frozen=True)
class Ragged:
    """A reduction whose extents depend on data."""

    extents: Sequence[PrimExpr]
    term: Callable[..., PrimExpr]  # Of one position on each axis.


RaggedOf = Callable[..., Ragged]  # Of an element's index, and the tensors.


@dataclass
class Operation(Builder):
    """A node with its inputs, counted from 0. `RelaxOperation` extends it to symbolic sizes."""

    generation: Generation
    label: str  # Such as "Add 'sum'". Every error starts with it.
    op_type: str
    opset: int
    attributes: Mapping[str, Any]
    given: Sequence[Value | None]  # The inputs, as earlier nodes made them.
    wanted: Sequence[bool]  # For each output, whether anything reads it.

    @abstractmethod
    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, each: RaggedOf, *args: Tensor
    ) -> Tensor:
        """Like `compute`, but each element is the "sum" or "max" of a `Ragged`."""

    @abstractmethod
    def launch(
        self,
        program: Callable[..., None],
        inputs: Sequence[Tensor],
        *outputs: tuple[Sequence[Size], str],
    ) -> list[Tensor]:
        """Runs `program(*inputs, *outputs)`, which is written with `offload.kernel_language`.

        Each output is a shape and a type. Scratch memory is an output that nothing reads.
        """

    @abstractmethod
    def variable(self, initial: Array) -> Tensor:
        """Returns a tensor that `launch` may write to, and that keeps its values between runs."""

    @abstractmethod
    def call_for_all(
        self, op_type: str, inputs: Sequence[Tensor | None], count: int, **attributes: object
    ) -> list[Tensor]:
        """Returns the first `count` results of another ONNX operator."""

    @abstractmethod
    def convert_with_tvm(self, *inputs: Tensor | None, **changes: object) -> list[Tensor]:
        """Runs TVM's own converter on these inputs. Changing an attribute to None removes it."""

    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        """Returns the values of an input that holds sizes."""
        return [int(size) for size in self.required_constant(position, "sizes").ravel()]

    def scaled_sizes(self, sizes: Sequence[Size], position: int) -> list[Size]:
        """Returns `sizes` times the float32 values of an input, rounded down."""
        scales = self.required_constant(position, "scales")
        return [int(size) for size in np.array(sizes, "float32") * scales]

    def smaller(self, first: Size, second: Size) -> Size:
        return min(int(first), int(second))

    def larger(self, first: Size, second: Size) -> Size:
        return max(int(first), int(second))

    def same_size(self, first: Size, second: Size) -> bool:
        """Tells whether two sizes are certain to be equal."""
        return first == second

    def broadcast(self, *tensors: Tensor) -> list[Tensor]:
        """Returns the tensors with sizes that TVM can see to agree."""
        return list(tensors)

    def with_shape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        """Checks that `tensor` has `shape`; at run time, where symbols make that necessary."""
        need = f"needs the shape {list(shape)} for {list(tensor.shape)}"
        self.require(tensor.shape == tuple(shape), need)
        return tensor

    def vector(self, sizes: Sequence[Size]) -> Tensor:
        """Returns an int64 tensor that holds these sizes."""
        return self.constant(list(map(int, sizes)), "int64")

    def require(self, condition: bool | PrimExpr, need: str) -> None:
        """Refuses, or checks symbolic sizes at run time. `need` continues the node's name."""
        if not condition:
            self.refuse(f"{need}. Check the model and the shapes of its inputs.")

    def call(self, op_type: str, *inputs: Tensor | None, **attributes: object) -> Tensor:
        return self.call_for_all(op_type, inputs, 1, **attributes)[0]

    def refuse(self, problem: str) -> NoReturn:
        """`problem` continues a sentence that begins with the node's name, and says what to do."""
        raise ModelError(f"{self.label} {problem}")

    @property
    def input_count(self) -> int:
        return len(self.given)

    def has(self, position: int) -> bool:
        return position < self.input_count and self.given[position] is not None

    def wants(self, position: int) -> bool:
        return any(self.wanted[position : position + 1])

    def value(self, position: int) -> Value:
        """Returns an input that may be a sequence."""
        if position >= self.input_count or (value := self.given[position]) is None:
            self.refuse(f"lacks its input {position}, so the model is not valid. Export it again.")
        return value

    def input(self, position: int) -> Tensor:
        return self.adopt(self.value(position))

    def adopt(self, value: Value) -> Tensor:
        """Returns another node's tensor as this node's own, so that errors name this node."""
        if not isinstance(value, Tensor):
            self.refuse("got a sequence in place of a tensor. Export the model again.")
        return value.for_builder(self)

    def optional(self, position: int) -> Tensor | None:
        return self.input(position) if self.has(position) else None

    @property
    def inputs(self) -> list[Tensor]:
        return [self.input(position) for position in range(self.input_count)]

    @property
    def optional_inputs(self) -> list[Tensor | None]:
        return [self.optional(position) for position in range(self.input_count)]

    def items(self) -> list[Value]:
        """Returns what the sequence or the optional value in input 0 holds."""
        if not isinstance(container := self.value(0), Container):
            self.refuse("needs a sequence as its input 0. Export the model again.")
        return list(container.items)

    def required_constant(self, position: int, what: str) -> Array:
        if (array := self.input(position).array) is None:
            self.refuse(
                f"computes its {what} at run time. Export the model with constant {what}, or fix "
                "the sizes with --shape."
            )
        return array

    def filled(self, shape: Sequence[Size], value: float, dtype: str) -> Tensor:
        if (fixed := fixed_sizes(shape)) is not None:
            return self.constant(np.full(fixed, value, dtype))
        return self.compute(shape, lambda _, fill: fill(), self.constant(value, dtype))

    def attribute(self, name: str, default: object = None) -> Any:
        """Returns an attribute. Without a default, it must be there."""
        if (value := self.attributes.get(name, default)) is None:
            self.refuse(f"lacks the attribute {name}. Export the model again.")
        return value

    def changed_attributes(self, changes: Mapping[str, object]) -> dict[str, object]:
        return {k: v for k, v in {**self.attributes, **changes}.items() if v is not None}

    def number(self, name: str, default: float) -> float:
        return float(self.attribute(name, default))

    def choice(self, name: str, default: str, choices: Collection[str]) -> str:
        value = str(self.attribute(name, default))
        if value not in choices:
            self.refuse(f"has the {name} {value!r}. Export it with one of {', '.join(choices)}.")
        return value

    def element_type(self, name: str, default: str) -> str:
        """Returns the type that an attribute names by its number."""
        number = self.attributes.get(name)
        return onnx_ir.DataType(number).numpy().name if number else default

    def axis(self, default: int, rank: int) -> int:
        """Returns the attribute `axis`, counted from the front."""
        return self.checked_axis(self.attribute("axis", default), rank)

    def checked_axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            self.refuse(f"names axis {axis} of a tensor with {rank} axes. Export the model again.")
        return int(axis) % rank

    def distinct_axes(self, axes: Iterable[int], rank: int) -> list[int]:
        counted = [self.checked_axis(axis, rank) for axis in axes]
        if len(set(counted)) != len(counted):
            self.refuse(f"names an axis twice in {counted}. Export the model again.")
        return counted
