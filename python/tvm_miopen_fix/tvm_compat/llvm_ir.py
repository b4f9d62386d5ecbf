"""Reads LLVM bitcode with TVM's own LLVM, whose functions for this were renamed after Relay."""

from pathlib import Path

from .releases import has_relay_tvm


def disassembled(bitcode: Path) -> str:
    """Returns the LLVM IR of a file as text."""
    import tvm

    if has_relay_tvm():
        load = tvm.get_global_func("runtime.module.loadfile_ll")
        return str(load(str(bitcode), "ll").get_source("ll"))
    load = tvm.get_global_func("ffi.Module.load_from_file.ll")
    return str(load(str(bitcode), "ll").inspect_source("ll"))
