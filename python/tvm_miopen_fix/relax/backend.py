"""The `tvm.backends` entry point. It runs in every `import tvm`, so it only registers things."""

import ctypes
import functools
import logging
import os
import sys
from types import ModuleType

from ..errors import SetupError
from ..support.paths import LIBRARY_DIR
from ..tvm_compat.errors import keep_setup_errors
from ..tvm_compat.releases import (
    is_runtime_only,
    is_supported_relax,
    require_supported_relax,
    tvm_version,
)
from ..tvm_compat.types import Target

_log = logging.getLogger(__name__)


@functools.cache
def load() -> None:
    """Registers the operators, a ROCm runtime if TVM has none, and the compiler's hooks."""
    import tvm

    # TVM turns a failure here into a warning. The pipeline goes in first, to make it an error.
    if rocm_backend := sys.modules.get("tvm.relax.backend.rocm"):
        _install_pipeline(rocm_backend)
    require_supported_relax()
    keep_setup_errors()
    _load_library("libtvm_miopen_ffi.so")
    if tvm.get_global_func("device_api.rocm", allow_missing=True) is None:
        _log.info("This TVM has no ROCm runtime, so it gets ours")
        _load_library("libtvm_miopen_rocm.so")
    if not is_runtime_only():
        from .amdgpu import codegen

        codegen.install()


def _load_library(name: str) -> None:
    import tvm_ffi

    try:
        ctypes.CDLL(str(LIBRARY_DIR / name), os.RTLD_NOW | os.RTLD_LOCAL)
    except OSError as error:
        raise SetupError(
            f"{name} does not load into TVM {tvm_version()} with tvm-ffi {tvm_ffi.__version__} "
            f"({error}). Run `pip install --force-reinstall '.[tvm]'` in a clone of tvm-miopen-fix."
        ) from error


@functools.cache
def _install_pipeline(rocm_backend: ModuleType) -> None:
    """TVM's ROCm pipeline ignores the target's libs, and has no hook to replace it."""
    stock_pipeline = rocm_backend.get_default_pipeline

    @functools.wraps(stock_pipeline)
    def get_default_pipeline(target: Target) -> object:
        if not is_supported_relax() and not {"miopen", "rocblas"} & set(
            target.attrs.get("libs", ())
        ):
            return stock_pipeline(target)
        require_supported_relax()
        try:
            load()
            from .pipeline import library_pipeline

            return library_pipeline(target)
        except (ValueError, AttributeError) as error:  # TVM would hide these and go on without us.
            raise SetupError(
                f"The compiler passes of tvm-miopen-fix do not load: {error!r}. Run `tvm-miopen "
                "doctor`, and reinstall tvm-miopen-fix and TVM if it finds nothing."
            ) from error

    vars(rocm_backend)["get_default_pipeline"] = get_default_pipeline
