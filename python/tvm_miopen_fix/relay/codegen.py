"""Adds to TVM's AMDGPU generator what its kernels need to be right."""

import functools
import tempfile
from pathlib import Path

import tvm

from ..offload import barriers
from ..offload.device_math import lowering, rocm_library
from ..offload.target_queries import require_sound_shuffles
from ..rocm import stand_in
from ..tvm_compat import llvm
from ..tvm_compat.types import IRModule, Target
from . import tool_search

_BITCODE_FILES = "tvm_callback_rocm_bitcode_path"
# TVM lists both settings of each of the library's switches. These two drop subnormal numbers.
_INACCURATE = ("oclc_correctly_rounded_sqrt_off.bc", "oclc_daz_opt_on.bc")


def install() -> None:
    generate = stand_in.code_generator(tvm.get_global_func("target.build.rocm", allow_missing=True))
    barriers.install(tvm.ir.Op.get("tir.tvm_storage_sync"))
    tool_search.install()
    if generate is not None:
        hook = functools.partial(_generate, generate)
        tvm.register_func("target.build.rocm", hook, override=True)


def _generate(stock_generate: stand_in.Generator, mod: IRModule, target: Target) -> object:
    llvm.require_architecture(target.mcpu, allow_generic=False)
    require_sound_shuffles(mod, target)
    # This is looked up for each build, since users replace it to name their own ROCm.
    stock_files = tvm.get_global_func(_BITCODE_FILES)

    def files() -> object:
        found = tool_search.bitcode_files(stock_files)
        chosen = [file for file in found if Path(file).name not in _INACCURATE]
        functions = lowering.CalledFunctions(mod)
        if functions.need_library:
            chosen = [_fenced_if_library(Path(file), Path(scratch)) for file in chosen]
        mathematics = functions.write(Path(scratch))
        return tvm.runtime.convert([*mathematics, *chosen, str(barriers.DEFINITIONS)])

    tvm.register_func(_BITCODE_FILES, files, override=True)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return stock_generate(mod, target)
    finally:
        tvm.register_func(_BITCODE_FILES, stock_files, override=True)


def _fenced_if_library(file: Path, folder: Path) -> str:
    return rocm_library.write_fenced(file, folder) if file.name == "ocml.bc" else str(file)
