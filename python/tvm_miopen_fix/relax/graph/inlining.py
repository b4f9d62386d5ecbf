"""Writes several elementwise calls and moves as the formula of one kernel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tvm import relax, tirx

from ...offload import checks
from ...offload.widening import wide_type
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, PrimExpr, PrimFunc, Size, Stmt
from ..kernels import builders
from ..numerics.index_checks import INDICES_ARE_CHECKED
from ..rewriting import Rewriter
from .shapes import RESHAPES, regrouped

# An attribute of a kernel that only gives a tensor other names for its sizes, or stretches a 1.
RESTATES = "tvm_miopen_fix.restates"
_ELEMENTWISE: dict[str, Callable[..., PrimExpr]] = {
    **{"add": tirx.Add, "subtract": tirx.Sub, "multiply": tirx.Mul, "divide": tirx.Div},
    **{"maximum": tirx.Max, "minimum": tirx.Min, "tanh": tirx.tanh, "where": tirx.Select},
    **{"equal": tirx.EQ, "not_equal": tirx.NE, "less": tirx.LT, "less_equal": tirx.LE},
    **{"greater": tirx.GT, "greater_equal": tirx.GE},
    **{"logical_and": tirx.And, "logical_or": tirx.Or, "logical_not": tirx.Not},
}
_DTYPES = ("bool", "int32", "int64", "float16", "bfloat16", "float32")
_COORDINATES = ("Var", "IntImm", "Cast", "Add", "Sub", "Mul", "FloorDiv", "FloorMod", "Min", "Max")


@dataclass(frozen=True)
class Place:
    """An element, by its index in one of the shapes that its tensor could be reshaped to."""

    index: Sequence[PrimExpr]
    shape: Sequence[Size]

    def within(self, shape: Sequence[Size]) -> list[PrimExpr]:
        return regrouped(self.index, self.shape, shape)


@dataclass(frozen=True)
class Step:
    """One call as a formula. It computes half precision in float32, and does not round it."""

    operands: Sequence[Expr]
    element: Callable[["Formulas", Place], PrimExpr]
    moves: bool = False  # Whether each element is one of its only operand, at a plain index.
    sizes: Sequence[PrimExpr] = ()  # Those that it takes as scalars.
    # The operands that a kernel reads at other places than the result's, unless it only moves.
    shifted: Sequence[Expr] = ()


@dataclass(frozen=True)
class Formulas:
    steps: Mapping[Expr, Step]
    read: Callable[[Expr, list[PrimExpr]], PrimExpr]  # Gives an element of any other tensor.
    symbols: Mapping[PrimExpr, PrimExpr]  # A kernel has symbols of its own.

    def element(self, tensor: Expr, place: Place) -> PrimExpr:
        if tensor in self.steps:
            return self.steps[tensor].element(self, place)
        return _widened(self.read(tensor, place.within(self.shape(tensor))))

    def at(self, tensor: Expr, index: Sequence[PrimExpr]) -> PrimExpr:
        return self.element(tensor, Place(index, self.shape(tensor)))

    def shape(self, tensor: Expr) -> list[Size]:
        return list(map(self.size, ir.known_info(tensor).shape))

    def size(self, size: Size) -> Size:
        return substituted(size, self.symbols)


def unchanged(operand: Expr) -> Step:
    """Returns a step that passes the elements of a tensor on."""
    return Step([operand], lambda formulas, place: formulas.element(operand, place), moves=True)


def broadcast_index(index: Sequence[PrimExpr], shape: Sequence[Size]) -> list[PrimExpr]:
    """Returns the index in a tensor of `shape` that is broadcast to a larger one."""
    axes = zip(index[len(index) - len(shape) :], shape, strict=True)
    return [tir.int64(0) if ir.is_one(size) else at for at, size in axes]


def step_of(tensor: Expr, rewriter: Rewriter) -> Step | None:
    """Returns the call that makes a tensor, or None if it has no simple formula."""
    call = rewriter.definition(tensor)
    name = ir.operator_name(call)
    # Only what the block computes itself is sure to be in scope together with its own operands.
    if name is None or not isinstance(tensor, relax.DataflowVar) or not _is_plain(tensor):
        return None
    if name == "call_tir":
        return _kernel_step(call, rewriter.kernel(call))
    if name in _ELEMENTWISE or name in ("astype", "broadcast_to"):
        return _elementwise_step(name, call)
    if not call.args or not _is_plain(operand := call.args[0]):
        return None
    if name in RESHAPES:
        return unchanged(operand)
    if (source := _source_index(name, call)) is None:
        return None

    def element(formulas: Formulas, place: Place) -> PrimExpr:
        return formulas.at(operand, source(place.within(formulas.shape(call))))

    return Step([operand], element, moves=True)


def _is_plain(tensor: Expr) -> bool:
    info = ir.tensor_info(tensor)
    return (
        info is not None
        and info.dtype in _DTYPES
        and all(size != 0 for size in info.shape if isinstance(size, int))
    )


def _source_index(name: str, call: Expr) -> Callable[[list[PrimExpr]], list[PrimExpr]] | None:
    """Returns a function from an index of a transpose or a slice to that of its operand."""
    shape = ir.known_info(call.args[0]).shape
    if name == "permute_dims":
        order = ir.permutation(call, len(shape))
        return lambda index: [index[order.index(axis)] for axis in range(len(order))]
    if name != "strided_slice" or not all(isinstance(x, relax.Tuple) for x in call.args[1:]):
        return None
    axes, starts, _, *steps = (list(map(_integer, given.fields)) for given in call.args[1:])
    cuts = [(0, 1)] * len(shape)
    for axis, start, step in zip(axes, starts, steps[0] if steps else [1] * len(axes), strict=True):
        if axis is None or start is None or step is None or min(start, step) < 0:
            return None
        cuts[axis] = start, step
    return lambda index: [at * step + start for at, (start, step) in zip(index, cuts, strict=True)]


def _integer(operand: Expr) -> int | None:
    """TVM 0.25 wraps a scalar operand once more."""
    number = operand if tir.kind(operand) == "IntImm" else getattr(operand, "value", None)
    return int(number) if number is not None and tir.kind(number) == "IntImm" else None


def _elementwise_step(name: str, call: Expr) -> Step | None:
    operands = list(call.args[:1] if name == "broadcast_to" else call.args)
    if not all(map(_is_plain, operands)):
        return None
    info, dtypes = ir.known_info(call), {ir.known_info(operand).dtype for operand in operands}
    if (name.startswith("logical") and dtypes != {"bool"}) or (
        name == "divide" and info.dtype not in ir.FLOAT_DTYPES
    ):
        return None

    def broadcast(formulas: Formulas, place: Place, operand: Expr) -> PrimExpr:
        shape = ir.known_info(operand).shape
        if ir.same_sizes(shape, info.shape):
            return formulas.element(operand, place)
        return formulas.at(operand, broadcast_index(place.within(formulas.shape(call)), shape))

    def element(formulas: Formulas, place: Place) -> PrimExpr:
        values = [broadcast(formulas, place, operand) for operand in operands]
        if name in _ELEMENTWISE:
            return _ELEMENTWISE[name](*values)
        return _widened(values[0].astype(info.dtype)) if dtypes != {info.dtype} else values[0]

    return Step(operands, element, moves=name not in _ELEMENTWISE and dtypes == {info.dtype})


def substituted(size: Size, symbols: Mapping[PrimExpr, PrimExpr]) -> Size:
    return size if isinstance(size, int) else _rebuilt(size, symbols, None)


def sizes_in_call(call: Expr, kernel: PrimFunc) -> dict[PrimExpr, PrimExpr]:
    """Returns what each of a kernel's own symbols stands for in a `call_tir` with one result."""
    parameters, given = tir.parameters(kernel), list(call.args[1].fields)
    count = sum(map(tir.is_buffer, parameters)) - 1
    tensors = iter([*given[:count], call])
    scalars = iter([*given[count:], *(call.args[2].values if len(call.args) > 2 else ())])
    sizes: dict[Any, Any] = {}
    for parameter in parameters:
        if not tir.is_buffer(parameter):
            sizes[parameter] = next(scalars)
            continue
        axes = zip(parameter.shape, ir.known_info(next(tensors)).shape, strict=True)
        sizes |= {own: tir.int64(size) for own, size in axes if tir.kind(own) == "Var"}
    return sizes


