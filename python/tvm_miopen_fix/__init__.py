"""A MIOpen back end for Apache TVM that survives export and reload."""

from . import former_names, relay
from .compiler import compile_onnx
from .control import configure, load_plans, save_plans, stats, warm_up
from .relax import partition_for_miopen
from .report import offload_report
from .rocm.libraries import share_import_path
from .targets import target

__all__ = [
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

__getattr__ = former_names.submodule

former_names.install()
share_import_path()
relay.install()
