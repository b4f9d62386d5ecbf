"""Hooks for TVM 0.14 to 0.19, installed when the package is imported."""

import functools
import importlib.util
import warnings

from ..errors import SetupError
from ..tvm_compat.releases import has_relay_tvm, is_runtime_only, require_supported_relay

# The modules that hook into TVM's compiler.
_COMPILER_PARTS = (
    *("targets", "compilers", "convolutions", "softmax", "matmul", "index_ranges"),
    *("index_guards", "positions", "multibox", "arithmetic", "intrinsics", "codegen"),
)


def install() -> None:
    """Hooks into a Relay TVM, if there is one. A TVM that does not work is only a warning."""
    if not has_relay_tvm():
        return
    try:
        require_active()
    except SetupError as error:  # `doctor` must still start.
        warnings.warn(str(error), RuntimeWarning, stacklevel=2)


def require_active() -> None:
    """Installs the hooks, the first time. Raises `SetupError` if TVM would run without them."""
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
    require_supported_relay()

    from . import runtime, vm_streams, waits

    runtime.install()
    vm_streams.install()
    waits.install()
    if is_runtime_only():
        return

    for name in _COMPILER_PARTS:
        importlib.import_module(f".{name}", __name__).install()