def _kernel_step(call: Expr, kernel: PrimFunc) -> Step | None:
    """Reads a kernel that the front end has made of a formula for one element."""
    if INDICES_ARE_CHECKED not in kernel.attrs or (store := only_store(kernel)) is None:
        return None
    buffers = list(filter(tir.is_buffer, tir.parameters(kernel)))[:-1]
    operands, value = list(call.args[1].fields)[: len(buffers)], store.value
    kinds = map(checks.kind_of, checks.checks_in(value))
    if checks.INDEX in kinds or tir.find(value, tirx.Let) or not all(map(_is_plain, operands)):
        return None
    sizes = sizes_in_call(call, kernel)
    moves = len(operands) == 1 and tir.kind(value) == "BufferLoad"
    moves = moves and all(tir.kind(n) in _COORDINATES for at in value.indices for n in tir.find(at))

    def operand_of(load: PrimExpr) -> Expr:
        return operands[list(map(tir.buffer_of(load).same_as, buffers)).index(True)]

    def element(formulas: Formulas, place: Place) -> PrimExpr:
        def load(node: PrimExpr, index: list[PrimExpr]) -> PrimExpr:
            loaded = formulas.at(operand_of(node), index)
            return loaded if moves else loaded.astype(tir.dtype_of(node))

        variables = {own: tir.int64(formulas.size(size)) for own, size in sizes.items()}
        variables |= dict(zip(store.indices, place.within(formulas.shape(call)), strict=True))
        return _widened(_rebuilt(value, variables, load))

    elsewhere = [load for load in tir.find(value, *tir.LOADS) if not _is_in_place(load, store)]
    shifted = [] if moves else list(map(operand_of, elsewhere))
    return Step(operands, element, moves, list(sizes.values()), shifted)


