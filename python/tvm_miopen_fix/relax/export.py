"""Puts a model's weights into its library without the several copies that LLVM would make."""

import ctypes
from pathlib import Path

import numpy as np
import tvm

from ..tvm_compat.types import RuntimeModule

_SYMBOL = "__tvm_ffi__library_bin"


def pack_imports(module: RuntimeModule, _is_system_library: bool, _prefix: str, folder: str) -> str:
    """For `export_library(fpack_imports=...)`. Gives an assembly file that includes the bytes."""
    contents, source = Path(folder, "imports.bin"), Path(folder, "imports.s")
    ctypes.CDLL(None).malloc_trim(0)  # The heap still holds the weights that folding replaced.
    packed = tvm.get_global_func("runtime.ModulePackImportsToTensor")(module)
    np.from_dlpack(packed).tofile(contents)
    quoted = "".join(f"\\{byte:03o}" for byte in bytes(contents))
    lines = [
        '.section .lrodata,"a"',  # Behind all else, so that it may exceed 2 GB on x86-64.
        ".balign 64",
        f".globl {_SYMBOL}",
        f".type {_SYMBOL}, %object",
        f'{_SYMBOL}: .incbin "{quoted}"',
        f".size {_SYMBOL}, . - {_SYMBOL}",
        '.section .note.GNU-stack,"",%progbits',
    ]
    source.write_text("\n".join(lines) + "\n")
    return str(source)
