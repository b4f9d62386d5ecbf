"""Loads and stores. Those of neighbouring elements become one access of up to 16 bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import cast

from tvm import tirx

from ...offload.widening import wide_type
from ...tvm_compat import tir
from ...tvm_compat.types import Buffer, PrimExpr
from . import builders, indices
from .code import Code, Register, Value
from .indices import Index
from .integers import integer
from .sizes import Sizes, on_host
from .stages import Tensor

VECTOR_BYTES = 16
_MOST_LANES = 8


def most_lanes(dtype: str) -> int:
    """The elements in the widest access."""
    return min(_MOST_LANES, VECTOR_BYTES // builders.bytes_of(dtype))


class Memory:
    """The tensors of a function that have a place in device memory."""

    def __init__(self, sizes: Sizes, kept: Iterable[Tensor]) -> None:
        self.sizes = sizes
        self._buffers = {tensor: tensor.buffer for tensor in kept}
        self.temporaries: list[Buffer] = []

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor in self._buffers

    def add(self, tensor: Tensor) -> None:
        """Gives an intermediate tensor a place."""
        if tensor not in self:
            size = on_host(indices.volume(self.sizes.shape(tensor)))
            name = f"temporary{len(self.temporaries)}"
            self._buffers[tensor] = builders.new_buffer(name, wide_type(tensor.dtype), size)
            self.temporaries.append(self._buffers[tensor])

    def load(
        self, code: Code, tensor: Tensor, addresses: Sequence[Index], speculative: bool
    ) -> list[Value]:
        """If `speculative`, an address may lie outside the tensor. Its value is then arbitrary."""
        size = indices.volume(self.sizes.shape(tensor))
        missing = {a: None for a in addresses if code.recall((tensor, a)) is None}
        for start, width in self._runs(tensor, missing, exactly=False, speculative=speculative):
            vector = start // width
            if speculative:  # An aligned vector is wholly inside the tensor, or wholly outside.
                vector = indices.maximum(vector, indices.index(0))
                vector = indices.minimum(vector, size // width - 1)
            for lane, value in enumerate(self._load_vector(code, tensor, vector, width)):
                code.remember((tensor, start + lane), code.cast(value, wide_type(value.dtype)))
        return [cast(Value, code.recall((tensor, address))) for address in addresses]

    def store(self, code: Code, tensor: Tensor, values: Mapping[Index, Value]) -> None:
        buffer = self._buffers[tensor]
        dtype = str(buffer.dtype)
        for start, width in self._runs(tensor, values, exactly=True, speculative=False):
            lanes = [code.cast(values[start + lane], dtype) for lane in range(width)]
            if width > 1:
                array = code.array(dtype, width)
                for lane, value in enumerate(lanes):
                    code.write(Register(array, lane), value)
                lanes = [Value(dtype, partial(tirx.BufferLoad, array, [tirx.Ramp(0, 1, width)]))]
            base, where = _address(code, buffer, start // width, width)
            code.do(partial(_store, buffer, where), base, lanes[0])

    def _load_vector(self, code: Code, tensor: Tensor, vector: Index, width: int) -> list[Value]:
        buffer = self._buffers[tensor]
        dtype = str(buffer.dtype)
        base, where = _address(code, buffer, vector, width)

        def load(node: PrimExpr) -> PrimExpr:
            return tirx.BufferLoad(buffer, where(node))

        if width == 1:
            return [code.value(dtype, load, base, now=True)]
        array = code.array(dtype, width)
        code.do(lambda node: tirx.BufferStore(array, load(node), [tirx.Ramp(0, 1, width)]), base)
        return [Value(dtype, Register(array, lane).load) for lane in range(width)]

    def _runs(
        self, tensor: Tensor, addresses: Iterable[Index], exactly: bool, speculative: bool
    ) -> Iterator[tuple[Index, int]]:
        """Aligned vectors that cover the addresses, each as its start and its width."""
        buffer, size = self._buffers[tensor], indices.volume(self.sizes.shape(tensor))
        aligned = tir.kind(buffer.elem_offset) == "IntImm" and int(buffer.elem_offset) == 0
        widest = most_lanes(str(buffer.dtype)) if aligned and tensor.dtype != "bool" else 1
        offsets = defaultdict(set)
        for address in addresses:
            offsets[address - address.offset].add(address.offset)

        def cover(base: Index, first: int, width: int) -> Iterator[tuple[Index, int]]:
            needed = [offset for offset in offsets[base] if first <= offset < first + width]
            half = width // 2
            harmless = not exactly and size.alignment % width == 0
            spans_halves = bool(needed) and min(needed) < first + half <= max(needed)
            fits = (len(needed) == width and not speculative) or (harmless and spans_halves)
            if needed and (width == 1 or (base.alignment % width == 0 and fits)):
                yield base + first, width
            elif needed:
                yield from cover(base, first, half)
                yield from cover(base, first + half, half)

        for base, wanted in offsets.items():
            for first in sorted({offset - offset % widest for offset in wanted}):
                yield from cover(base, first, widest)


def _store(
    buffer: Buffer, where: "partial[list[PrimExpr]]", base: PrimExpr, value: PrimExpr
) -> PrimExpr:
    return tirx.BufferStore(buffer, value, where(base))


def _address(
    code: Code, buffer: Buffer, vector: Index, width: int
) -> tuple[Value, "partial[list[PrimExpr]]"]:
    """The part of an address that varies, and what makes the buffer's indices of it.

    The constant is added last, where it can become part of the instruction.
    """
    base = integer(code, vector - vector.offset)
    base.needs_register = True  # Or TVM may lose sight of the alignment.
    return base, partial(_indices, buffer, vector.offset, width)


def _indices(buffer: Buffer, offset: int, width: int, base: PrimExpr) -> list[PrimExpr]:
    """The buffer is dense, so its last index alone reaches every element."""
    if not buffer.shape:
        return []
    position = (base.astype("int64") + offset) * width
    last = position if width == 1 else tirx.Ramp(position, tirx.const(1, "int64"), width)
    return [*[tirx.const(0, "int64")] * (len(buffer.shape) - 1), last]
