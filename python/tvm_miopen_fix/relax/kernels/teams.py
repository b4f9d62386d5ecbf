"""Threads that share the terms of a reduction: how they divide them, and join their results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, reduce

from tvm import tirx

from ...tvm_compat.types import Buffer, PrimExpr
from . import builders, indices
from .code import Code, Value
from .indices import Index, index
from .integers import Condition, integer, is_less, repeat

Totals = tuple[Value, ...]


@dataclass(frozen=True)
class Gpu:
    """What the schedules need to know of the GPU."""

    lanes: int  # The threads that a shuffle reaches.
    block: int  # The most threads in a block; a power of two.
    busy: int = 2**16  # About as many threads as keep a large GPU's memory busy.


@dataclass(frozen=True)
class Team:
    """`size` threads of a block, `stride` apart. Both are powers of two.

    Each takes `width` neighbouring terms at a time, and has the code for up to `unrolled` terms.
    """

    size: int = 1
    stride: int = 1
    width: int = 1
    unrolled: int = 1


@dataclass(frozen=True)
class Chunk:
    """The coordinates of neighbouring terms. Where not `valid`, they repeat those of others."""

    points: Sequence[tuple[Index, ...]]
    valid: Condition = True


def sweep(
    code: Code, extents: Sequence[Index], team: Team, member: Index, members: int
) -> Iterator[list[Chunk]]:
    """Yields once, inside loops in which one of `members` threads visits its part of a box."""
    with ExitStack() as loops:
        outer: list[Index] = []
        # Nested loops spare a lone thread the divisions.
        while members == 1 and len(extents) > 1 and not _at_most(extents, team.unrolled):
            outer.append(loops.enter_context(repeat(code, extents[0])))
            extents = extents[1:]
        total = indices.volume(extents)
        width = team.width if total.alignment % team.width == 0 else 1
        chunks = total // width
        steps = indices.pieces(chunks, members)
        if _at_most([steps * width], max(team.unrolled, width)):
            first, together = index(0), steps.offset
        else:
            together = _steps_together(steps, min(team.unrolled // width, max(4, 16 // width)))
            first = loops.enter_context(repeat(code, indices.pieces(steps, together))) * together
        batch = []
        for step in range(together):
            chunk = (first + step) * members + member
            valid = is_less(code, chunk, chunks)
            if valid is not True:
                last = indices.maximum(chunks - 1, index(0))
                chunk = indices.minimum(chunk, last)
                if chunk.atom is not None and chunk.atom.op == "min" and chunks.low > 0:
                    indices.narrowed(chunk, chunks)
            inner = (indices.unflatten(chunk * width + lane, extents) for lane in range(width))
            batch.append(Chunk([(*outer, *point) for point in inner], valid))
        yield batch


def _at_most(sizes: Sequence[Index], limit: int) -> bool:
    total = indices.volume(sizes).constant
    return total is not None and total <= limit


def _steps_together(steps: Index, most: int) -> int:
    """Several loads in flight hide their latency. A divisor of the steps needs no masks."""
    most = max(1, most if steps.constant else min(most, 4))
    return next(
        (count for count in range(most, most // 2, -1) if steps.alignment % count == 0), most
    )


def join(
    code: Code,
    gpu: Gpu,
    team: Team,
    thread: Index,
    totals: list[Totals],
    combine: Callable[[Totals, Totals], Totals],
) -> list[Totals]:
    """Gives every member the totals of the team. All threads of the block must get here."""
    span, distance = team.size * team.stride, team.stride
    while distance < min(span, gpu.lanes):
        lane = code.cast(integer(code, thread % gpu.lanes), "int32")
        partner = code.value("int32", tirx.bitwise_xor, lane, code.constant("int32", distance))
        shuffle = partial(_shuffle, code, gpu, partner)
        totals = [combine(own, tuple(map(shuffle, own))) for own in totals]
        distance *= 2
    if distance >= span:
        return totals

    # Each run of `distance` threads now holds `team.stride` different results.
    slots = gpu.block // distance * team.stride
    own = integer(code, thread // distance * team.stride + thread % team.stride)
    arrays = [[code.array(value.dtype, slots, "shared") for value in row] for row in totals]
    with code.when(is_less(code, thread % distance, index(team.stride))):
        for row, row_arrays in zip(totals, arrays, strict=True):
            for value, array in zip(row, row_arrays, strict=True):
                code.do(partial(_store, array), own, value)
    code.do(lambda: tirx.Evaluate(tirx.call_intrin("int32", "tirx.tvm_storage_sync", "shared")))
    runs = span // distance
    first = thread // span * runs * team.stride + thread % team.stride

    def read(row_arrays: Sequence[Buffer], run: int) -> Totals:
        slot = integer(code, first + run * team.stride)
        return tuple(
            code.value(str(a.dtype), partial(_load, a), slot, now=True) for a in row_arrays
        )

    return [reduce(combine, (read(row, run) for run in range(runs))) for row in arrays]


def _store(array: Buffer, slot: PrimExpr, value: PrimExpr) -> PrimExpr:
    return tirx.BufferStore(array, value, [slot])


def _load(array: Buffer, slot: PrimExpr) -> PrimExpr:
    return tirx.BufferLoad(array, [slot])


def _shuffle(code: Code, gpu: Gpu, lane: Value, value: Value) -> Value:
    """The value that another lane has. The hardware moves 32 bits at a time."""
    size = builders.bytes_of(value.dtype)
    if size < 4:
        return code.cast(_shuffle(code, gpu, lane, code.cast(value, "int32")), value.dtype)
    if size == 8:
        bits, shift = code.apply("tirx.reinterpret", "uint64", value), code.constant("uint64", 32)
        low, high = (
            code.cast(_shuffle(code, gpu, lane, code.cast(half, "uint32")), "uint64")
            for half in (bits, code.value("uint64", tirx.shift_right, bits, shift))
        )
        whole = code.apply("Add", "uint64", code.value("uint64", tirx.shift_left, high, shift), low)
        return code.apply("tirx.reinterpret", value.dtype, whole)

    def build(offered: PrimExpr, source: PrimExpr) -> PrimExpr:
        everyone, lanes = tirx.const(2**32 - 1, "uint32"), gpu.lanes
        return tirx.call_intrin(
            value.dtype, "tirx.tvm_warp_shuffle", everyone, offered, source, lanes, lanes
        )

    return code.value(value.dtype, build, value, lane, now=True)
