"""Tensors whose transposition is put off, in the hope that it is never needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tvm import relax

from ....tvm_compat import ir
from ....tvm_compat.types import Expr, TvmObject
from ...rewriting import current_in

# For each axis in memory, the axis of the model's tensor that it holds. NHWC is (0, 2, 3, 1).
Order = tuple[int, ...]


@dataclass(frozen=True)
class View:
    """A tensor of the model, as `tensor` holds it in memory."""

    tensor: Expr
    order: Order
    imposed: bool = False  # By a convolution's new layout, not by a transpose in the model.

    @property
    def is_plain(self) -> bool:
        return self.order == plain(len(self.order))

    def permuted(self, axes: list[int]) -> "View":
        return View(self.tensor, tuple(map(axes.index, self.order)))


def plain(rank: int) -> Order:
    return tuple(range(rank))


def type_in(order: Order, tensor: Expr) -> TvmObject:
    """The type that a tensor of the model has when it is stored in `order`."""
    info = ir.known_info(tensor)
    return replace(info, shape=tuple(info.shape[axis] for axis in order)).as_type()


class Views:
    """How each variable of a function is stored, and its copies in other orders."""

    def __init__(self, mutator: relax.PyExprMutator) -> None:
        self._mutator = mutator
        self.builder = mutator.builder_
        self.pending: dict[Expr, View] = {}
        self._copies: dict[tuple[Expr, tuple[int, ...]], Expr] = {}  # By tensor and rearrangement.

    @contextmanager
    def block(self) -> Iterator[None]:
        """Copies that a block makes cannot be seen after it."""
        outer = dict(self._copies)
        yield
        self._copies = outer

    def current(self, expr: Expr) -> Expr:
        """`expr` in the model's own order: a constant, if it is bound to one."""
        return current_in(self._mutator, expr)

    def of(self, expr: Expr, rank: int) -> View:
        """A tensor of a lower rank lacks leading axes, as in broadcasting."""
        own = len(ir.known_info(expr).shape)
        view = self.pending.get(expr) or View(self.current(expr), plain(own))
        return replace(view, order=tuple(axis + rank - own for axis in view.order))

    def must_move(self, expr: Expr, order: Order) -> bool:
        """Whether it takes a kernel to have `expr` in `order`."""
        view = self.of(expr, len(order))
        sizes = zip(view.order, ir.known_info(view.tensor).shape, strict=True)
        long = [axis for axis, size in sizes if not ir.is_one(size)]
        return not ir.is_constant(view.tensor) and long != sorted(long, key=order.index)

    def stored(self, expr: Expr, order: Order) -> Expr:
        """`expr` with its axes in `order`."""
        if not ir.known_info(expr).shape:
            return self.current(expr)
        view = self.of(expr, len(order))
        if view.order == order:
            return view.tensor
        if ir.is_constant(view.tensor):
            return rearranged(view, order)
        key = (view.tensor, (len(order), *map(order.index, view.order)))
        if key not in self._copies:
            self._copies[key] = self.builder.emit(rearranged(view, order))
        return self._copies[key]


def rearranged(view: View, order: Order) -> Expr:
    """The view's tensor in `order`. Axes of size 1 move, or are added, by a reshape."""
    sizes = dict(zip(view.order, ir.known_info(view.tensor).shape, strict=True))
    shape = [sizes.get(axis, 1) for axis in order]
    axes = [view.order.index(axis) for axis in order if axis in sizes]
    if ir.is_constant(view.tensor):
        array = ir.constant_array(view.tensor)
        return relax.const(array.transpose(axes).reshape(shape).copy(), str(array.dtype))
    long = [axis for axis in axes if not ir.is_one(sizes[view.order[axis]])]
    if long == sorted(long):
        return view.tensor if view.order == order else relax.op.reshape(view.tensor, shape)
    moved = relax.op.permute_dims(view.tensor, axes)
    return moved if len(axes) == len(order) else relax.op.reshape(moved, shape)
