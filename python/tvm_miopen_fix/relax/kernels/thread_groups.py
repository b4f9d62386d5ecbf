"""Threads that share the terms of a reduction: how they divide them, and join their results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, reduce

from tvm import tirx

from ...tvm_compat.types import Buffer, PrimExpr, Stmt
from . import builders, indices
from .code import Code, Value
from .indices import Index, index
from .integers import Condition, integer, is_less, repeat

Accumulators = tuple[Value, ...]

# To hide their latency, a loop's body has at least so many loads, or enough for so many terms.
_LOADS_IN_FLIGHT = 4
_TERMS_IN_FLIGHT = 16


@dataclass(frozen=True)
class Gpu:
    """What the schedules need to know of the GPU."""

    lanes: int  # The lanes of a wave that a shuffle reaches.
    block: int  # The most threads in a block; a power of two.
    saturating_threads: int = 2**16  # About as many threads as keep a large GPU's memory busy.

    @property
    def enough_threads(self) -> int:
        """So many fill the GPU well enough."""
        return self.saturating_threads // 4


@dataclass(frozen=True)
class ThreadGroup:
    """The threads of a block that reduce one row together."""

    size: int = 1  # A power of two.
    stride: int = 1  # The distance between their numbers in the block; a power of two.
    width: int = 1  # The neighbouring terms that a thread loads as one vector.
    unrolled: int = 1  # The most terms that a thread's code has with no loop around them.


@dataclass(frozen=True)
class Chunk:
    """The coordinates of one vector of terms. If it is not `valid`, it repeats the last vector."""

    points: Sequence[tuple[Index, ...]]
    valid: Condition = True


def sweep(
    code: Code, extents: Sequence[Index], group: ThreadGroup, member: Index, threads: int
) -> Iterator[list[Chunk]]:
    """Opens the loops in which one of `threads` threads visits its terms, and yields one step's."""
    with ExitStack() as loops:
        outer: list[Index] = []
        # Nested loops spare a lone thread the divisions.
        while threads == 1 and len(extents) > 1 and not _at_most(extents, group.unrolled):
            outer.append(loops.enter_context(repeat(code, extents[0])))
            extents = extents[1:]
        total = indices.volume(extents)
        width = group.width if total.alignment % group.width == 0 else 1
        chunks = total // width
        steps = indices.pieces(chunks, threads)
        if _at_most([steps * width], max(group.unrolled, width)):
            first, unroll_factor = index(0), steps.offset
        else:
            in_flight = max(_LOADS_IN_FLIGHT, _TERMS_IN_FLIGHT // width)
            unroll_factor = _steps_unroll_factor(steps, min(group.unrolled // width, in_flight))
            first = (
                loops.enter_context(repeat(code, indices.pieces(steps, unroll_factor)))
                * unroll_factor
            )
        batch = []
        for step in range(unroll_factor):
            chunk = (first + step) * threads + member
            valid = is_less(code, chunk, chunks)
            if valid is not True:
                last = indices.maximum(chunks - 1, index(0))
                chunk = indices.minimum(chunk, last)
                if chunk.atom is not None and chunk.atom.op == "min" and chunks.low > 0:
                    indices.narrowed(chunk, chunks)
            inner = (indices.unflatten(chunk * width + k, extents) for k in range(width))
            batch.append(Chunk([(*outer, *point) for point in inner], valid))
        yield batch


def _at_most(sizes: Sequence[Index], limit: int) -> bool:
    total = indices.volume(sizes).constant
    return total is not None and total <= limit


def _steps_unroll_factor(steps: Index, most: int) -> int:
    """Returns how many steps to unroll. A divisor of the steps is best, since it needs no masks."""
    most = max(1, most if steps.constant else min(most, _LOADS_IN_FLIGHT))
    return next(
        (count for count in range(most, most // 2, -1) if steps.alignment % count == 0), most
    )


def join(
    code: Code,
    gpu: Gpu,
    group: ThreadGroup,
    thread: Index,
    totals: list[Accumulators],
    combine: Callable[[Accumulators, Accumulators], Accumulators],
) -> list[Accumulators]:
    """Combines the partial results of a thread group in each of its threads.

    All threads of the block must get here.
    """
    reach, distance = group.size * group.stride, group.stride
    while distance < min(reach, gpu.lanes):
        shuffle = exchange(code, gpu.lanes, thread, distance)
        totals = [combine(own, tuple(map(shuffle, own))) for own in totals]
        distance *= 2
    if distance >= reach:
        return totals

    # Each run of `distance` threads now holds `group.stride` different results.
    cells = gpu.block // distance * group.stride
    own = integer(code, thread // distance * group.stride + thread % group.stride)
    arrays = [[code.array(value.dtype, cells, "shared") for value in row] for row in totals]
    with code.when(is_less(code, thread % distance, index(group.stride))):
        for row, row_arrays in zip(totals, arrays, strict=True):
            for value, array in zip(row, row_arrays, strict=True):
                code.do(partial(_store, array), own, value)
    code.do(builders.barrier)
    runs = reach // distance
    first = thread // reach * runs * group.stride + thread % group.stride

    def read(row_arrays: Sequence[Buffer], run: int) -> Accumulators:
        cell = integer(code, first + run * group.stride)
        return tuple(
            code.value(str(a.dtype), partial(_load, a), cell, now=True) for a in row_arrays
        )

    return [reduce(combine, (read(row, run) for run in range(runs))) for row in arrays]


def exchange(code: Code, lanes: int, thread: Index, bit: int) -> Callable[[Value], Value]:
    """Returns a function that swaps values between the lanes whose numbers differ in one bit."""
    lane = code.cast(integer(code, thread % lanes), "int32")
    partner = code.value("int32", tirx.bitwise_xor, lane, code.constant("int32", bit))
    return partial(_shuffle, code, lanes, partner)


def _store(array: Buffer, cell: PrimExpr, value: PrimExpr) -> Stmt:
    return tirx.BufferStore(array, value, [cell])


def _load(array: Buffer, cell: PrimExpr) -> PrimExpr:
    return tirx.BufferLoad(array, [cell])


def _shuffle(code: Code, lanes: int, lane: Value, value: Value) -> Value:
    """Returns the value that another lane has. The hardware moves 32 bits at a time."""
    size = builders.bytes_of(value.dtype)
    if size < 4:
        return code.cast(_shuffle(code, lanes, lane, code.cast(value, "int32")), value.dtype)
    if size == 8:
        bits, shift = code.apply("tirx.reinterpret", "uint64", value), code.constant("uint64", 32)
        low, high = (
            code.cast(_shuffle(code, lanes, lane, code.cast(half, "uint32")), "uint64")
            for half in (bits, code.value("uint64", tirx.shift_right, bits, shift))
        )
        whole = code.apply("Add", "uint64", code.value("uint64", tirx.shift_left, high, shift), low)
        return code.apply("tirx.reinterpret", value.dtype, whole)

    def build(offered: PrimExpr, source: PrimExpr) -> PrimExpr:
        everyone = tirx.const(2**32 - 1, "uint32")
        return tirx.call_intrin(
            value.dtype, "tirx.tvm_warp_shuffle", everyone, offered, source, lanes, lanes
        )

    return code.value(value.dtype, build, value, lane, now=True)
