"""Operators that keep some elements, so that the size of the result depends on data."""

from tvm import te

from ....offload.kernel_language import GlobalArray, threads, when
from ....tvm_compat.releases import RELAX
from ....tvm_compat.tir import int64, unflattened
from ....tvm_compat.types import PrimExpr, Size
from ...relax.operation import RelaxOperation
from ..operation import Results
from ..registry import converts
from ..scalars import Index, clamped, or_zero
from ..scans import running_count
from ..sorting import ranking
from ..tensor import Tensor


def last_total(op: RelaxOperation, totals: Tensor) -> Size:
    """The end of a running count, which may be empty."""

    def last(_: Index, running: te.Tensor) -> PrimExpr:
        length = running.shape[0]
        return or_zero(length > 0, int64(running(length - 1)), "int64")

    return op.read_size(op.compute([1], last, totals))


def _places_of_true(op: RelaxOperation, flags: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the places of the true `flags`, and their running count."""
    totals = running_count(op, flags)

    def program(flag: GlobalArray, total: GlobalArray, places: GlobalArray) -> None:
        with threads(flag.shape[0]) as at, when(flag(at)):
            places[total(at) - 1] = at

    return op.launch(program, [flags, totals], ([last_total(op, totals)], "int64"))[0], totals


@converts("NonZero", on=RELAX)
def _non_zero(op: RelaxOperation) -> Results:
    x = op.input(0)
    flags = x if x.dtype == "bool" else x.apply("equal", 0).apply("logical_not")
    places, _ = _places_of_true(op, flags.flat())

    def coordinate(index: Index, flat: te.Tensor, shape: list[Size]) -> PrimExpr:
        chosen, *others = unflattened(flat(index[1]), shape)
        for axis, other in enumerate(others, 1):
            chosen = te.if_then_else(index[0] >= axis, other, chosen)
        return chosen

    return op.compute([max(x.rank, 1), places.shape[0]], coordinate, places, x.shape or (1,))


@converts("Compress", on=RELAX)
def _compress(op: RelaxOperation) -> Results:
    x = op.input(0) if "axis" in op.attributes else op.input(0).flat()
    axis, flags = op.axis(0, x.rank), op.input(1)
    flags = flags.narrow(0, 0, op.smaller(flags.shape[0], x.shape[axis]))
    return op.call("Gather", x, _places_of_true(op, flags)[0], axis=axis)


@converts("Unique", on=RELAX)
def _unique(op: RelaxOperation) -> Results:
    if "axis" in op.attributes and op.input(0).rank > 1:
        op.refuse("compares whole slices, which is not supported. Export it without an axis.")
    x = op.input(0).flat()

    def order_of(keys: Tensor) -> Tensor:
        order = ranking(op, keys.reshape([1, *keys.shape]), keys.shape[0], descending=False)
        return order.flat().astype("int64")

    def take(values: Tensor, places: Tensor) -> Tensor:
        return op.call("Gather", values, places)

    def is_new(index: Index, ordered: te.Tensor) -> PrimExpr:
        previous = ordered(clamped(index[0] - 1, ordered.shape[0]))
        return te.any(index[0] < 1, ~previous.equal(ordered(*index)))

    def run_length(index: Index, starts: te.Tensor, length: Size) -> PrimExpr:
        following = index[0] + 1
        return te.if_then_else(
            following < starts.shape[0], starts(following), int64(length)
        ) - starts(*index)

    order = order_of(x)
    starts, totals = _places_of_true(op, op.compute(x.shape, is_new, take(x, order)))
    firsts, counts = take(order, starts), op.compute(starts.shape, run_length, starts, x.shape[0])
    inverse = take(totals.astype("int64") - 1, order_of(order))
    if not op.attribute("sorted", 1):
        seen = order_of(firsts)
        firsts = take(firsts, seen)
        counts = take(counts, seen)
        inverse = take(order_of(seen), inverse)
    return [take(x, firsts), firsts, inverse, counts]
