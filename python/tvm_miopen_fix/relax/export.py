"""Writes a built model as a library. That needs a linker, but no compiler."""

import ctypes
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tvm

from ..library.data_objects import data_object
from ..rocm.linking import link_library
from ..support.files import temporary_folder
from ..tvm_compat.types import RuntimeModule, TvmObject


def export_library(built: TvmObject, library: Path, extra: Sequence[Path] = ()) -> None:
    """Links the result of `tvm.compile` with the `extra` object files."""

    def link(_name: str, files: list[str], **_options: object) -> None:
        # The weights come last in TVM's list. As the first section, they may exceed the 2 GB
        # that code can reach across.
        objects = [file for file in map(Path, reversed(files)) if not _is_empty_source(file)]
        link_library(library, [*objects, *extra])

    with temporary_folder() as folder:
        built.export_library(
            str(library), fcompile=link, fpack_imports=_pack_imports, workspace_dir=str(folder)
        )


def modules_object(path: Path) -> AbstractContextManager[BinaryIO]:
    """Returns the `data_object` from which TVM loads a library's serialised modules."""
    return data_object(path, ".lrodata", "__tvm_ffi__library_bin")


def _pack_imports(module: RuntimeModule, _is_system: bool, _prefix: str, folder: str) -> str:
    """Writes the kernels and the weights without the several copies that LLVM would make."""
    ctypes.CDLL(None).malloc_trim(0)  # The heap still holds the weights that folding replaced.
    packed = tvm.get_global_func("runtime.ModulePackImportsToTensor")(module)
    with modules_object(path := Path(folder, "imports.o")) as file:
        file.write(np.from_dlpack(packed).data)
    return str(path)


def _is_empty_source(file: Path) -> bool:
    """TVM gives a model that has no kernel a C file with nothing in it."""
    return file.suffix != ".o" and not file.read_text().strip("; \n")
