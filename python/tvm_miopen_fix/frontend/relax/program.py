"""The Relax function that is being built, with its run-time checks and its run-time sizes."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tvm import relax, te, tirx

from ...offload.folding_budget import FoldingBudget
from ...tvm_compat import ir
from ...tvm_compat.errors import size_check_message
from ...tvm_compat.types import Expr, PrimExpr, Size, TvmObject
from ..operators.tensor import Builder, Tensor
from .known import Known, KnownTensor
from .sizes.algebra import Algebra
from .sizes.expressions import Number, as_expression, select
from .unrolling import Unrolling

_log = logging.getLogger(__name__)

_NO_HEAP, _MUST_EQUAL = 0, 0  # Arguments of `vm.builtin.match_shape`.
_LONGEST_CONDITION = 200


@dataclass
class Body:
    """The function's body, or a branch of it.

    It is a row of stretches. Each starts where new symbols get their values, then has the checks
    and the sizes that the host computes, and then the kernels. So no check stops a fusion.
    """

    blocks: list[TvmObject] = field(default_factory=list)
    checks: list[Callable[[], object]] = field(default_factory=list)
    sizes_read: dict[Expr, list[tuple[Size, Size]]] = field(default_factory=dict)
    required: list[tuple[Number, str]] = field(default_factory=list)  # With their needs.


class Program:
    def __init__(self, weights: int) -> None:
        """`weights` is the number of elements in the model's constants."""
        self.folding = FoldingBudget(weights)
        self.unrolling = Unrolling()
        self.builder = relax.BlockBuilder()
        self.algebra = Algebra(self._check, self._bind)
        self.node_label = ""  # Of the node that is being converted, for run-time errors.
        self.is_pure = True
        self._body = Body()

    @contextmanager
    def body(self) -> Iterator[Body]:
        """Collects what is emitted inside. Its blocks are complete afterwards."""
        outer, self._body = self._body, Body(sizes_read=dict(self._body.sizes_read))
        self.builder._begin_binding_block()
        try:
            with self.algebra.branch():
                yield self._body
        finally:
            self._end_stretch()
            self._body = outer

    def sequence(self, body: Body, result: Expr) -> Expr:
        """Returns a finished body as one expression."""
        return self.builder.normalize(relax.SeqExpr(body.blocks, result))

    def tensor(self, owner: Builder, source: Expr | Known) -> Tensor:
        """Makes a tensor of an expression, which is added to the function, or of known elements."""
        if isinstance(source, Known):
            return KnownTensor(owner, source, self._emit_known)
        is_atom = isinstance(source, relax.Var) or ir.is_constant(source)
        expr = source if is_atom else self.builder.emit(source)
        info = ir.known_info(expr)
        if not ir.is_constant(expr):
            return Tensor(owner, expr, info.shape, info.dtype)
        known = Known(lambda: ir.constant_array(expr), list(map(int, info.shape)), info.dtype)
        known.as_constant = expr
        return self.tensor(owner, known)

    def _emit_known(self, value: Known) -> Expr:
        if not value.count:  # TVM saves an empty constant in a form that it cannot load.
            return self.builder.emit(
                ir.view_of(ir.constant([0], value.dtype), value.shape, value.dtype)
            )
        if not value.is_symbolic:
            return value.as_constant

        def tensor_of_sizes(numbers: list[PrimExpr]) -> te.Tensor:
            def element(*index: PrimExpr) -> PrimExpr:
                result = numbers[0].astype(value.dtype)
                places = itertools.product(*map(range, value.shape))
                for place, number in list(zip(places, numbers, strict=True))[1:]:
                    is_here = tirx.all(*(i.equal(p) for i, p in zip(index, place, strict=True)))
                    result = tirx.Select(is_here, number.astype(value.dtype), result)
                return result

            return te.compute([as_expression(size) for size in value.shape], element, "sizes")

        numbers = [as_expression(number, value.dtype) for number in value.numbers()]
        return self.builder.emit_te(tensor_of_sizes, numbers)

    def read_integers(self, tensor: Tensor) -> list[tuple[Size, Size]]:
        """Copies a small tensor to the host at run time.

        Each number is the first of two new symbols less the second, and one of the two is 0:
        TVM takes every symbol for a size, which cannot be negative.
        """
        if tensor.expr not in self._body.sizes_read:
            _log.debug("%s has a size that depends on data", self.node_label)
            count = self.algebra.product(tensor.shape)
            flat = relax.op.reshape(relax.op.astype(tensor.expr, "int64"), [count])
            parts = self.builder.emit_te(_positive_and_negative_parts, self.builder.emit(flat))
            symbols = [self.algebra.symbol() for _ in range(2 * count)]
            self._define(symbols, "vm.builtin.tensor_to_shape", parts)
            self._next_stretch()
            self._body.sizes_read[tensor.expr] = list(zip(symbols[::2], symbols[1::2], strict=True))
        return self._body.sizes_read[tensor.expr]

    def give_shape(self, tensor: Expr, shape: Sequence[Size], dtype: str) -> Expr:
        """States the shape of a tensor that has none. New symbols in it take their values."""
        result = self.builder.match_cast(tensor, ir.TensorInfo(tuple(shape), dtype).as_type())
        self.note_new_symbols(result, len(shape))
        return result

    def note_new_symbols(self, tensor: Expr, rank: int) -> None:
        """To be called after a cast whose shape defines symbols."""
        self._keep(self.builder.emit(relax.op.shape_of(tensor)), rank)
        self._next_stretch()

    def forget_shape(self, tensor: Tensor) -> Expr:
        unknown = ir.tensor_type_of_rank(tensor.rank, tensor.dtype)
        return self.builder.match_cast(tensor.expr, unknown)

    def _check(self, condition: Number, need: str, wording: str) -> None:
        text = size_check_message(f"{self.node_label} {need}", wording[:_LONGEST_CONDITION])
        _log.debug("Checked at run time: %s", text.strip())
        self._body.required.append((condition, need))
        holds = relax.ShapeExpr([select(condition, 1, 0)])
        call = self._builtin("vm.builtin.match_shape", holds, _NO_HEAP, 1, _MUST_EQUAL, 1, text)
        self._body.checks.append(lambda: self.builder.emit(call))

    def _bind(self, symbol: Size, size: Size) -> None:
        source = relax.ShapeExpr([size])
        self._body.checks.append(lambda: self._define([symbol], "vm.builtin.copy", source))

    def _define(self, symbols: list[Size], builtin: str, source: Expr) -> None:
        call = self._builtin(builtin, source, result=ir.ShapeType(ndim=len(symbols)))
        shape = self.builder.match_cast(self.builder.emit(call), ir.ShapeType(symbols))
        self._keep(shape, len(symbols))

    def _keep(self, shape: Expr, rank: int) -> None:
        """TVM would drop a cast that only defines symbols."""
        self.builder.emit(self._builtin("vm.builtin.check_shape_info", shape, rank, "sizes"))

    def _next_stretch(self) -> None:
        self._end_stretch()
        self.builder._begin_binding_block()

    def _end_stretch(self) -> None:
        kernels = self.builder._end_block()
        self.builder._begin_binding_block()
        for check in self._body.checks:
            check()
        self._body.checks.clear()
        blocks = (self.builder._end_block(), kernels)
        self._body.blocks += [block for block in blocks if len(block.bindings)]

    def _builtin(self, name: str, *arguments: object, result: TvmObject | None = None) -> Expr:
        """A call of the virtual machine's own functions, which C++ programs have too."""
        self.is_pure = False
        operands = [relax.utils.convert_to_expr(argument) for argument in arguments]
        result_type = ir.TupleType([]) if result is None else result
        return relax.Call(relax.ExternFunc(name), operands, None, [result_type])


def _positive_and_negative_parts(numbers: te.Tensor) -> te.Tensor:
    def part(i: PrimExpr) -> PrimExpr:
        number = tirx.max(numbers[i // 2], as_expression(1 - 2**63))  # The lowest has no negative.
        return tirx.max(tirx.Select((i % 2).equal(0), number, -number), 0)

    return te.compute([numbers.shape[0] * 2], part, "parts")
