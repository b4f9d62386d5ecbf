"""Finds the node of an imported model that TVM cannot compile."""

import bisect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tvm
from tvm import relay

from ..errors import ModelError, SetupError
from ..tvm_compat.types import Expr, IRModule

_log = logging.getLogger(__name__)


def labelled(result: Expr, label: str) -> Expr:
    """Returns a node's result with the node's name on it, unless it is an earlier node's."""
    if result.span is not None:
        return result
    span = tvm.ir.Span(tvm.ir.SourceName(label), 0, 0, 0, 0)
    if isinstance(result, relay.TupleGetItem):
        return relay.TupleGetItem(result.tuple_value, result.index, span)
    if isinstance(result, relay.Call):
        return relay.Call(result.op, result.args, result.attrs, span=span)
    return result


@contextmanager
def logging_diagnostics() -> Iterator[None]:
    """Sends to the log what Relay's type checker would print."""

    def render(context: tvm.ir.diagnostics.DiagnosticContext) -> None:
        for diagnostic in context.diagnostics:
            _log.debug("%s", diagnostic.message)

    tvm.ir.diagnostics.override_renderer(render)
    try:
        yield
    finally:
        tvm.ir.diagnostics.override_renderer(None)


@contextmanager
def blaming_a_node(module: IRModule, build: Callable[[IRModule], object]) -> Iterator[None]:
    """If the block fails to build `module`, names the first node that `build` fails with."""
    with logging_diagnostics():
        try:
            yield
        except (SetupError, MemoryError, OSError):
            raise
        except Exception as error:
            _log.debug("Compiling failed", exc_info=True)
            if (result := _first_failing(module, build)) is None:
                raise
            raise ModelError(
                f"{result.span.source_name.name} has types, sizes or neighbours that this version "
                "of TVM has no kernel for. Use TVM 0.25 or later. --verbose shows TVM's own error."
            ) from error


def _first_failing(module: IRModule, build: Callable[[IRModule], object]) -> Expr | None:
    """Bisects the nodes. The answer is None if even a trivial model fails."""

    def fails(outputs: list[Expr]) -> bool:
        try:
            build(tvm.IRModule.from_expr(relay.Tuple(outputs)))
        except Exception:  # TVM's errors have no common type.
            return True
        return False

    if fails([relay.negative(relay.var("x", shape=[2]))]):
        return None
    results = [expr for expr in _post_order(module["main"].body) if _is_labelled(expr)]
    index = bisect.bisect(range(len(results)), False, key=lambda k: fails(_ends(results[: k + 1])))
    return results[index] if index < len(results) else None


def _ends(results: list[Expr]) -> list[Expr]:
    """Returns the results that none of the others is computed from, so that all else can fuse."""
    ends: list[Expr] = []
    reached: set[Expr] = set()
    for result in reversed(results):
        if result not in reached:
            ends.append(result)
            reached.update(_post_order(result))
    return ends


def _post_order(root: Expr) -> list[Expr]:
    found: list[Expr] = []
    relay.analysis.post_order_visit(root, found.append)
    return found


def _is_labelled(expr: Expr) -> bool:
    return isinstance(expr, relay.Call | relay.TupleGetItem) and expr.span is not None
