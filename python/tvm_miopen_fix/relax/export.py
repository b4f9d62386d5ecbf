"""Writes a built model as a library. That needs a linker, but no compiler."""

import ctypes
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tvm

from ..library.data_objects import data_object
from ..rocm.linking import link_library
from ..support.files import temporary_folder
from ..support.threads import ThreadPool
from ..tvm_compat.llvm_ir import compiled
from ..tvm_compat.types import RuntimeModule, TvmObject


def export_library(built: TvmObject, library: Path, extra: Sequence[Path] = ()) -> None:
    """Links the result of `tvm.compile` with the `extra` object files."""
    host_code = built.mod._collect_dso_modules()
    with temporary_folder() as folder, ThreadPool() as pool:
        # TVM gives a model that has no kernel an empty module of C.
        modules = {folder / f"{k}.o": m for k, m in enumerate(host_code) if m.kind != "c"}
        written = pool.map(lambda path: path.write_bytes(_object_of(modules[path])), modules)
        _pack_imports(built.mod, weights := folder / "imports.o")
        list(written)
        # As the first section, the weights may exceed the 2 GB that code can reach across.
        link_library(library, [weights, *modules, *extra])


def modules_object(path: Path) -> AbstractContextManager[BinaryIO]:
    """Returns the `data_object` from which TVM loads a library's serialised modules."""
    return data_object(path, ".lrodata", "__tvm_ffi__library_bin")


def _object_of(host_code: RuntimeModule) -> bytes:
    """Leaves out where a debugger finds each variable, which LLVM is slow to work out."""
    return compiled(re.sub(r"\n +#dbg_.*", "", str(host_code.inspect_source("ll"))))


def _pack_imports(module: RuntimeModule, path: Path) -> None:
    """Writes the kernels and the weights without the several copies that LLVM would make."""
    ctypes.CDLL(None).malloc_trim(0)  # The heap still holds the weights that folding replaced.
    packed = tvm.get_global_func("runtime.ModulePackImportsToTensor")(module)
    with modules_object(path) as file:
        file.write(np.from_dlpack(packed).data)
