"""The `tvm.backends` entry point. It runs in every `import tvm`, so it only registers things."""

import ctypes
import functools
import logging
import os
import re
from typing import Any

from ..errors import SetupError
from ..paths import LIBRARY_DIR

_log = logging.getLogger(__name__)
_OLDEST_TVM = (0, 25)
_NEWEST_TVM = (0, 27)


def require_supported_tvm() -> None:
    """The libraries subclass TVM's C++ classes, so under another release they could crash."""
    import tvm

    release = tuple(int(part) for part in re.findall(r"\d+", tvm.__version__)[:2])
    if not _OLDEST_TVM <= release <= _NEWEST_TVM:
        raise SetupError(
            f"The Relax back end of tvm-miopen-fix was built for TVM 0.25 to 0.27, and this is TVM "
            f"{tvm.__version__}. Upgrade tvm-miopen-fix, or `pip install 'tvm-miopen-fix[tvm]'` "
            "to get a TVM that it supports."
        )


@functools.cache
def load() -> None:
    """Registers the operators, a ROCm runtime if TVM has none, and the compiler's hooks."""
    import tvm

    require_supported_tvm()
    _load_library("libtvm_miopen_ffi.so")
    if tvm.get_global_func("device_api.rocm", allow_missing=True) is None:
        _log.info("This TVM has no ROCm runtime, so it gets ours")
        _load_library("libtvm_miopen_rocm.so")
    if not tvm.base._RUNTIME_ONLY:
        from . import codegen

        codegen.install()
        _install_pipeline(tvm.relax.backend.rocm)


def _load_library(name: str) -> None:
    import tvm
    import tvm_ffi

    try:
        ctypes.CDLL(str(LIBRARY_DIR / name), os.RTLD_NOW | os.RTLD_LOCAL)
    except OSError as error:
        raise SetupError(
            f"{name} does not load into TVM {tvm.__version__} with tvm-ffi {tvm_ffi.__version__} "
            f"({error}). Run `pip install --force-reinstall '.[tvm]'` in a clone of tvm-miopen-fix."
        ) from error


def _install_pipeline(rocm_backend: Any) -> None:
    """TVM's ROCm pipeline ignores the target's libs, and has no hook to make it heed them."""
    stock_pipeline = rocm_backend.get_default_pipeline

    @functools.wraps(stock_pipeline)
    def get_default_pipeline(target: Any) -> Any:
        if not {"miopen", "rocblas"} & set(target.attrs.get("libs", ())):
            return stock_pipeline(target)
        from .pipeline import library_pipeline

        return library_pipeline(target)

    rocm_backend.get_default_pipeline = get_default_pipeline
