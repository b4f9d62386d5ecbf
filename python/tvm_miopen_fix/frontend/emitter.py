"""What a converter can add to the program, in the name of one node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tvm import relax, te, tirx

from ..errors import ModelError
from ..tvm_compat import ir
from .relax.program import Program
from .relax.sizes.algebra import Algebra
from .relax.sizes.expressions import as_expression, complexity, describe_shape, either, equal
from .relax.tensors import Expr, Number, Size, Value, is_number, shape_of


@dataclass(frozen=True)
class Emitter:
    label: str  # Such as "Add 'sum'". Every error starts with it.
    program: Program

    @property
    def builder(self) -> Any:
        return self.program.builder

    @property
    def algebra(self) -> Algebra:
        return self.program.algebra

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

    def _unfitness(self, size: Size) -> tuple[bool, bool, int]:
        """Orders sizes by how well they serve as the result of broadcasting."""
        is_one, is_zero = (self.algebra.same(size, number) for number in (1, 0))
        return is_one, not is_zero and self._is_usual(size <= 1), complexity(size)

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
