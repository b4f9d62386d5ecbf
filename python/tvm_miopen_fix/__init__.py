"""A MIOpen back end for Apache TVM that survives export and reload."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .support import early_interrupts  # noqa: F401 - acts as it is imported

# isort: split

from . import relay
from .compiler.building import compile_onnx
from .compiler.targets import target
from .control import configure, load_plans, save_plans, stats, warm_up
from .errors import SetupError
from .offload.report import offload_report
from .relax import partition_for_miopen
from .rocm.libraries import share_import_path

if TYPE_CHECKING:
    from .interop.inference_session import InferenceSession
    from .interop.pytorch.library import compile_torch
    from .serving.session import Session

__version__ = "0.2.0"
__all__ = [
    "InferenceSession",
    "Session",
    "SetupError",
    "compile_onnx",
    "compile_torch",
    "configure",
    "load_plans",
    "offload_report",
    "partition_for_miopen",
    "save_plans",
    "stats",
    "target",
    "warm_up",
]

# Every `import tvm` comes past here, and few need what these modules import.
_LOADED_LATE = {
    "InferenceSession": ".interop.inference_session",
    "Session": ".serving.session",
    "compile_torch": ".interop.pytorch.library",
}


def __getattr__(name: str) -> Any:
    if name in _LOADED_LATE:
        return getattr(import_module(_LOADED_LATE[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


share_import_path()
relay.install()
