"""Turns our functions into named passes, which TVM's pass instruments and the log can see."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import tvm

from . import ir

_log = logging.getLogger(__name__)


def named(name: str, transform: Callable[[Any], Any]) -> Any:
    """A pass from a function of a module."""
    return tvm.transform.module_pass(lambda mod, _context: transform(mod), opt_level=0, name=name)


def rewriting(name: str, rule: Callable[[Any, ir.Rewriter], Any]) -> Any:
    """A pass from a rule for single calls."""
    return named(name, lambda mod: ir.rewrite(mod, rule))


def run_passes(mod: Any, passes: Sequence[Any]) -> Any:
    for step in passes:
        start = time.perf_counter()
        mod = tvm.transform.Sequential([step])(mod)  # Sequential heeds the pass context.
        _log.debug("%s took %.3f s", step.info.name, time.perf_counter() - start)
    return mod
