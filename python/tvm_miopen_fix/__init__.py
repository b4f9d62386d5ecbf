"""A MIOpen back end for Apache TVM that survives export and reload."""

from typing import TYPE_CHECKING, Any

from . import early_interrupts, former_names, relay  # noqa: F401 - acts as it is imported
from .compiler import compile_onnx
from .control import configure, load_plans, save_plans, stats, warm_up
from .relax import partition_for_miopen
from .report import offload_report
from .rocm.libraries import share_import_path
from .targets import target

if TYPE_CHECKING:
    from .deploy.session import Session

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
        from .deploy.session import Session

        return Session
    return former_names.submodule(name)


former_names.install()
share_import_path()
relay.install()
