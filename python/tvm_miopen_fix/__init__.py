"""A MIOpen back end for Apache TVM that survives export and reload."""

from .report import offload_report

__all__ = ["offload_report"]
