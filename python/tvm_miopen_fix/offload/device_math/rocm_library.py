"""Calls ROCm's device library of mathematical functions, and keeps LLVM from spoiling them.

The library carries extra precision in pairs of floats, which needs each product to be rounded where
it is written. TVM lets LLVM fuse products with sums everywhere, which puts `atanh` 1,500 ulp off.
A fence after each product prevents that.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from ...tvm_compat.llvm_ir import disassembled
from .ir_builder import Value, fence

# Every function of the library starts with this.
PREFIX = "__ocml_"

_SUFFIXES = {"float": "f32", "double": "f64"}
_PRODUCT = re.compile(r"^  %([\w.]+) = (fmul (float|double|<2 x float>|<2 x double>) .*)$", re.M)


def call(name: str, operands: Sequence[Value]) -> Value:
    """Calls one of the library's functions, whose operands may be products too."""
    first, *others = (operand.fenced() for operand in operands)
    return first.call(f"{PREFIX}{name}_{_SUFFIXES[first.type]}", *others)


def write_fenced(bitcode: Path, folder: Path) -> str:
    """Writes the library with its fences into `folder`, and returns the file's name."""
    file = folder / "ocml.ll"
    file.write_text(_fenced(bitcode))
    return str(file)


@functools.cache
def _fenced(bitcode: Path) -> str:
    def with_fence(product: re.Match[str]) -> str:
        name, instruction, kind = product.groups()
        return f"  %product.{name} = {instruction}\n  %{name} = {fence(kind, f'%product.{name}')}"

    return _PRODUCT.sub(with_fence, disassembled(bitcode))
