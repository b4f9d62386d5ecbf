"""A MIOpen back end for Apache TVM that survives export and reload."""

from typing import TYPE_CHECKING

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
    from .serving.session import Session

__version__ = "0.2.0"
__all__ = [
    "Session",
    "SetupError",
    "compile_onnx",
    "configure",
    "load_plans",
    "offload_report",
    "partition_for_miopen",
    "save_plans",
    "stats",
    "target",
    "warm_up",
]


def __getattr__(name: str) -> type["Session"]:
    if name == "Session":  # Every `import tvm` comes past here, and few need what it imports.
        from .serving.session import Session

        return Session
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


share_import_path()
relay.install()
