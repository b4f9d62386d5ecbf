"""Converts If, and unrolls Loop and Scan."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from tvm import relax, tirx

from ....errors import ModelError
from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import Expr
from ...onnx.graph import constant_of
from ...relax.known import MOST_SYMBOLIC_NUMBERS, Known, known_of, numbers_of
from ...relax.operation import RelaxOperation
from ...relax.program import Body
from ...relax.sizes.expressions import (
    Number,
    either,
    fingerprint,
    is_number,
    is_symbol,
    parts_of,
    select,
)
from ..operation import Results, Value
from ..registry import converts
from ..sequences import stack
from ..tensor import Tensor

_log = logging.getLogger(__name__)

_BRANCHES = ("then_branch", "else_branch")
_MOST_ITERATIONS = 1024


@dataclass(frozen=True)
class _Branch:
    body: Body
    tensors: list[Tensor]
    unshaped: list[Expr]  # The same, without their shapes, which may have symbols of the branch.


@converts("If", on=RELAX)
def _choose(op: RelaxOperation) -> Results:
    (condition,) = numbers_of(op.input(0)) or [None]
    if is_number(condition):
        return _inline(op, bool(condition))
    try:
        yes = _branch(op, True, condition)
    except ModelError as error:
        return _only_branch(op, False, condition, error)
    try:
        no = _branch(op, False, condition)
    except ModelError as error:
        return _only_branch(op, True, condition, error)
    ranks = [[tensor.rank for tensor in branch.tensors] for branch in (yes, no)]
    if ranks[0] != ranks[1]:
        # PyTorch writes `squeeze(axis)` so, and whoever calls that expects the axis to go.
        ranks_differ = ModelError(
            f"{op.label} has branches that differ in rank. Export it with one."
        )
        return _only_branch(op, ranks[0] < ranks[1], condition, ranks_differ)

    def is_outer(number: Number) -> bool:
        return all(fingerprint(p) in op.algebra.symbols for p in parts_of(number) if is_symbol(p))

    def merged(left: Number, right: Number) -> Number | None:
        if not (is_outer(left) and is_outer(right)):
            return None
        if fingerprint(left) == fingerprint(right):
            return left
        return None if condition is None else select(condition, left, right)

    pairs = list(zip(yes.tensors, no.tensors, strict=True))
    knowns = [_known_result(merged, known_of(left), known_of(right)) for left, right in pairs]
    results = [op.tensor(known) if known else None for known in knowns]
    if all(results) and _check_outside(op, condition, (yes, no), is_outer):
        return results
    test = op.apply("reshape", [op.input(0)], [])
    bodies = [op.program.sequence(each.body, relax.Tuple(each.unshaped)) for each in (yes, no)]
    chosen = op.program.builder.emit(relax.If(test.expr, *bodies))
    for index, (left, right) in enumerate(pairs):
        if results[index] is None:
            shape = [
                a if is_outer(a) and op.same_size(a, b) else op.algebra.symbol()
                for a, b in zip(left.shape, right.shape, strict=True)
            ]
            part = op.program.builder.emit(relax.TupleGetItem(chosen, index))
            results[index] = op.tensor(op.program.give_shape(part, shape, left.dtype))
    return results


def _check_outside(
    op: RelaxOperation,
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
            op.require(either(is_skipped, check), need)
    return True


def _inline(op: RelaxOperation, outcome: bool) -> list[Value]:
    return op.convert_graph(op.attribute(_BRANCHES[not outcome]), [])


def _branch(op: RelaxOperation, outcome: bool, condition: Number | None) -> _Branch:
    with op.program.body() as body:
        if condition is not None:
            op.algebra.samples.assume(condition if outcome else tirx.Not(condition))
        tensors = list(map(op.adopt, _inline(op, outcome)))
        return _Branch(body, tensors, list(map(op.program.forget_shape, tensors)))


def _only_branch(
    op: RelaxOperation, outcome: bool, condition: Number | None, error: ModelError
) -> list[Value]:
    """Where the sizes choose the branch, those that choose the other are refused at run time."""
    if condition is None:
        raise error
    _log.debug("%s keeps only its %s: %s", op.label, _BRANCHES[not outcome], error)
    op.program.node_label = op.label
    need = f"could be compiled only for its {_BRANCHES[not outcome]} (fix other sizes with --shape)"
    op.require(condition if outcome else tirx.Not(condition), need)
    return _inline(op, outcome)


def _known_result(
    merged: Callable[[Number, Number], Number], left: Known | None, right: Known | None
) -> Known | None:
    """Sizes stay expressions when they pass through a branch."""
    if not left or not right or left.shape != right.shape:
        return None
    if (
        left.dtype not in ("bool", "int32", "int64")
        or len(left.shape) > 1
        or left.count > MOST_SYMBOLIC_NUMBERS
    ):
        return None
    numbers = list(map(merged, left.numbers(), right.numbers()))
    is_known = all(number is not None for number in numbers)
    return Known.of_numbers(numbers, left.shape, left.dtype) if is_known else None


@converts("Loop", on=RELAX)
def _loop(op: RelaxOperation) -> Results:
    limit = _fixed(op, op.value(0)) if op.has(0) else None
    going = op.value(1) if op.has(1) else op.constant(True)
    state = list(map(op.value, range(2, op.input_count)))
    rows: list[list[Value]] = []
    steps = limit if limit is not None and (not op.has(1) or _never_stops(op)) else None
    while (limit is None or len(rows) < limit) and (not op.has(1) or _fixed(op, going)):
        counter = op.constant(len(rows), "int64")
        going, *results = _step(op, [counter, going, *state], steps or len(rows) + 1)
        state, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return [*state, *(stack(op, list(column), 0) for column in zip(*rows, strict=True))]


@converts("Scan", on=RELAX)
def _scan(op: RelaxOperation) -> Results:
    carried = op.input_count - op.attribute("num_scan_inputs")
    state, rows = list(map(op.value, range(carried))), []
    scanned = list(map(op.input, range(carried, op.input_count)))
    axes = op.attribute("scan_input_axes", [0] * len(scanned))
    backwards = op.attribute("scan_input_directions", [0] * len(scanned))
    length = _fixed(op, op.vector([scanned[0].shape[axes[0]]]))
    for step in range(length):
        items = [
            op.call("Gather", tensor, op.constant(length - 1 - step if back else step), axis=axis)
            for tensor, axis, back in zip(scanned, axes, backwards, strict=True)
        ]
        results = _step(op, [*state, *items], length)
        state = results[:carried]
        rows.append(results[carried:])
    count = len(op.wanted) - carried
    axes = op.attribute("scan_output_axes", [0] * count)
    backwards = op.attribute("scan_output_directions", [0] * count)
    columns = zip(zip(*rows, strict=True), axes, backwards, strict=False)
    return [*state, *(stack(op, list(c[:: -1 if back else 1]), a) for c, a, back in columns)]


def _fixed(op: RelaxOperation, value: Value) -> int:
    if (known := known_of(value)) is None:
        op.refuse(
            "runs a number of times that depends on data. Export the body alone and loop in "
            "your program, or export the model with a fixed number of steps."
        )
    if known.is_symbolic:
        op.refuse("runs a number of times that depends on a size. Fix the sizes with --shape.")
    return int(known.numbers()[0])


def _never_stops(op: RelaxOperation) -> bool:
    """Tells whether a Loop's body keeps its condition true, as in a `for` loop of PyTorch."""
    body = op.attribute("body")
    condition = body.outputs[0]
    while (node := condition.producer()) is not None and node.op_type == "Identity":
        condition = node.inputs[0]
    constant = constant_of(condition)
    return condition is body.inputs[1] or (constant is not None and bool(constant.all()))


def _step(op: RelaxOperation, inputs: list[Value], steps: int) -> list[Value]:
    """Converts the body once, for a loop that is known to have at least so many steps."""
    if steps > _MOST_ITERATIONS:
        op.refuse(
            f"runs more than {_MOST_ITERATIONS} times, which is too many to unroll. Export the "
            "body alone and loop in your program."
        )
    with op.program.unrolling.repeating(op.label, steps):
        return op.convert_graph(op.attribute("body"), inputs)
