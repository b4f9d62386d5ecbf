"""Follows the weights of a product back through a softmax to the product that scores them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from tvm import relax

from ....offload.products import LONGEST_CHAIN
from ....rocm.matrix_instructions import MATRIX_DTYPES
from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr, PrimExpr, PrimFunc, Size
from ...libraries.matmul import is_product
from ...numerics.index_checks import INDICES_ARE_CHECKED
from ...rewriting import Rewriter
from ..inlining import RESTATES, Formulas, Place, Step, only_store, step_of, unchanged
from ..shapes import RESHAPES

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
    after = _AfterSoftmax(weights, rewriter)
    if after.softmax is None:
        return None
    logits = rewriter.definition(after.softmax).args[0]
    if (path := path_to_product(logits, rewriter)) is None:
        return None
    scores = Scores(
        path[0], guard=after.guard, steps={**after.steps, after.softmax: unchanged(logits)}
    )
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
        if sum(user not in inside for user in rewriter.users(tensor)) > int(
            tensor.same_as(weights)
        ):
            return None
    return scores


def factor_of(tensor: Expr, operand: Expr, rewriter: Rewriter) -> float | None:
    """Returns the number by which `tensor` is a multiple of `operand`, if it is a usual one."""
    call = rewriter.definition(tensor)
    name = ir.operator_name(call)
    if name not in ("multiply", "divide") or not _have_one_shape(tensor, operand):
        return None
    others = [x for x in call.args[name == "divide" :] if not x.same_as(operand)]
    number = _number_of(others[0], rewriter) if len(others) == 1 else None
    if number is None or not 1e-12 < abs(number) < 1e12:
        return None
    return 1 / number if name == "divide" else number


def is_float_cast(tensor: Expr, rewriter: Rewriter) -> bool:
    call = rewriter.definition(tensor)
    return ir.operator_name(call) == "astype" and _is_float(call) and _is_float(call.args[0])


class _AfterSoftmax:
    """What lies between a softmax and the product of its weights: casts, reshapes and guards."""

    def __init__(self, tensor: Expr, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self.steps: dict[Expr, Step] = {}
        self.tests: list[Expr] = []  # The conditions of guards, which the kernel does not need.
        self.guard: str | None = None
        self.mask: tuple[Expr, bool] | None = None  # A condition, and its value where weights stay.
        while (step := self._step_back(tensor)) is not None:
            self.steps[tensor], (tensor,) = step, step.operands
        self.softmax = tensor if _is_softmax_of_rows(tensor, rewriter) else None

    def _step_back(self, tensor: Expr) -> Step | None:
        """Returns a step that gives the same weights for the same keys."""
        rewriter = self._rewriter
        if (step := step_of(tensor, rewriter)) is None:
            return None
        name = ir.operator_name(call := rewriter.definition(tensor))
        if name == "call_tir":
            return step if _restates_rows(rewriter.kernel(call)) else None
        if name == "where":
            weights = self._guarded(tensor, *call.args)
            return None if weights is None else unchanged(weights)
        rows = (ir.known_info(x).shape[-1:] for x in (tensor, call.args[0]))
        keeps_rows = name in RESHAPES and ir.same_sizes(*rows)
        return unchanged(call.args[0]) if keeps_rows or is_float_cast(tensor, rewriter) else None

    def _guarded(self, tensor: Expr, condition: Expr, *sides: Expr) -> Expr | None:
        """Returns the weights of a choice between them and zero."""
        rewriter = self._rewriter
        zeros = [_number_of(side, rewriter) == 0 for side in sides]
        weights = sides[zeros[0]]
        if self.guard or zeros[0] == zeros[1] or not _have_one_shape(tensor, weights):
            return None
        test, source = rewriter.definition(condition), rewriter.definition(weights)
        if zeros[0] and _is_test_for_nan(test, weights, rewriter):
            self.guard, self.tests = "any", [condition]
        elif ir.operator_name(source) != "nn.softmax":
            return None
        elif zeros[1] and _is_test_for_visible(test, source.args[0], rewriter):
            self.guard, self.tests = "hidden", [condition]
        else:
            self.guard, self.mask = "hidden", (condition, zeros[1])
        return weights


def _is_softmax_of_rows(tensor: Expr, rewriter: Rewriter) -> bool:
    call, info = rewriter.definition(tensor), ir.tensor_info(tensor)
    if ir.operator_name(call) != "nn.softmax" or not isinstance(tensor, relax.DataflowVar):
        return False
    return info is not None and int(call.attrs.axis) in (-1, len(info.shape) - 1)


def _restates_rows(kernel: PrimFunc) -> bool:
    """A row that is stretched from one key would change its softmax."""
    store = only_store(kernel) if RESTATES in kernel.attrs else None
    return store is not None and bool(store.value.indices[-1].same_as(store.indices[-1]))


def _is_test_for_nan(test: Expr, tensor: Expr, rewriter: Rewriter) -> bool:
    if ir.operator_name(test) != "call_tir":
        return ir.operator_name(test) == "isnan" and test.args[0].same_as(tensor)
    kernel = rewriter.kernel(test)  # Of the front end's kernels, only IsNaN's has this form.
    store = only_store(kernel) if INDICES_ARE_CHECKED in kernel.attrs else None
    is_test = store is not None and tir.is_call_of(store.value, ["isnan"])
    return is_test and test.args[1].fields[0].same_as(tensor)


def _is_test_for_visible(test: Expr, logits: Expr, rewriter: Rewriter) -> bool:
    is_comparison = ir.operator_name(test) == "greater" and test.args[0].same_as(logits)
    return is_comparison and _number_of(test.args[1], rewriter) == -math.inf


def _hide(mask: tuple[Expr, bool], path: list[Expr], scores: Scores, rewriter: Rewriter) -> bool:
    """Makes the logits -inf where the weights become 0, if the same mask has lowered them."""
    (condition, stays), call = mask, rewriter.definition(path[-1])
    if ir.operator_name(call) != "where" or not call.args[2 - stays].same_as(path[-2]):
        return False
    fill = _number_of(call.args[1 + stays], rewriter)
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
    if not isinstance(tensor, relax.DataflowVar) or not _is_float(tensor):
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


def _number_of(tensor: Expr, rewriter: Rewriter) -> float | None:
    """Returns the value of a constant whose elements are all equal."""
    while (step := step_of(tensor, rewriter)) and step.moves:
        (tensor,) = step.operands
    if not ir.is_constant(constant := rewriter.current(tensor)):
        return None
    array = ir.constant_array(constant)
    return float(array.flat[0]) if array.size and np.all(array == array.flat[0]) else None


def _is_float(tensor: Expr) -> bool:
    info = ir.tensor_info(tensor)
    return info is not None and info.dtype in MATRIX_DTYPES


def _have_one_shape(first: Expr, second: Expr) -> bool:
    return ir.same_sizes(*(ir.known_info(x).shape for x in (first, second)))
