"""Hooks for TVM 0.14 to 0.19, installed when the package is imported."""

import functools
import importlib.util
import warnings
from pathlib import Path

from ..errors import SetupError
from ..tvm_version import tvm_release

_OLDEST_TVM = (0, 14)
# The modules that hook into TVM's compiler.
_COMPILER_PARTS = (
    *("targets", "compilers", "convolutions", "softmax", "matmul", "scatters"),
    *("index_guards", "intrinsics", "codegen"),
)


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
        require_active()
    except SetupError as error:  # `doctor` must still start.
        warnings.warn(str(error), RuntimeWarning, stacklevel=2)


def require_active() -> None:
    """Installs the hooks, the first time.

    Raises:
        SetupError: They could not be installed, so TVM would compile without them.
    """
    if (error := _failure()) is not None:
        raise SetupError(f"tvm-miopen-fix is not active in TVM: {error}") from error


@functools.cache
def _failure() -> Exception | None:
    try:
        _install()
    except Exception as error:  # A broken TVM fails in any way.
        return error
    return None


def _install() -> None:
    import tvm

    if tvm_release() < _OLDEST_TVM:
        raise SetupError(f"it needs TVM 0.14 or later, and this is TVM {tvm.__version__}.")

    from . import runtime, vm_streams

    runtime.install()
    vm_streams.install()
    if tvm._ffi.base._RUNTIME_ONLY:
        return

    for name in _COMPILER_PARTS:
        importlib.import_module(f".{name}", __name__).install()
