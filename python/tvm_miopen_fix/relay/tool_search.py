"""Gives TVM the compile tools of this package's search where its own finds none that will do.

TVM's own comes first, since users steer and replace it. It knows only AMD's usual folders.
"""

import logging
from collections.abc import Callable, Iterable

from tvm.contrib import rocm

from ..errors import SetupError
from ..tvm_compat import llvm
from ..tvm_compat.errors import summarise

_log = logging.getLogger(__name__)


def install() -> None:
    stock_find = rocm.find_lld

    def find_lld(required: bool = True) -> list[str]:
        from ..rocm import compile_tools

        found: list[str] = stock_find(required=False)
        return found if found or not required else [str(compile_tools.require_linker())]

    rocm.find_lld = find_lld


def bitcode_files(stock_files: Callable[[], Iterable[object]]) -> list[str]:
    """The device library's files, which TVM's LLVM can read."""
    from ..rocm import compile_tools

    try:
        chosen = [str(file) for file in stock_files()]
        llvm.require_readable(chosen)
    except (RuntimeError, SetupError) as error:
        _log.info("Passing over TVM's choice of device bitcode: %s", summarise(error))
        folder = compile_tools.require_bitcode(llvm.major_version()).parent
        return [str(file) for file in rocm.callback_rocm_bitcode_path(str(folder))]
    return chosen
