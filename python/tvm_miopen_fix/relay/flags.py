"""Gives each check in a kernel of Relay its flag."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tvm
from tvm import tir

from ..offload import checks
from ..tvm_compat.types import Buffer, PrimFunc

_LOWER_PASSES = "tir.add_lower_pass"
_BEFORE_VECTORIZING = 1  # One of the phases of TVM's lowering.

_is_lowering = ContextVar("is_lowering", default=False)


@contextmanager
def lowering_checks() -> Iterator[None]:
    """Adds our pass to the current pass context, which is Relay's only hook into its lowering."""
    if _is_lowering.get():
        yield
        return
    outer = tvm.transform.PassContext.current()
    lower = tir.transform.prim_func_pass(_with_flags, opt_level=0, name="LowerChecks")
    config = dict(outer.config)
    config[_LOWER_PASSES] = [*config.get(_LOWER_PASSES, ()), (_BEFORE_VECTORIZING, lower)]
    passes = (list(outer.required_pass), list(outer.disabled_pass))
    token = _is_lowering.set(True)
    try:
        with tvm.transform.PassContext(outer.opt_level, *passes, list(outer.instruments), config):
            yield
    finally:
        _is_lowering.reset(token)


def is_lowering_checks() -> bool:
    return _is_lowering.get()


def _with_flags(function: PrimFunc, *_: object) -> PrimFunc:
    """The function asks for its flags on the host, before it launches its kernels."""
    found = ((checks.kind_of(c), checks.flag_of(c)) for c in checks.checks_in(function.body))
    kinds = {text: kind for kind, text in found if kind}
    if not kinds:
        return function

    @functools.cache
    def flag(text: str) -> Buffer:
        return tir.decl_buffer([checks.FLAG_WORDS], "int64", "flag", scope="global")

    body = checks.lower_checks(function.body, lambda check: flag(checks.flag_of(check)))
    for text, kind in reversed(kinds.items()):
        address = tir.call_intrin("handle", "tir.tvm_call_packed", kind.flag_function, text)
        body = tir.LetStmt(flag(text).data, address, body)
    return function.with_body(body)
