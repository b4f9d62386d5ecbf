"""One ONNX node as a converter sees it on either TVM version, and the table of converters."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np
import onnx_ir

from ...support.arrays import Array
from .scalars import Scalar, Size
from .tensor import Builder, Tensor

MICROSOFT = "com.microsoft"

Results = Tensor | Sequence[Tensor | None]  # None for an output that nothing uses.
_Converter = TypeVar("_Converter", bound=Callable[..., Results])


@dataclass(frozen=True)
class Ragged:
    """A reduction whose extents depend on data."""

    extents: Sequence[Scalar]
    term: Callable[..., Scalar]  # Of one position on each axis.


class Operation(Builder):
    op_type: str
    opset: int
    attributes: dict[str, Any]
    input_count: int
    has_relax: bool

    @abstractmethod
    def optional(self, position: int) -> Tensor | None:
        """An input, or None where the node omits it."""

    @abstractmethod
    def wants(self, position: int) -> bool:
        """Whether an output is needed."""

    @abstractmethod
    def sizes(self, position: int, signed: bool = False) -> list[Size]:
        """The values of an input that holds sizes."""

    @abstractmethod
    def scaled_sizes(self, sizes: Sequence[Size], position: int) -> list[Size]:
        """`sizes` times the float32 values of an input, rounded down."""

    @abstractmethod
    def smaller(self, first: Size, second: Size) -> Size: ...

    @abstractmethod
    def larger(self, first: Size, second: Size) -> Size: ...

    @abstractmethod
    def same_size(self, first: Size, second: Size) -> bool:
        """Whether they are certain to be equal."""

    @abstractmethod
    def broadcast(self, *tensors: Tensor) -> list[Tensor]:
        """The tensors, with symbolic sizes that TVM can see to agree."""

    @abstractmethod
    def with_shape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        """Checks that `tensor` has `shape`; at run time, where symbols make that necessary."""

    @abstractmethod
    def compute_ragged(
        self, shape: Sequence[Size], dtype: str, how: str, ragged: Callable[..., Ragged], *args: Any
    ) -> Tensor:
        """Like `compute`, but each element is the "sum" or "max" of a `Ragged`."""

    @abstractmethod
    def call(self, op_type: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        """The first result of another ONNX operator."""

    @abstractmethod
    def convert_with_tvm(self, *inputs: Tensor | None) -> list[Tensor]:
        """The results of TVM's own converter for the node, given these inputs."""

    @abstractmethod
    def report_bad_indices(self, data: Tensor, indices: Tensor, axes: Sequence[int]) -> Tensor:
        """The indices to use, which raise an error at run time where the TVM version allows."""

    @abstractmethod
    def require(self, condition: Any, need: str) -> None:
        """Refuses, or checks symbolic sizes at run time. `need` continues the node's name."""

    @abstractmethod
    def refuse(self, problem: str) -> NoReturn:
        """`problem` continues a sentence that begins with the node's name."""

    def input(self, position: int) -> Tensor:
        return self.optional(position) or self.refuse(
            f"lacks its input {position}. Export it again."
        )

    @property
    def inputs(self) -> list[Tensor]:
        return [self.input(position) for position in range(self.input_count)]

    def filled(self, shape: Sequence[Size], value: float, dtype: str) -> Tensor:
        if all(isinstance(size, int) for size in shape):
            return self.constant(np.full(shape, value, dtype))
        return self.compute(shape, lambda _, fill: fill(), self.constant(value, dtype))

    def required_constant(self, position: int, what: str) -> Array:
        array = self.input(position).array
        if array is None:
            self.refuse(f"computes its {what} at run time. Export the model with constant {what}.")
        return array

    def attribute(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name, default)
        if value is None:
            self.refuse(f"lacks the attribute {name}. Export the model again.")
        return value

    def number(self, name: str, default: float) -> float:
        return float(self.attribute(name, default))

    def choice(self, name: str, default: str, choices: Collection[str]) -> str:
        value = str(self.attribute(name, default))
        if value not in choices:
            self.refuse(f"has the {name} {value!r}. Export it with one of {', '.join(choices)}.")
        return value

    def element_type(self, name: str, default: str) -> str:
        """The type that an attribute names by its number."""
        number = self.attributes.get(name)
        return onnx_ir.DataType(number).numpy().name if number else default

    def axis(self, default: int, rank: int) -> int:
        return self.checked_axis(self.attribute("axis", default), rank)

    def checked_axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            self.refuse(f"names axis {axis} of a tensor with {rank} axes. Export the model again.")
        return int(axis) % rank


SHARED: dict[tuple[str, str], Callable[[Operation], Results]] = {}


def converts(*op_types: str, domain: str = "") -> Callable[[_Converter], _Converter]:
    """Registers a converter for both TVM versions."""

    def register(converter: _Converter) -> _Converter:
        SHARED.update({(domain, op_type): converter for op_type in op_types})
        return converter

    return register
