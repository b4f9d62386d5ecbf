"""Writes LLVM functions without branches from Python's operators."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass

_INTEGER = "i32"


class Function:
    """An LLVM function that is being written. It is inlined wherever a kernel calls it."""

    def __init__(self, name: str, parameter_types: Sequence[str]) -> None:
        self.parameters = [Value(self, kind, f"%p{i}") for i, kind in enumerate(parameter_types)]
        self.declarations: set[str] = set()
        self._name = name
        self._lines: list[str] = []

    def emit(self, result_type: str, instruction: str) -> Value:
        result = Value(self, result_type, f"%v{len(self._lines)}")
        self._lines.append(f"  {result.name} = {instruction}\n")
        return result

    def definition(self, result: Value) -> str:
        """Returns the text of the function, which returns `result`."""
        signature = f"{result.type} @{self._name}({', '.join(map(str, self.parameters))})"
        body = f"{''.join(self._lines)}  ret {result}\n"
        return f"define linkonce_odr hidden {signature} alwaysinline nounwind {{\n{body}}}\n"


@dataclass(frozen=True, eq=False)
class Value:
    """A register or a constant. A Python number beside it becomes a constant of its type."""

    function: Function
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __add__(self, other: Operand) -> Value:
        return self._binary("add" if self.type == _INTEGER else "fadd", other)

    def __sub__(self, other: Operand) -> Value:
        return self._binary("sub" if self.type == _INTEGER else "fsub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self._binary("fmul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.function.emit(self.type, f"fneg {self}")

    def __abs__(self) -> Value:
        return self.call("llvm.fabs.f32")

    def __lshift__(self, count: int) -> Value:
        return self._binary("shl", count)

    def __rshift__(self, count: int) -> Value:
        return self._binary("ashr", count)

    def __and__(self, other: Value) -> Value:
        return self._binary("and", other)

    def __or__(self, other: Value) -> Value:
        return self._binary("or", other)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("olt", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("ogt", other)

    def equals(self, other: Operand) -> Value:
        return self.compare("oeq", other)

    def compare(self, predicate: str, other: Operand) -> Value:
        """Compares two floats by one of the predicates of LLVM's `fcmp`."""
        return self.function.emit("i1", f"fcmp {predicate} {self}, {self.like(other).name}")

    def where(self, condition: Value, otherwise: Operand) -> Value:
        """Returns this value where the condition holds, and `otherwise` elsewhere."""
        return self.function.emit(self.type, f"select {condition}, {self}, {self.like(otherwise)}")

    def convert(self, instruction: str, result_type: str) -> Value:
        return self.function.emit(result_type, f"{instruction} {self} to {result_type}")

    def call(self, name: str, *others: Operand, flags: str = "") -> Value:
        """Calls a function whose operands and result all have this value's type."""
        operands = [self, *map(self.like, others)]
        types = ", ".join(operand.type for operand in operands)
        self.function.declarations.add(f"declare {self.type} @{name}({types})\n")
        listed = ", ".join(map(str, operands))
        instruction = f"call {flags}".rstrip()
        return self.function.emit(self.type, f"{instruction} {self.type} @{name}({listed})")

    def approximate_reciprocal(self) -> Value:
        """Returns 1 / self by one instruction, which errs by 1 ulp and drops subnormals."""
        return self.function.emit(self.type, f"fdiv afn {self.like(1)}, {self.name}")

    def fenced(self) -> Value:
        """Returns this value. If it is a product, LLVM can no longer fuse it with a sum."""
        return self.function.emit(self.type, fence(self.type, self.name))

    def like(self, other: Operand) -> Value:
        """Returns `other` as a value. A number takes this value's type, int32 or float32."""
        if isinstance(other, Value):
            return other
        if self.type == _INTEGER:
            return Value(self.function, self.type, str(other))
        # LLVM spells a float with the bits of the double that equals it.
        return Value(self.function, self.type, f"0x{struct.pack('>d', to_float32(other)).hex()}")

    def _binary(self, instruction: str, other: Operand) -> Value:
        return self.function.emit(self.type, f"{instruction} {self}, {self.like(other).name}")


Operand = Value | float


def fence(kind: str, register: str) -> str:
    """Returns an empty piece of assembly that gives its operand back, and hides its origin.

    "v" is a vector register on x86 too. LLVM's own `arithmetic.fence` ends the process where all
    lanes have the same value, with "illegal VGPR to SGPR copy".
    """
    return f'call {kind} asm "", "=v,0"({kind} {register}) nounwind readnone willreturn'


def to_float32(number: float) -> float:
    """Returns the nearest number that float32 has."""
    return float(struct.unpack("f", struct.pack("f", number))[0])
