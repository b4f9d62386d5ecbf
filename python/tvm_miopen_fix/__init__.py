"""A MIOpen back end for Apache TVM that survives export and reload."""

from .report import offload_report
from .targets import target

__all__ = ["offload_report", "target"]
