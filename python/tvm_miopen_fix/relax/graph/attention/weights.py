"""Follows the weights of a product back to their softmax."""

import math

from tvm import relax

from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr, PrimFunc
from ...numerics.index_checks import INDICES_ARE_CHECKED
from ...rewriting import Rewriter
from ..inlining import RESTATES, Step, only_store, step_of, unchanged
from ..shapes import RESHAPES
from .calls import have_one_shape, is_float_cast, number_of


class AfterSoftmax:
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
        zeros = [number_of(side, rewriter) == 0 for side in sides]
        weights = sides[zeros[0]]
        if self.guard or zeros[0] == zeros[1] or not have_one_shape(tensor, weights):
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
    return is_comparison and number_of(test.args[1], rewriter) == -math.inf
