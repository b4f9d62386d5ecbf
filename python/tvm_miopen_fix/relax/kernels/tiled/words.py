"""Shared memory and registers as 32-bit words, whatever the type of the numbers in them."""

from collections.abc import Callable, Sequence

from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import Buffer, PrimExpr, Stmt
from .. import builders
from ..code import Code, Register, Value
from ..indices import Index
from ..integers import integer

WORDS_IN_A_VECTOR = 4


class SharedMemory:
    """A block's one array of words. Every run of words in it starts at a multiple of its length."""

    def __init__(self, code: Code, words: int) -> None:
        self._code, self._array = code, code.array("uint32", words, "shared")

    def read(self, start: Index, words: int, target: Buffer, first: int) -> None:
        """Copies words to a local array, from its element `first` on."""
        width = min(words, WORDS_IN_A_VECTOR)

        def copy(place: PrimExpr, done: int) -> Stmt:
            value = tirx.BufferLoad(self._array, vector_at(place + done, width))
            return tirx.BufferStore(target, value, vector_at(first + done, width))

        self.access(
            start,
            width,
            lambda at: builders.sequence([copy(at, k) for k in range(0, words, width)]),
        )

    def write(self, start: Index, words: int, source: Buffer, first: int) -> None:
        """Copies one vector of words from a local array, from its element `first` on."""
        value = tirx.BufferLoad(source, vector_at(first, words))
        self.access(start, words, lambda at: self.store(at, words, value))

    def access(self, start: Index, words: int, build: Callable[[PrimExpr], Stmt]) -> None:
        """Adds the statement that `build` makes of the start of a run."""
        run = start // words
        base = integer(self._code, run - run.offset)
        base.needs_register = True  # Or TVM may lose sight of the alignment.
        self._code.do(lambda node: build((node + run.offset) * words), base)

    def store(self, start: PrimExpr, words: int, value: PrimExpr) -> Stmt:
        bits = as_type("uint32", words, value)
        return tirx.BufferStore(self._array, bits, vector_at(start, words))


def pack(code: Code, numbers: Sequence[Value], dtype: str, target: Buffer, first: int) -> None:
    """Rounds float32 numbers to a type, and puts them in the words of an array from `first` on.

    They must not be negative. For bfloat16, a tie is rounded up.
    """

    def bits(*parts: PrimExpr) -> PrimExpr:
        if dtype == "float32":
            return tir.reinterpret("uint32", *parts)
        if dtype == "bfloat16":
            low, high = (tir.reinterpret("uint32", part) + word(0x8000) for part in parts)
            return low >> word(16) | high & word(0xFFFF0000)
        halves = [part.astype(dtype) for part in parts]
        return tir.reinterpret("uint32", tirx.Shuffle(halves, [0, 1]))

    count = 1 if dtype == "float32" else 2
    for k in range(0, len(numbers), count):
        packed = code.value("uint32", bits, *numbers[k : k + count])
        code.write(Register(target, first + k // count), packed)


def vector_at(first: PrimExpr | int, count: int) -> list[PrimExpr | int]:
    """Returns the indices of `count` neighbours in a flat buffer."""
    return [first if count == 1 else tirx.Ramp(first, 1, count)]


def as_type(dtype: str, count: int, value: PrimExpr) -> PrimExpr:
    """Returns the bits of `value` as so many numbers of a type."""
    wanted = dtype + f"x{count}" * (count > 1)
    return value if tir.dtype_of(value) == wanted else tir.reinterpret(wanted, value)


def word(bits: int) -> PrimExpr:
    return tirx.const(bits, "uint32")
