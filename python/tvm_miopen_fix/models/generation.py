"""What differs between TVM's two generations, and the choice of the one installed."""

import importlib.util
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import SetupError
from .interface import Array

if TYPE_CHECKING:
    import onnx

INSTALL_TVM = "Run `pip install 'tvm-miopen-fix[tvm]'`, or put your own TVM on PYTHONPATH."
NO_AMDGPU = "This TVM has no LLVM with AMDGPU, so it cannot compile for a real GPU."
INSTALL_AMDGPU = "Build TVM with an LLVM that has it, such as ROCm's or your distribution's."
INSTALL_ONNX = "Run `pip install 'tvm-miopen-fix[onnx]'`."
INSTALL_ONNX_FOR_RELAY = "Run `pip install onnx==1.17.0`."


class Executor(Protocol):
    """A loaded library on one device, here or behind an RPC server."""

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        """Takes the arrays in the manifest's order."""

    def launch(self) -> None:
        """Queues one inference."""

    def time_launches(self, count: int) -> list[float]:
        """The seconds of each of `count` inferences, measured beside the device."""

    def outputs(self) -> list[Array]: ...


class Generation(Protocol):
    NAME: str
    NEEDS_STATIC_SHAPES: bool

    def import_model(self, model: "onnx.ModelProto") -> Any: ...

    def build(self, imported: Any, target: Any) -> Any:
        """Gives something with TVM's `export_library`."""

    def to_device(self, array: Array, device: Any) -> Any: ...

    def to_numpy(self, tensor: Any) -> Array: ...

    def load(self, module: Any, device: Any) -> Executor: ...


def installed_generation() -> Generation:
    try:
        import tvm  # noqa: F401
    except Exception as error:
        raise SetupError(f"Cannot import TVM ({error}). {INSTALL_TVM}") from error
    # A Relay TVM has `relax` too.
    if importlib.util.find_spec("tvm.relay"):
        from . import with_relay

        return with_relay
    from . import with_relax

    return with_relax


def generates_amdgpu_code() -> bool:
    import tvm

    list_targets = tvm.get_global_func("target.llvm_get_targets", allow_missing=True)
    if list_targets is None:  # No LLVM, or a TVM from before this function.
        return tvm.get_global_func("target.build.rocm", allow_missing=True) is not None
    return any(str(name).startswith("amdg") for name in list_targets())


def require_onnx() -> None:
    if importlib.util.find_spec("onnx") is None:
        raise SetupError(f"Reading ONNX models needs the onnx package. {INSTALL_ONNX}")


@contextmanager
def explaining_tvm_errors(what_failed: str) -> Iterator[None]:
    """TVM raises errors of any type, with a page of C++ frames in the message."""
    try:
        yield
    except (SetupError, OSError):
        raise
    except Exception as error:
        raise SetupError(f"{what_failed}: {summarise(error)}") from error


def summarise(error: BaseException) -> str:
    frame = re.compile(r"\s*(Traceback |Stack trace|\d+: |at \S+:\d+|File \".*\", line |\[bt\])")
    lines = [line.strip() for line in str(error).splitlines() if not frame.match(line)]
    return "\n".join(filter(None, lines))[-2000:] or type(error).__name__
