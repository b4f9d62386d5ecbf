"""Writes functions that take several steps, such as a sort: loops on the host around launches.

Threads of one launch never communicate, so there is no barrier and nothing to race. The functions
name no device. A CPU runs them as they are, and Relax and Relay each map them to a GPU.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import cast

from ..tvm_compat import tir
from ..tvm_compat.script import atomic_add, local_buffer, script
from ..tvm_compat.tir import int64, nodes
from ..tvm_compat.types import Buffer, PrimExpr, Size, Stmt

BLOCK = 64  # Threads. Small, so that a short launch still spreads over many compute units.
_ATOMIC = "tvm_miopen_fix.atomic"


class GlobalArray:
    """A tensor. `array(i, j)` reads, as in TE, and `array[i, j] = value` writes."""

    def __init__(self, buffer: Buffer, shape: Sequence[Size], dtype: str) -> None:
        self._buffer, self.shape, self.dtype = buffer, tuple(shape), dtype

    def __call__(self, *index: Size) -> PrimExpr:
        return nodes.BufferLoad(self._buffer, list(map(int64, index)))

    def __setitem__(self, index: Size | Sequence[Size], value: PrimExpr | float) -> None:
        index = index if isinstance(index, Sequence) else [index]
        value = nodes.const(value, self.dtype) if isinstance(value, int | float) else value
        script.buffer_store(self._buffer, value.astype(self.dtype), list(map(int64, index)))


class Cell:
    """A variable of one thread."""

    def __init__(self, value: Size) -> None:
        value = int64(value) if isinstance(value, int) else value
        dtype = tir.dtype_of(value)
        self._array = GlobalArray(local_buffer(dtype), [1], dtype)
        self.value = value

    @property
    def value(self) -> PrimExpr:
        return self._array(0)

    @value.setter
    def value(self, value: PrimExpr) -> None:
        self._array[0] = value


def loop(count: Size) -> AbstractContextManager[PrimExpr]:
    """One step after the other: on the host outside `threads`, and else within each thread."""
    return cast(AbstractContextManager[PrimExpr], script.serial(int64(0), int64(count)))


@contextmanager
def nested_loops(counts: Sequence[Size]) -> Iterator[list[PrimExpr]]:
    with ExitStack() as stack:
        yield [stack.enter_context(loop(count)) for count in counts]


@contextmanager
def when(condition: PrimExpr) -> Iterator[None]:
    with script.If(condition), script.Then():
        yield


def while_true(condition: PrimExpr) -> AbstractContextManager[object]:
    return cast(AbstractContextManager[object], script.While(condition))


@contextmanager
def threads(count: Size) -> Iterator[PrimExpr]:
    """Makes one launch, and yields the thread's number. It sees all that earlier launches wrote."""
    with script.parallel(int64(0), int64(count)) as thread:
        yield thread


@contextmanager
def threads_over(shape: Sequence[Size]) -> Iterator[list[PrimExpr]]:
    """Makes one launch with a thread for each element of `shape`, and yields its index."""
    with threads(tir.product(shape)) as thread:
        yield tir.unflattened(thread, shape)


def count_up(counter: GlobalArray, former: GlobalArray) -> None:
    """Copies the first int32 to `former` and adds 1 to it, as one step for all GPU streams."""
    with threads(1), script.attr(0, _ATOMIC, 1):
        former[0] = counter(0)
        counter[0] = former(0) + 1


def with_atomics(body: Stmt) -> Stmt:
    """Makes each `count_up` an atomic addition, which TVM has on GPUs only."""

    def atomic(marked: Stmt) -> Stmt:
        if marked.attr_key != _ATOMIC:
            return marked
        read = marked.body[0]
        former = atomic_add(read.value, 1)
        store: Stmt = nodes.BufferStore(tir.buffer_of(read), former, read.indices)
        return store

    return tir.rewrite(body, (nodes.AttrStmt,), atomic)
