"""Functions that take several steps, such as a sort: loops on the host around kernel launches.

Threads of one launch never communicate, so there is no barrier and nothing to race. The functions
name no device. A CPU runs them as they are, and `bind_launches` maps them to a GPU.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from tvm import tirx
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as script

from ...tvm_compat import tir
from ...tvm_compat.ir import TensorInfo

Scalar = Any  # An expression of TIR.

_MARK = "tvm_miopen_fix.launches"
_ATOMIC = "tvm_miopen_fix.atomic"
_BLOCK = 64
_OPAQUE = 8  # The pattern of operators that are never fused.


class Memory:
    """A tensor. `memory(i, j)` reads, as in TE, and `memory[i, j] = value` writes."""

    def __init__(self, buffer: Any, shape: Sequence[Any], dtype: str) -> None:
        self._buffer, self.shape, self.dtype = buffer, tuple(shape), dtype

    def __call__(self, *index: Scalar) -> Scalar:
        return tirx.BufferLoad(self._buffer, list(map(_int64, index)))

    def __setitem__(self, index: Any, value: Scalar) -> None:
        index = index if isinstance(index, list | tuple) else [index]
        value = tirx.const(value, self.dtype) if isinstance(value, int | float) else value
        script.buffer_store(self._buffer, value.astype(self.dtype), list(map(_int64, index)))


class Cell:
    """A variable of one thread."""

    def __init__(self, value: Scalar) -> None:
        value = _int64(value) if isinstance(value, int) else value
        dtype = tir.dtype_of(value)
        self._memory = Memory(script.alloc_buffer([1], dtype, scope="local"), [1], dtype)
        self.value = value

    @property
    def value(self) -> Scalar:
        return self._memory(0)

    @value.setter
    def value(self, value: Scalar) -> None:
        self._memory[0] = value


def _int64(value: Any) -> Scalar:
    return tirx.const(value, "int64") if isinstance(value, int) else value.astype("int64")


def loop(count: Any) -> Any:
    """One step after the other: on the host outside `threads`, and else within each thread."""
    return script.serial(_int64(0), _int64(count))


@contextmanager
def nested_loops(counts: Sequence[Any]) -> Iterator[list[Scalar]]:
    with ExitStack() as stack:
        yield [stack.enter_context(loop(count)) for count in counts]


@contextmanager
def when(condition: Scalar) -> Iterator[None]:
    with script.If(condition), script.Then():
        yield


def while_true(condition: Scalar) -> Any:
    return script.While(condition)


@contextmanager
def threads(count: Any) -> Iterator[Scalar]:
    """One launch. It sees all that earlier launches wrote."""
    count = _int64(count)
    blocks = tirx.max((count + (_BLOCK - 1)) // _BLOCK, 1)
    with script.parallel(_int64(0), blocks) as block, loop(_BLOCK) as lane:
        thread = block * _BLOCK + lane
        with when(thread < count):
            yield thread


def count_up(counter: Memory, former: Memory) -> None:
    """Copies the first int32 to `former` and adds 1 to it, as one step for all GPU streams."""
    with threads(1), script.attr(0, _ATOMIC, 1):
        former[0] = counter(0)
        counter[0] = former(0) + 1


def function(program: Callable[..., None], tensors: Sequence[TensorInfo]) -> Any:
    """The PrimFunc that `program` writes when it is called with a `Memory` for each tensor."""
    with IRBuilder() as builder, script.prim_func(is_private=True, s_tir=True):
        script.func_attr({_MARK: True, "op_pattern": _OPAQUE, "tirx.noalias": True})
        memories = []
        for number, tensor in enumerate(tensors):
            shape = [
                size if isinstance(size, int) else tirx.Var(f"size{number}_{axis}", "int64")
                for axis, size in enumerate(tensor.shape)
            ]
            buffer = script.Buffer(list(map(_int64, shape)), tensor.dtype)
            memories.append(Memory(script.arg(f"tensor{number}", buffer), shape, tensor.dtype))
        with script.sblock("root"):
            program(*memories)
    return builder.get()


def bind_launches(mod: Any) -> Any:
    """Gives each launch its blocks and threads."""
    mod = mod.clone()
    for name, each in mod.functions_items():
        if isinstance(each, tirx.PrimFunc) and _MARK in each.attrs:
            body = tir.rewrite(each.body, (tirx.For,), _bound)
            body = tir.rewrite(body, (tirx.AttrStmt,), _atomic)
            mod[name] = each.with_body(body).with_attr("tirx.is_scheduled", True)
    return mod


def _atomic(marked: Any) -> Any:
    """TVM has atomic additions on GPUs only."""
    if marked.attr_key != _ATOMIC:
        return marked
    read = marked.body[0]
    former = tirx.call_intrin("int32", "tirx.atomic_add", tirx.address_of(read.value), 1)
    return tirx.BufferStore(tir.buffer_of(read), former, read.indices)


def _bound(blocks: Any) -> Any:
    if blocks.kind != tirx.ForKind.PARALLEL:
        return blocks
    lanes = blocks.body
    return _on_threads(blocks, "blockIdx.x", _on_threads(lanes, "threadIdx.x", lanes.body))


def _on_threads(old: Any, tag: str, body: Any) -> Any:
    axis = tirx.IterVar(None, tirx.Var(tag, "int64"), tirx.IterVar.ThreadIndex, tag)
    return tirx.For(old.loop_var, old.min, old.extent, tirx.ForKind.THREAD_BINDING, body, axis)
