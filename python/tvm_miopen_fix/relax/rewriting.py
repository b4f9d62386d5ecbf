"""Rewrites Relax by rules, in named passes that TVM's pass instruments and the log can see."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

import tvm
from tvm import relax

from ..tvm_compat import ir
from ..tvm_compat.types import Expr, IRModule, Pass, TvmObject
from .unused import sweep_unused

_log = logging.getLogger(__name__)

Rule = Callable[[Expr, "Rewriter"], Expr | None]


def current_in(mutator: relax.PyExprMutator, expr: Expr) -> Expr:
    """What stands for `expr` after the rewrites so far: a constant, if it has become one."""
    expr = mutator.visit_expr(expr)
    value = mutator.lookup_binding(expr) if isinstance(expr, relax.Var) else None
    return value if value is not None and ir.is_constant(value) else expr


@relax.expr_functor.mutator
class Rewriter(relax.PyExprMutator):
    """Offers each operator call to `rule`, which answers with a replacement or with None.

    The rule sees the function as it was; operands enter a replacement through `current`.
    """

    def __init__(self, rule: Rule, mod: IRModule, function: Expr) -> None:
        super().__init__(mod)
        self._rule = rule
        self._definitions: Mapping[Expr, Expr] = relax.analysis.get_var2val(function)
        self._users: Mapping[Expr, Sequence[Expr]] = {}
        self.has_replaced = False

    def definition(self, expr: Expr) -> Expr:
        """The value bound to a variable; anything else as it is."""
        return self._definitions.get(expr, expr) if isinstance(expr, relax.Var) else expr

    def has_one_user(self, expr: Expr) -> bool:
        return isinstance(expr, relax.DataflowVar) and len(self._users.get(expr, ())) == 1

    def current(self, expr: Expr) -> Expr:
        return current_in(self, expr)

    def visit_dataflow_block_(self, block: TvmObject) -> TvmObject:
        self._users = relax.analysis.udchain(block)
        return super().visit_dataflow_block_(block)

    def visit_call_(self, call: Expr) -> Expr:
        replacement = self._rule(call, self) if ir.operator_name(call) else None
        if replacement is None:
            return self.visit_expr_post_order(call)
        self.has_replaced = True
        return self.builder_.normalize(replacement)


def rewrite(mod: IRModule, rule: Rule) -> IRModule:
    """Applies `rule` throughout `mod`, except in functions that another back end has claimed."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and not is_claimed(function):
            rewriter = Rewriter(rule, mod, function)
            rewritten = rewriter.visit_expr(function)
            if rewriter.has_replaced:
                rewritten = sweep_unused(rewritten, ir.type_of(rewritten).ret, rewriter.builder_)
            mod = rewriter.builder_.get()  # With any kernels that the rule has added.
            mod[name] = relax.analysis.remove_all_unused(rewritten)
    return mod


def is_claimed(function: Expr) -> bool:
    return any(key in function.attrs for key in ("Codegen", "Composite", "Primitive"))


def named(name: str, transform: Callable[[IRModule], IRModule]) -> Pass:
    """A pass from a function of a module."""
    return tvm.transform.module_pass(lambda mod, _context: transform(mod), opt_level=0, name=name)


def rewriting(name: str, rule: Rule) -> Pass:
    """A pass from a rule for single calls."""
    return named(name, lambda mod: rewrite(mod, rule))


def run_passes(mod: IRModule, passes: Sequence[Pass]) -> IRModule:
    for step in passes:
        start = time.perf_counter()
        mod = tvm.transform.Sequential([step])(mod)  # Sequential heeds the pass context.
        _log.debug("%s took %.3f s", step.info.name, time.perf_counter() - start)
    return mod
