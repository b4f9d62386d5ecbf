"""The `tvm.backends` entry point. It runs in every `import tvm`, so it only registers things."""

import ctypes
import functools
import logging
import os
import sys
from typing import Any

from ..errors import SetupError
from ..paths import LIBRARY_DIR
from ..tvm_version import tvm_release

_log = logging.getLogger(__name__)
_OLDEST_TVM = (0, 25)
_NEWEST_TVM = (0, 27)


def require_supported_tvm() -> None:
    """The libraries subclass TVM's C++ classes, so under another release they could crash."""
    import tvm

    if not _is_supported():
        raise SetupError(
            f"The Relax back end of tvm-miopen-fix was built for TVM 0.25 to 0.27, and this is TVM "
            f"{tvm.__version__}. Upgrade tvm-miopen-fix, or `pip install 'tvm-miopen-fix[tvm]'` "
            "to get a TVM that it supports."
        )


def _is_supported() -> bool:
    return _OLDEST_TVM <= tvm_release() <= _NEWEST_TVM


@functools.cache
def load() -> None:
    """Registers the operators, a ROCm runtime if TVM has none, and the compiler's hooks."""
    import tvm

    # TVM turns a failure here into a warning. The pipeline goes in first, to make it an error.
    if rocm_backend := sys.modules.get("tvm.relax.backend.rocm"):
        _install_pipeline(rocm_backend)
    require_supported_tvm()
    _load_library("libtvm_miopen_ffi.so")
    if tvm.get_global_func("device_api.rocm", allow_missing=True) is None:
        _log.info("This TVM has no ROCm runtime, so it gets ours")
        _load_library("libtvm_miopen_rocm.so")
    tvm.register_global_func("tvm_miopen_fix.profile", _profile, override=True)
    if not tvm.base._RUNTIME_ONLY:
        from . import codegen

        codegen.install()


def _profile(*arguments: Any) -> str:
    """For `bench --profile`. Every RPC server has it, and imports it only when it is called."""
    from ..deploy.profiling.on_relax import profile

    return profile(*arguments)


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


@functools.cache
def _install_pipeline(rocm_backend: Any) -> None:
    """TVM's ROCm pipeline ignores the target's libs, and has no hook to replace it."""
    stock_pipeline = rocm_backend.get_default_pipeline

    @functools.wraps(stock_pipeline)
    def get_default_pipeline(target: Any) -> Any:
        if not _is_supported() and not {"miopen", "rocblas"} & set(target.attrs.get("libs", ())):
            return stock_pipeline(target)
        require_supported_tvm()
        try:
            load()
            from .pipeline import library_pipeline

            return library_pipeline(target)
        except (ValueError, AttributeError) as error:  # TVM would hide these and go on without us.
            raise SetupError(
                f"The compiler passes of tvm-miopen-fix do not load: {error!r}. Run `tvm-miopen "
                "doctor`, and reinstall tvm-miopen-fix and TVM if it finds nothing."
            ) from error

    rocm_backend.get_default_pipeline = get_default_pipeline
