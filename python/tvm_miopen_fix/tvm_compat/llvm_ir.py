"""Reads and compiles LLVM IR with TVM's own LLVM, whose functions were renamed after Relay."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .releases import has_relay_tvm
from .types import TvmObject


def disassembled(bitcode: Path) -> str:
    """Returns the LLVM IR of a file as text."""
    import tvm

    if has_relay_tvm():
        load = tvm.get_global_func("runtime.module.loadfile_ll")
        return str(load(str(bitcode), "ll").get_source("ll"))
    return str(_loaded(bitcode).inspect_source("ll"))


def compiled(ir: str) -> bytes:
    """Returns the object file of some IR, which is not optimised first. It needs Relax."""
    with _in_file(ir) as source:
        result = source.with_suffix(".o")
        _loaded(source).write_to_file(str(result), "o")
        return result.read_bytes()


def listing(ir: str) -> str:
    """Like `compiled`, but returns assembly."""
    with _in_file(ir) as source:
        return str(_loaded(source).inspect_source("asm"))


def _loaded(file: Path) -> TvmObject:
    import tvm

    module: TvmObject = tvm.get_global_func("ffi.Module.load_from_file.ll")(str(file), "ll")
    return module


@contextmanager
def _in_file(ir: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "module.ll")
        source.write_text(ir)
        yield source
