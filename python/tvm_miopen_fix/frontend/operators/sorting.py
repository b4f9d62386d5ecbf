"""A stable merge sort, in which each element finds its own place, and TopK."""

from tvm import te

from ...offload.kernel_language import Cell, GlobalArray, loop, threads_over, when, while_true
from ...tvm_compat.tir import int64, is_nan, product
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, flattened, is_float
from .tensor import Tensor, replaced


def ranking(op: Operation, keys: Tensor, count: Size, descending: bool = True) -> Tensor:
    """For each row, the indices of its first `count` keys in order. NaN is the largest."""

    def precedes(first: PrimExpr, second: PrimExpr) -> PrimExpr:
        high, low = (first, second) if descending else (second, first)
        if not is_float(keys.dtype):
            return high > low
        return te.any(high > low, te.all(is_nan(high), ~is_nan(low)))

    def program(key: GlobalArray, result: GlobalArray, runs: GlobalArray) -> None:
        length, wanted = int64(key.shape[1]), int64(result.shape[1])
        passes = sum((length > 1 << power).astype("int64") for power in range(31))
        with threads_over(key.shape) as (row, at):
            runs[0, row, at] = at
        # Each pass merges pairs of sorted runs, and keeps no more of them than is wanted.
        with loop(passes) as power, threads_over(key.shape) as (row, at):
            source, width, run = power % 2, int64(1) << power, at >> power
            own_rank, other_start = at - (run << power), (run ^ int64(1)) << power
            with when(own_rank < wanted):
                own = Cell(key(row, runs(source, row, at)))
                low, high = Cell(0), Cell(te.min(te.min(width, wanted), length - other_start))
                with while_true(low.value < high.value):
                    middle = Cell((low.value + high.value) >> 1)
                    other = Cell(key(row, runs(source, row, other_start + middle.value)))
                    ahead = Cell(
                        te.if_then_else(
                            other_start < at,
                            ~precedes(own.value, other.value),
                            precedes(other.value, own.value),
                        ).astype("int32")
                    )
                    low.value = te.if_then_else(ahead.value > 0, middle.value + 1, low.value)
                    high.value = te.if_then_else(ahead.value > 0, high.value, middle.value)
                merged_start = (run >> 1) << (power + 1)
                with when(own_rank + low.value < wanted):
                    runs[1 - source, row, merged_start + own_rank + low.value] = runs(
                        source, row, at
                    )
        with threads_over(result.shape) as (row, at):
            result[row, at] = runs(passes % 2, row, at)

    shapes = ([keys.shape[0], count], [2, *keys.shape])
    return op.launch(program, [keys.widened()], *((shape, "int32") for shape in shapes))[0]


@converts("TopK")
def _top_k(op: Operation) -> Results:
    x, (count,) = op.input(0), op.sizes(1)
    axis = op.axis(-1, x.rank)
    op.require(count <= x.shape[axis], "needs at least k values on its axis")
    others = [each for each in range(x.rank) if each != axis]
    rows = x.transpose(*others, axis).reshape([product(x.shape[a] for a in others), x.shape[axis]])
    order = ranking(op, rows, count, bool(op.attribute("largest", 1)))

    def chosen(index: Index, ranked: te.Tensor, shape: list[Size]) -> PrimExpr:
        row = flattened([index[a] for a in others], [shape[a] for a in others])
        return int64(ranked(row, index[axis]))

    indices = op.compute(replaced(x.shape, axis, count), chosen, order, x.shape)
    return [op.call("GatherElements", x, indices, axis=axis), indices]
