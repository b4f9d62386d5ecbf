"""Functions that take several steps, such as a sort: loops on the host around kernel launches.

Threads of one launch never communicate, so there is no barrier and nothing to race. The functions
name no device. A CPU runs them as they are, and `on_gpu` maps them to a GPU.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import cast

from tvm import relax, tirx
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as script

from ...offload.opaque_arithmetic import hide_values
from ...offload.report import ONE_THREAD
from ...tvm_compat import ir, tir
from ...tvm_compat.tir import int64
from ...tvm_compat.types import BlockBuilder, Buffer, Expr, PrimExpr, Size, Stmt
from .grids import thread_for_each
from .loops import Report

MARK = "tvm_miopen_fix.launches"  # An attribute of the functions that `call` makes.
_ATOMIC = "tvm_miopen_fix.atomic"
_BLOCK = 64  # Small, so that a short launch still spreads over many compute units.


class GlobalArray:
    """A tensor. `array(i, j)` reads, as in TE, and `array[i, j] = value` writes."""

    def __init__(self, buffer: Buffer, shape: Sequence[Size], dtype: str) -> None:
        self._buffer, self.shape, self.dtype = buffer, tuple(shape), dtype

    def __call__(self, *index: Size) -> PrimExpr:
        return tirx.BufferLoad(self._buffer, list(map(int64, index)))

    def __setitem__(self, index: Size | Sequence[Size], value: PrimExpr | float) -> None:
        index = index if isinstance(index, Sequence) else [index]
        value = tirx.const(value, self.dtype) if isinstance(value, int | float) else value
        script.buffer_store(self._buffer, value.astype(self.dtype), list(map(int64, index)))


class Cell:
    """A variable of one thread."""

    def __init__(self, value: Size) -> None:
        value = int64(value) if isinstance(value, int) else value
        dtype = tir.dtype_of(value)
        self._array = GlobalArray(script.alloc_buffer([1], dtype, scope="local"), [1], dtype)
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


def call(
    builder: BlockBuilder,
    name: str,
    program: Callable[..., None],
    inputs: Sequence[Expr],
    outputs: Sequence[ir.TensorInfo],
) -> Expr:
    """Returns a call of what `program` writes when it gets a `GlobalArray` for each tensor."""
    with IRBuilder() as writer, script.prim_func(is_private=True, s_tir=True):
        script.func_attr({MARK: True, "tirx.noalias": True, **ir.NOT_FUSED})
        arrays = []
        for number, tensor in enumerate([*map(ir.known_info, inputs), *outputs]):
            shape = [
                size if isinstance(size, int) else tirx.Var(f"size{number}_{axis}", "int64")
                for axis, size in enumerate(tensor.shape)
            ]
            buffer = script.Buffer(list(map(int64, shape)), tensor.dtype)
            arrays.append(GlobalArray(script.arg(f"tensor{number}", buffer), shape, tensor.dtype))
        with script.sblock("root"):
            program(*arrays)
    function = builder.add_func(writer.get(), name)
    return relax.call_tir(function, list(inputs), [output.as_type() for output in outputs])


def on_gpu(body: Stmt, report: Report) -> Stmt:
    """Gives each launch its blocks and threads. `report` is told of a loop in a lone thread."""

    def launched(loop: Stmt) -> Stmt:
        if loop.kind != tirx.ForKind.PARALLEL:
            return loop
        if (
            tir.kind(loop.extent) == "IntImm"
            and int(loop.extent) == 1
            and tir.find(loop.body, tirx.For)
        ):
            report(ONE_THREAD, "its steps depend on each other")
        return thread_for_each([loop], hide_values(loop.body), _BLOCK)

    return tir.rewrite(tir.rewrite(body, (tirx.AttrStmt,), _atomic), (tirx.For,), launched)


def _atomic(marked: Stmt) -> Stmt:
    """TVM has atomic additions on GPUs only."""
    if marked.attr_key != _ATOMIC:
        return marked
    read = marked.body[0]
    former = tirx.call_intrin("int32", "tirx.atomic_add", tirx.address_of(read.value), 1)
    return tirx.BufferStore(tir.buffer_of(read), former, read.indices)
