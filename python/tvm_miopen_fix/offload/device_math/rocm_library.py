"""Calls ROCm's device library of mathematical functions, and keeps LLVM from spoiling them.

The library carries extra precision in pairs of floats, which needs each product to be rounded where
it is written. TVM lets LLVM fuse products with sums everywhere, which puts `atanh` 1,500 ulp off.
A fence after each product prevents that, and is no instruction.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from ...tvm_compat.llvm_ir import disassembled
from .ir_builder import Value

# Every function of the library starts with this.
PREFIX = "__ocml_"

_FENCE = "llvm.arithmetic.fence"
_SUFFIXES = {"float": "f32", "double": "f64", "<2 x float>": "v2f32", "<2 x double>": "v2f64"}
_PRODUCT = re.compile(rf"^  %([\w.]+) = (fmul ({'|'.join(_SUFFIXES)}) .*)$", re.M)


def call(name: str, operands: Sequence[Value]) -> Value:
    """Calls one of the library's functions, whose operands may be products too."""
    suffix = _SUFFIXES[operands[0].type]
    first, *others = (operand.call(f"{_FENCE}.{suffix}") for operand in operands)
    return first.call(f"{PREFIX}{name}_{suffix}", *others)


def write_fenced(bitcode: Path, folder: Path) -> str:
    """Writes the library with its fences into `folder`, and returns the file's name."""
    file = folder / "ocml.ll"
    file.write_text(_fenced(bitcode))
    return str(file)


@functools.cache
def _fenced(bitcode: Path) -> str:
    def fence(product: re.Match[str]) -> str:
        name, instruction, kind = product.groups()
        return (
            f"  %product.{name} = {instruction}\n"
            f"  %{name} = call {kind} @{_FENCE}.{_SUFFIXES[kind]}({kind} %product.{name})"
        )

    library = disassembled(bitcode)
    declarations = [
        f"declare {kind} @{_FENCE}.{suffix}({kind})\n"
        for kind, suffix in _SUFFIXES.items()
        if f"@{_FENCE}.{suffix}(" not in library
    ]
    return _PRODUCT.sub(fence, library) + "".join(declarations)
