"""A MIOpen back end for Apache TVM that survives export and reload."""

from typing import TYPE_CHECKING, Any

from .support import early_interrupts  # noqa: F401 - acts as it is imported

# isort: split

from . import relay
from .compiler.building import compile_onnx
from .compiler.targets import target
from .control import configure, load_plans, save_plans, stats, warm_up
from .offload.report import offload_report
from .relax import partition_for_miopen
from .rocm.libraries import share_import_path

if TYPE_CHECKING:
    from .serving.session import Session

__all__ = [
    "Session",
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


def __getattr__(name: str) -> Any:
    if name == "Session":  # Every `import tvm` comes past here, and few need what it imports.
        from .serving.session import Session

        return Session
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


share_import_path()
relay.install()
