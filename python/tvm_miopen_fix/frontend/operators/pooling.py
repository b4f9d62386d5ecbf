"""Pools. TVM's operators serve where they are right, since its passes know their layouts."""

from collections.abc import Callable

from tvm import te

from ...offload.extremes import largest_of, lowest
from ...offload.widening import wide_type
from ...tvm_compat.tir import int64, product, unflattened
from ...tvm_compat.types import PrimExpr, Size
from ..onnx.padding import SAME, split_padding
from .operation import Operation, Results
from .registry import converts
from .scalars import (
    Index,
    clamped,
    fixed_sizes,
    flattened,
    is_fixed,
    is_inside,
    real,
    taps,
)
from .tensor import Tensor
from .windows import window_of

_LARGE_KERNEL = 32


class _Pool:
    def __init__(self, op: Operation) -> None:
        self.op = op
        self.window = window_of(op, op.attribute("kernel_shape"))
        self.rank = len(self.window.kernel)
        self.sizes = op.input(0).shape[2:]
        if len(self.sizes) != self.rank:
            op.refuse(f"has a window of {self.rank} axes for an image of {len(self.sizes)}.")
        self.pads = self._pads()
        self.counts = [self._count(axis) for axis in range(self.rank)]
        self.shape = [*op.input(0).shape[:2], *self.counts]

    def _pads(self) -> list[Size]:
        mode = self.op.choice("auto_pad", "NOTSET", ("NOTSET", "VALID", *SAME, ""))
        if mode not in SAME:
            none = [0] * 2 * self.rank
            return list(none if mode == "VALID" else self.op.attribute("pads", none))
        axes = zip(self.sizes, self.window.extents, self.window.strides, strict=True)
        totals = [
            self.op.larger(extent - 1 - (size - 1) % stride, 0) for size, extent, stride in axes
        ]
        return split_padding(totals, mode)

    def _count(self, axis: int) -> Size:
        op, size, stride = self.op, self.sizes[axis], self.window.strides[axis]
        if op.attribute("auto_pad", "") in SAME:
            return (size + stride - 1) // stride
        slack = self.window.slack(self.sizes, self.pads)[axis]
        if op.attribute("ceil_mode", 0):
            count = (slack + stride - 1) // stride + 1
            if self.pads[axis + self.rank] + stride > self.window.extents[axis]:
                # No window may start past the data.
                count = op.smaller(count, (size + self.pads[axis] + stride - 1) // stride)
        elif isinstance(slack, int):
            # As in ONNX Runtime, a window that overhangs by less than a stride counts.
            count = int(slack / stride) + 1
        else:
            op.require(slack >= 0, "needs an input at least as large as its window")
            count = slack // stride + 1
        if isinstance(count, int) and count < 1 and not is_fixed(size, 0):
            op.refuse(f"has a window that does not fit into a size of {size}. Use a larger input.")
        return count

    def pads_for_tvm(self) -> list[int] | None:
        """Fixed padding that gives the same windows without `ceil_mode`, if there is any."""
        if self.rank > 3 or (pads := fixed_sizes(self.pads)) is None:
            return None
        for axis, slack in enumerate(self.window.slack(self.sizes, self.pads)):
            if isinstance(slack, int):
                if slack < 0:
                    return None
                pads[axis + self.rank] += max(
                    0, (int(self.counts[axis]) - 1) * self.window.strides[axis] - slack
                )
            elif self.op.attribute("ceil_mode", 0):
                return None
        return pads

    def with_tvm(self, name: str, pads: list[int], count_padding: bool = False) -> Tensor:
        window = self.window
        options: dict[str, object] = {"pool_size": window.kernel, "strides": window.strides}
        options |= {"padding": pads, "dilation": window.dilations}
        if name == "avg":
            options["count_include_pad"] = count_padding
        return self.op.apply(f"nn.{name}_pool{self.rank}d", [self.op.input(0)], **options)

    def fold(
        self,
        reducer: Callable[..., PrimExpr],
        term: Callable[..., PrimExpr],
        identity: PrimExpr,
        *tensors: Tensor,
    ) -> Tensor:
        """Reduces `term(index, place, *tensors)` over the places of each window that hold data."""
        window = self.window
        # A window may be far larger than the image, to stand for a global pool.
        lengths = [
            self.op.smaller(kernel, size) if kernel > _LARGE_KERNEL else kernel
            for kernel, size in zip(window.kernel, self.sizes, strict=True)
        ]

        def element(
            index: Index, pads: list[Size], lengths: list[Size], *args: te.Tensor
        ) -> PrimExpr:
            steps, place, conditions = taps(lengths), [], []
            for axis, step in enumerate(steps):
                start = index[2 + axis] * window.strides[axis] - pads[axis]
                dilation = window.dilations[axis]
                if window.kernel[axis] > _LARGE_KERNEL:
                    step = step + _steps_to(0, start, dilation)
                    conditions.append(step < window.kernel[axis])
                place.append(start + step * dilation)
            sizes = args[0].shape[2:]
            value = term(index, [*index[:2], *map(clamped, place, sizes)], *args)
            holds_data = te.all(is_inside(place, sizes), *conditions)
            return reducer(te.if_then_else(holds_data, value, identity), steps)

        return self.op.compute(self.shape, element, self.pads, lengths, *tensors)

    def sum(self, x: Tensor) -> Tensor:
        return self.fold(te.sum, lambda _, place, data: data(*place), te.const(0, x.dtype), x)

    def areas(self, count_padding: bool) -> Tensor:
        """The number of places in each window, leaving out those that `ceil_mode` adds."""
        window = self.window

        def area(index: Index, sizes: list[Size], pads: list[Size]) -> PrimExpr:
            lengths = []
            for axis, at in enumerate(index):
                start, dilation = at * window.strides[axis] - pads[axis], window.dilations[axis]
                end = sizes[axis] + (pads[axis + self.rank] if count_padding else 0)
                length = te.min(_steps_to(end, start, dilation), window.kernel[axis])
                lengths.append(length if count_padding else length - _steps_to(0, start, dilation))
            return real(te.max(product(lengths), 1))

        return self.op.compute(self.counts, area, self.sizes, self.pads)


def _steps_to(end: Size, start: PrimExpr, step: int) -> PrimExpr:
    return te.max((int64(end) - start + (step - 1)) // step, int64(0))


@converts("MaxPool")
def _max_pool(op: Operation) -> Results:
    pool, x = _Pool(op), op.input(0)
    if (pads := pool.pads_for_tvm()) is not None:
        peaks = op.with_shape(pool.with_tvm("max", pads), pool.shape)
    else:
        peaks = pool.fold(largest_of, lambda _, place, data: data(*place), lowest(x.dtype), x)
    return [peaks, _places_of(pool, peaks) if op.wants(1) else None]


def _places_of(pool: _Pool, peaks: Tensor) -> Tensor:
    """Returns the flat index of each peak. Of equal values, or of NaNs, the first wins."""
    op, x = pool.op, pool.op.input(0)

    def place_if_peak(index: Index, place: Index, data: te.Tensor, peak: te.Tensor) -> PrimExpr:
        last = int64(product(data.shape)) - 1
        value = data(*place).astype(wide_type(x.dtype))
        is_peak = te.any(value == peak(*index).astype(wide_type(x.dtype)), te.isnan(value))
        return te.if_then_else(is_peak, flattened(place, data.shape), last)

    places = pool.fold(te.min, place_if_peak, te.max_value("int64"), x, peaks)
    if not op.attribute("storage_order", 0):
        return places

    def column_major(index: Index, found: te.Tensor, shape: list[Size]) -> PrimExpr:
        place = unflattened(found(*index), shape)
        return flattened([*place[:2], *place[:1:-1]], [*shape[:2], *shape[:1:-1]])

    return op.compute(places.shape, column_major, places, x.shape)


@converts("AveragePool")
def _average_pool(op: Operation) -> Results:
    pool, x = _Pool(op), op.input(0)
    count_padding = bool(op.attribute("count_include_pad", 0))
    pads = pool.pads_for_tvm()
    # TVM miscounts dilated windows, and would count the padding that stands for `ceil_mode`.
    if (
        pads is not None
        and max(pool.window.dilations) == 1
        and (not count_padding or pads == pool.pads)
    ):
        return op.with_shape(pool.with_tvm("avg", pads, count_padding), pool.shape)
    sums = pool.sum(x.widened())
    return (sums / pool.areas(count_padding).astype(sums.dtype)).astype(x.dtype)


@converts("LpPool", "GlobalLpPool")
def _lp_pool(op: Operation) -> Results:
    x, p = op.input(0), op.attribute("p", 2)
    powers = x.widened().apply("abs").apply("power", p)
    sums = (
        _Pool(op).sum(powers) if op.op_type == "LpPool" else powers.reduce("sum", range(2, x.rank))
    )
    return sums.apply("power", 1 / p).astype(x.dtype)


def unpooled_shape(op: Operation) -> list[Size]:
    """Returns the shape of a MaxUnpool's result."""
    if op.optional(2):
        return op.sizes(2)
    x, window = op.input(0), window_of(op, op.attribute("kernel_shape"))
    rank = len(window.kernel)
    pads = op.attribute("pads", [0] * 2 * rank)
    return [
        *x.shape[:2],
        *(
            (x.shape[2 + a] - 1) * window.strides[a] + window.kernel[a] - pads[a] - pads[a + rank]
            for a in range(rank)
        ),
    ]
