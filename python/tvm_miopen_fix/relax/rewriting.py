"""Rewrites Relax by rules, in named passes that TVM's pass instruments and the log can see."""

import functools
import logging
import time
from collections.abc import Callable, Mapping, Sequence

import tvm
from tvm import relax

from ..tvm_compat import ir
from ..tvm_compat.types import BlockBuilder, Expr, IRModule, Pass, PrimFunc, TvmObject
from .tracing.origins import followed, open_trace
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
        self._rule, self._mod = rule, mod
        self._definitions: Mapping[Expr, Expr] = relax.analysis.get_var2val(function)
        self._users: Mapping[Expr, Sequence[Expr]] = {}
        self.has_replaced = False

    def definition(self, expr: Expr) -> Expr:
        """The value bound to a variable; anything else as it is."""
        return self._definitions.get(expr, expr) if isinstance(expr, relax.Var) else expr

    def kernel(self, call: Expr) -> PrimFunc:
        """The function that a `call_tir` calls."""
        function: PrimFunc = self._mod[call.args[0]]
        return function

    def users(self, expr: Expr) -> Sequence[Expr]:
        """The variables of this block whose values read `expr`."""
        return self._users.get(expr, ())

    def has_one_user(self, expr: Expr) -> bool:
        return isinstance(expr, relax.DataflowVar) and len(self.users(expr)) == 1

    def variable(self, value: Expr) -> Expr:
        """The variable to which a call is bound, or the call itself inside a cast."""
        return self._variables.get(value, value)

    @functools.cached_property
    def _variables(self) -> Mapping[Expr, Expr]:
        return {value: variable for variable, value in self._definitions.items()}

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
    """Runs each pass, and lets the open trace see what it has changed."""
    followed(mod)
    for step in passes:
        start = time.perf_counter()
        mod = followed(tvm.transform.Sequential([step])(mod))  # Sequential heeds the pass context.
        _log.debug("%s took %.3f s", step.info.name, time.perf_counter() - start)
    return mod


def rewrite_bindings(
    mod: IRModule, change: Callable[[BlockBuilder, Expr, list[TvmObject]], list[TvmObject]]
) -> IRModule:
    """Replaces the bindings of each block, once tensors are allocated and calls have effects.

    `change` also gets the function. Kernels that are no longer called are dropped.
    """
    builder = relax.BlockBuilder(mod.clone())

    def changed(function: Expr, body: Expr) -> Expr:
        blocks = [
            type(block)(change(builder, function, [inside(function, b) for b in block.bindings]))
            for block in body.blocks
        ]
        return relax.SeqExpr(blocks, body.body)

    def inside(function: Expr, binding: TvmObject) -> TvmObject:
        if not isinstance(choice := binding.value, relax.If):
            return binding
        sides = (changed(function, side) for side in (choice.true_branch, choice.false_branch))
        cast = [] if isinstance(binding, relax.VarBinding) else [ir.type_of(binding.var)]
        return type(binding)(binding.var, relax.If(choice.cond, *sides), *cast)

    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and not is_claimed(function):
            body = builder.normalize(changed(function, function.body))
            result = ir.type_of(function).ret
            rebuilt = relax.Function(
                function.params, body, result, function.is_pure, function.attrs
            )
            builder.update_func(name, rebuilt)
    changed_mod = builder.get()
    for name in _called_in(mod) - _called_in(changed_mod):
        if "global_symbol" not in changed_mod[name].attrs:
            del changed_mod[name]
    return changed_mod


def effect(builder: BlockBuilder, call: Expr, replaced: TvmObject) -> TvmObject:
    """Returns the binding of a call whose result is not used, in the place of another binding."""
    value = builder.normalize(call)
    variable = relax.Var("_", ir.type_of(value))
    if trace := open_trace():  # It could not tell otherwise, since the variable has no users.
        trace.attach(variable, trace.origin(replaced.var))
    return relax.VarBinding(variable, value)


def _called_in(mod: IRModule) -> set[Expr]:
    functions = (f for f in mod.functions.values() if isinstance(f, relax.Function))
    return {name for function in functions for name in relax.analysis.all_global_vars(function)}