def _is_in_place(load: PrimExpr, store: Stmt) -> bool:
    """TVM writes 0 for the index of an axis of size 1."""
    shapes = (list(tir.buffer_of(access).shape) for access in (load, store))
    return ir.same_sizes(*shapes) and all(
        at.same_as(own) or (tir.kind(size) == "IntImm" and int(size) == 1)
        for at, own, size in zip(load.indices, store.indices, store.buffer.shape, strict=True)
    )


def only_store(kernel: PrimFunc) -> Stmt | None:
    """Returns the one store of a kernel that has no other, and so no reduction."""
    stores = tir.find(kernel.body, tirx.BufferStore)
    return stores[0] if len(stores) == 1 else None


def _widened(value: PrimExpr) -> PrimExpr:
    return value.astype(wide_type(tir.dtype_of(value)))


def _rebuilt(
    node: PrimExpr,
    variables: Mapping[PrimExpr, PrimExpr],
    load: Callable[[PrimExpr, list[PrimExpr]], PrimExpr] | None,
) -> PrimExpr:
    """Returns an expression with its variables replaced, and its loads by what `load` makes."""
    kind = tir.kind(node)
    if kind == "Var":
        return variables.get(node, node).astype(tir.dtype_of(node))
    if kind == "BufferLoad" and load:
        return load(node, [tir.int64(_rebuilt(at, variables, load)) for at in node.indices])
    op, operands = tir.operation(node)
    rebuilt = [_rebuilt(operand, variables, load) for operand in operands]
    return builders.operation(op, tir.dtype_of(node), *rebuilt) if operands else node
