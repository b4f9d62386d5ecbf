"""Converts If, and unrolls Loop and Scan."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tvm import relax, tirx

from ...errors import ModelError
from ..node import Node
from ..registry import converter
from ..relax.program import Body
from ..relax.sizes.expressions import either, fingerprint, is_symbol, parts_of, select
from ..relax.tensors import Expr, Known, Number, Value, dtype_of, is_number, shape_of
from .sequences import stack

_log = logging.getLogger(__name__)

_BRANCHES = ("then_branch", "else_branch")
_MOST_ITERATIONS = 1024


@dataclass(frozen=True)
class _Branch:
    body: Body
    values: list[Value]
    tensors: list[Expr]  # The same, without their shapes, which may have symbols of the branch.


@converter("If")
def choose(node: Node) -> list[Value]:
    (condition,) = node.numbers(0) or [None]
    if is_number(condition):
        return _inline(node, bool(condition))
    try:
        yes = _branch(node, True, condition)
    except ModelError as error:
        return _only_branch(node, False, condition, error)
    try:
        no = _branch(node, False, condition)
    except ModelError as error:
        return _only_branch(node, True, condition, error)
    ranks = [[len(shape_of(value)) for value in branch.values] for branch in (yes, no)]
    if ranks[0] != ranks[1]:
        # PyTorch writes `squeeze(axis)` so, and whoever calls that expects the axis to go.
        ranks_differ = ModelError(
            f"{node.label} has branches that differ in rank. Export it with one."
        )
        return _only_branch(node, ranks[0] < ranks[1], condition, ranks_differ)

    def is_outer(number: Number) -> bool:
        return all(fingerprint(p) in node.algebra.symbols for p in parts_of(number) if is_symbol(p))

    def merged(left: Number, right: Number) -> Number | None:
        if not (is_outer(left) and is_outer(right)):
            return None
        if fingerprint(left) == fingerprint(right):
            return left
        return None if condition is None else select(condition, left, right)

    results: list[Value] = [
        _known_result(merged, *pair) for pair in zip(yes.values, no.values, strict=True)
    ]
    if all(results) and _check_outside(node, condition, (yes, no), is_outer):
        return results
    test = node.emit(relax.op.reshape(node.input(0), relax.ShapeExpr([])))
    bodies = [node.program.as_call(branch.body, branch.tensors) for branch in (yes, no)]
    chosen = node.emit(relax.If(test, *bodies))
    for index, (left, right) in enumerate(zip(yes.values, no.values, strict=True)):
        if results[index] is None:
            shape = [
                a if is_outer(a) and node.algebra.same(a, b) else node.algebra.symbol()
                for a, b in zip(shape_of(left), shape_of(right), strict=True)
            ]
            part = node.emit(relax.TupleGetItem(chosen, index))
            results[index] = node.program.give_shape(part, shape, dtype_of(left))
    return results


def _check_outside(
    node: Node,
    condition: Number | None,
    branches: tuple[_Branch, _Branch],
    is_outer: Callable[[Number], bool],
) -> bool:
    """Keeps the checks that the results rest on, if that is possible without the branches."""
    required = [pair for branch in branches for pair in branch.body.required]
    if condition is None or not all(is_outer(check) for check, _ in required):
        return not required
    for branch, is_skipped in zip(branches, (tirx.Not(condition), condition), strict=True):
        for check, need in branch.body.required:
            node.require(either(is_skipped, check), need)
    return True


def _inline(node: Node, outcome: bool) -> list[Value]:
    return node.convert_graph(node.attribute(_BRANCHES[not outcome]), [])


def _branch(node: Node, outcome: bool, condition: Number | None) -> _Branch:
    with node.program.body() as body:
        if condition is not None:
            node.algebra.samples.assume(condition if outcome else tirx.Not(condition))
        values = _inline(node, outcome)
        tensors = [node.program.forget_shape(node.emit(value)) for value in values]
    return _Branch(body, values, tensors)


def _only_branch(
    node: Node, outcome: bool, condition: Number | None, error: ModelError
) -> list[Value]:
    """Where the sizes choose the branch, those that choose the other are refused at run time."""
    if condition is None:
        raise error
    _log.debug("%s keeps only its %s: %s", node.label, _BRANCHES[not outcome], error)
    node.program.node_label = node.label
    need = f"could be compiled only for its {_BRANCHES[not outcome]} (fix other sizes with --shape)"
    node.require(condition if outcome else tirx.Not(condition), need)
    return _inline(node, outcome)


def _known_result(
    merged: Callable[[Number, Number], Number], left: Value, right: Value
) -> Known | None:
    """Sizes stay expressions when they pass through a branch."""
    if not (isinstance(left, Known) and isinstance(right, Known)) or left.shape != right.shape:
        return None
    if left.dtype not in ("bool", "int32", "int64") or len(left.shape) > 1 or left.count > 64:
        return None
    numbers = list(map(merged, left.numbers(), right.numbers()))
    is_known = all(number is not None for number in numbers)
    return Known.of_numbers(numbers, left.shape, left.dtype) if is_known else None


@converter("Loop")
def loop(node: Node) -> list[Value]:
    limit = _fixed(node, node.values[0]) if node.has(0) else None
    going = node.values[1] if node.has(1) else Known.of(np.array(True))
    state: list[Value] = list(node.values[2:])
    rows: list[list[Value]] = []
    while (limit is None or len(rows) < limit) and (not node.has(1) or _fixed(node, going)):
        _require_few(node, len(rows) + 1 if limit is None or node.has(1) else limit)
        counter = Known.of(np.array(len(rows), np.int64))
        going, *results = node.convert_graph(node.attribute("body"), [counter, going, *state])
        state, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return [*state, *(stack(node, list(column), 0) for column in zip(*rows, strict=True))]


@converter("Scan")
def scan(node: Node) -> list[Value]:
    carried = node.input_count - node.attribute("num_scan_inputs")
    state, scanned, rows = list(node.values[:carried]), node.values[carried:], []
    axes = node.attribute("scan_input_axes", [0] * len(scanned))
    backwards = node.attribute("scan_input_directions", [0] * len(scanned))
    length = _fixed(node, Known.of_numbers([shape_of(scanned[0])[axes[0]]], [], "int64"))
    _require_few(node, length)
    for step in range(length):
        items = [
            node.call("Gather", [tensor, np.int64(length - 1 - step if back else step)], axis=axis)
            for tensor, axis, back in zip(scanned, axes, backwards, strict=True)
        ]
        results = node.convert_graph(node.attribute("body"), [*state, *(i[0] for i in items)])
        state = results[:carried]
        rows.append(results[carried:])
    count = node.output_count - carried
    axes = node.attribute("scan_output_axes", [0] * count)
    backwards = node.attribute("scan_output_directions", [0] * count)
    columns = zip(zip(*rows, strict=True), axes, backwards, strict=False)
    return [*state, *(stack(node, list(c[:: -1 if back else 1]), a) for c, a, back in columns)]


def _fixed(node: Node, value: Value) -> int:
    if not isinstance(value, Known):
        node.refuse(
            "runs a number of times that depends on data. Export the body alone and loop in "
            "your program, or export the model with a fixed number of steps."
        )
    if value.is_symbolic:
        node.refuse("runs a number of times that depends on a size. Fix the sizes with --shape.")
    return int(value.numbers()[0])


def _require_few(node: Node, iterations: int) -> None:
    if iterations > _MOST_ITERATIONS:
        node.refuse(
            f"runs more than {_MOST_ITERATIONS} times, which is too many to unroll. Export the "
            "body alone and loop in your program."
        )
