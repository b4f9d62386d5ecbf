"""Hooks for TVM 0.14 to 0.19, installed when the package is imported."""

import importlib.util
import warnings
from pathlib import Path

from ..rocm import stand_in


def has_relay_tvm() -> bool:
    """Whether `import tvm` would give a TVM with Relay. This does not import it."""
    try:
        spec = importlib.util.find_spec("tvm")
    except (ImportError, ValueError):
        return False
    folders = spec.submodule_search_locations if spec else None
    return any((Path(folder) / "relay" / "__init__.py").is_file() for folder in folders or ())


def install() -> None:
    """Hooks into a Relay TVM, if there is one. A TVM that does not work is only a warning."""
    if not has_relay_tvm():
        return
    try:
        _install()
    except Exception as error:  # A broken TVM fails in any way, and `doctor` must still start.
        warnings.warn(f"tvm-miopen-fix is not active in TVM: {error}", RuntimeWarning, stacklevel=2)


def _install() -> None:
    import tvm

    from . import runtime

    runtime.install()
    if tvm._ffi.base._RUNTIME_ONLY:
        return

    from . import convolutions, intrinsics, matmul, softmax, targets

    targets.install()
    intrinsics.install()
    convolutions.install()
    softmax.install()
    matmul.install()
    tvm_generator = tvm.get_global_func("target.build.rocm", allow_missing=True)
    if (generate := stand_in.code_generator(tvm_generator)) is not tvm_generator:
        tvm.register_func("target.build.rocm", generate, override=True)
