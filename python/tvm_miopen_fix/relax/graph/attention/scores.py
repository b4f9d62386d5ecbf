"""Follows a softmax's logits back to the product that scores them, and takes in their masks."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from tvm import relax

from ....offload.products import LONGEST_CHAIN
from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr, PrimExpr, Size
from ...libraries.matmul import is_product
from ...rewriting import Rewriter
from ..inlining import Formulas, Place, Step, step_of, unchanged
from .calls import factor_of, is_float, is_float_cast, number_of
from .weights import AfterSoftmax

_MOST_STEPS = 32  # The calls that go into the formula of a logit.
_HIDES = {"float16": -65504, "bfloat16": -1e9, "float32": -1e9}  # No usable score is this low.


@dataclass
class Scores:
    """With these steps, the weights stand for the logits. `scale` is not among them."""

    product: Expr
    scale: float = 1.0
    guard: str | None = None  # As in `AttentionNote`.
    steps: dict[Expr, Step] = field(default_factory=dict)


def scores_of(weights: Expr, rewriter: Rewriter) -> Scores | None:
    """Returns None unless the scores and the weights serve nothing else."""
    after = AfterSoftmax(weights, rewriter)
    if after.softmax is None:
        return None
    logits = rewriter.definition(after.softmax).args[0]
    if (path := path_to_product(logits, rewriter)) is None:
        return None
    steps = {**after.steps, after.softmax: unchanged(logits)}
    scores = Scores(path[0], guard=after.guard, steps=steps)
    is_plain = True
    for before, tensor in itertools.pairwise(path):
        step, factor = step_of(tensor, rewriter), factor_of(tensor, before, rewriter)
        assert step is not None
        is_plain &= rewriter.has_one_user(before)  # Or the scale would reach its other users.
        if is_float_cast(tensor, rewriter) or (is_plain and factor):
            step, scores.scale = unchanged(before), scores.scale * (factor or 1)
        is_plain &= step.moves
        scores.steps[tensor] = step
    if after.mask and not _hide(after.mask, path, scores, rewriter):
        return None
    sides = [operand for tensor in path[1:] for operand in scores.steps[tensor].operands]
    _inline_sides(sides, ir.known_info(logits).shape[-2:], scores, rewriter)
    inside = {*scores.steps, *after.tests}
    for tensor in (*path, after.softmax, *after.steps, *after.tests):
        others = [user for user in rewriter.users(tensor) if user not in inside]
        if len(others) > (1 if tensor.same_as(weights) else 0):
            return None
    return scores


def _hide(mask: tuple[Expr, bool], path: list[Expr], scores: Scores, rewriter: Rewriter) -> bool:
    """Makes the logits -inf where the weights become 0, if the same mask has lowered them."""
    (condition, stays), call = mask, rewriter.definition(path[-1])
    if ir.operator_name(call) != "where" or not call.args[2 - stays].same_as(path[-2]):
        return False
    fill = number_of(call.args[1 + stays], rewriter)
    own, other = (_uncast(x, rewriter) for x in (condition, call.args[0]))
    if fill is None or not fill <= _HIDES[ir.known_info(call).dtype] or not own.same_as(other):
        return False
    choose = scores.steps[path[-1]]

    def element(formulas: Formulas, place: Place) -> PrimExpr:
        test, *sides = tir.operation(choose.element(formulas, place))[1]
        sides[stays] = tir.nodes.const(-math.inf, "float32")
        return tir.nodes.Select(test, *sides)

    scores.steps[path[-1]] = Step(choose.operands, element)
    return True


def _uncast(condition: Expr, rewriter: Rewriter) -> Expr:
    """PyTorch's first exporter casts a mask to bool at each use."""
    call = rewriter.definition(condition)
    return _uncast(call.args[0], rewriter) if _casts_bool(call) else condition


def _casts_bool(call: Expr) -> bool:
    return ir.operator_name(call) == "astype" and ir.known_info(call.args[0]).dtype == "bool"


def path_to_product(
    tensor: Expr, rewriter: Rewriter, most: int = LONGEST_CHAIN
) -> list[Expr] | None:
    """Returns the tensors from a product to this one."""
    call = rewriter.definition(tensor)
    if not isinstance(tensor, relax.DataflowVar) or not is_float(tensor):
        return None
    if is_product(call):
        return [tensor]
    if not most or (step := step_of(tensor, rewriter)) is None:
        return None
    is_half = ir.known_info(tensor).dtype != "float32"
    if ir.operator_name(call) == "call_tir" and is_half and not step.moves:
        return None  # Its formula would round the scores.
    operands = (x for x in step.operands if not any(map(x.same_as, step.shifted)))
    paths = (path_to_product(operand, rewriter, most - 1) for operand in operands)
    return next(([*path, tensor] for path in paths if path), None)


def _inline_sides(
    tensors: list[Expr], square: Sequence[Size], scores: Scores, rewriter: Rewriter
) -> None:
    """Takes in how masks and biases are made, where they would be as large as a head's scores."""
    while tensors and len(scores.steps) < _MOST_STEPS:
        tensor = tensors.pop(0)
        if tensor in scores.steps or (step := step_of(tensor, rewriter)) is None:
            continue
        is_simple = ir.operator_name(rewriter.definition(tensor)) != "call_tir"
        is_large = ir.same_sizes(ir.known_info(tensor).shape[-2:], square)
        if step.moves or (is_simple and is_large and not _will_be_folded(tensor, rewriter)):
            scores.steps[tensor] = step
            tensors += step.operands


def _will_be_folded(tensor: Expr, rewriter: Rewriter) -> bool:
    seen, unvisited = {tensor}, [tensor]
    while unvisited:
        call = rewriter.definition(unvisited.pop())
        if not ir.is_constant(call) and (not ir.operator_name(call) or not _is_fixed(call)):
            return False
        operands = set(relax.analysis.free_vars(call)) - seen
        seen |= operands
        unvisited += operands
    return True


def _is_fixed(tensor: Expr) -> bool:
    info = ir.tensor_info(tensor)
    return info is not None and all(isinstance(size, int) for size in info.shape)
