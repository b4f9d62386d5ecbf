"""The releases of TVM that we support, and which one is installed. A new release starts here."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError

INSTALL_TVM = "Run `pip install 'tvm-miopen-fix[tvm]'`, or put your own TVM on PYTHONPATH."
INSTALL_ONNX = "Run `pip install 'tvm-miopen-fix[onnx]'`."
INSTALL_ONNX_FOR_RELAY = "Run `pip install onnx==1.17.0`."


@dataclass(frozen=True)
class Generation:
    """The releases of TVM that share a graph language."""

    name: str  # As the manifest has it.
    oldest: tuple[int, int]
    newest: tuple[int, int]
    needs_static_shapes: bool

    @property
    def releases(self) -> str:
        """The range for messages, such as "0.25 to 0.27"."""
        return " to ".join(f"{major}.{minor}" for major, minor in (self.oldest, self.newest))


RELAX = Generation("relax", (0, 25), (0, 27), needs_static_shapes=False)
# The graph executor plans its memory when it is compiled.
RELAY = Generation("relay", (0, 14), (0, 19), needs_static_shapes=True)


def has_relay_tvm() -> bool:
    """Tells whether `import tvm` would give a TVM with Relay. This does not import it."""
    try:
        spec = importlib.util.find_spec("tvm")
    except (ImportError, ValueError):
        return False
    folders = spec.submodule_search_locations if spec else None
    return any((Path(folder) / "relay" / "__init__.py").is_file() for folder in folders or ())


def installed_generation() -> Generation:
    """Imports TVM, and raises SetupError if that fails."""
    try:
        import tvm  # noqa: F401
    except Exception as error:
        raise SetupError(f"Cannot import TVM ({error}). {INSTALL_TVM}") from error
    return RELAY if has_relay_tvm() else RELAX  # A Relay TVM has `relax` too.


def tvm_version() -> str:
    """Returns the installed version in full, for messages and the manifest."""
    import tvm

    return str(tvm.__version__)


def _release() -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", tvm_version())[:2])


def is_supported_relax() -> bool:
    return RELAX.oldest <= _release() <= RELAX.newest


def require_supported_relax() -> None:
    """Refuses another release, in which our subclasses of TVM's C++ classes could crash."""
    if not is_supported_relax():
        raise SetupError(
            f"The Relax back end of tvm-miopen-fix was built for TVM {RELAX.releases}, and this is "
            f"TVM {tvm_version()}. Upgrade tvm-miopen-fix, or `pip install 'tvm-miopen-fix[tvm]'` "
            "to get a TVM that it supports."
        )


def require_supported_relay() -> None:
    """Refuses an older release. The later ones that still have Relay are development versions."""
    if _release() < RELAY.oldest:
        oldest = ".".join(map(str, RELAY.oldest))
        raise SetupError(f"it needs TVM {oldest} or later, and this is TVM {tvm_version()}.")


def is_runtime_only() -> bool:
    """Tells whether the installed TVM was built without its compiler."""
    import tvm

    return bool((tvm._ffi.base if has_relay_tvm() else tvm.base)._RUNTIME_ONLY)


def fusion_may_lose_shapes() -> bool:
    """Tells whether fusing can leave a kernel's result without a shape, and raise no error."""
    return _release() == (0, 26)


def require_onnx() -> None:
    if importlib.util.find_spec("onnx") is None:
        raise SetupError(f"Reading ONNX models needs the onnx package. {INSTALL_ONNX}")
