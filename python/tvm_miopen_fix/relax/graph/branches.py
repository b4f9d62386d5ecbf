"""Gives each branch of an If a function of its own.

Within one function, TVM gives a tensor the memory that only another branch allocates. It also
fuses no operators inside a branch.
"""

from tvm import relax

from ...tvm_compat import ir
from ...tvm_compat.types import Expr, IRModule, TvmObject
from ..rewriting import is_claimed

_MARK = "branch"


def outline_branches(mod: IRModule) -> IRModule:
    """Returns a module in which each branch is one call. Doing this twice changes nothing."""
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and not is_claimed(function):
            values = relax.analysis.get_var2val(function).values()
            if any(isinstance(value, relax.If) for value in values):
                outliner = _Outliner(mod, function)
                outliner.builder_.update_func(name, outliner.visit_expr(function))
                mod = outliner.builder_.get()
    return mod


@relax.expr_functor.mutator
class _Outliner(relax.PyExprMutator):
    def __init__(self, mod: IRModule, function: Expr) -> None:
        super().__init__(mod)
        self._definers = list(function.params)  # The variables in scope that may define sizes.

    def visit_match_cast_(self, binding: TvmObject) -> None:
        super().visit_match_cast_(binding)
        self._definers.append(binding.var)

    def visit_if_(self, choice: Expr) -> Expr:
        branches = map(self._branch, (choice.true_branch, choice.false_branch))
        return self.builder_.normalize(relax.If(self.visit_expr(choice.cond), *branches))

    def _branch(self, sequence: Expr) -> Expr:
        outer = list(self._definers)
        sequence = self.visit_with_new_scope(sequence)
        self._definers = outer
        return sequence if self._is_outlined(sequence) else self._as_call(sequence)

    def _is_outlined(self, sequence: Expr) -> bool:
        values = [binding.value for block in sequence.blocks for binding in block.bindings]
        return all(
            isinstance(value, relax.Call)
            and isinstance(value.op, relax.GlobalVar)
            and _MARK in self.builder_.get()[value.op].attrs
            for value in values
        )

    def _as_call(self, sequence: Expr) -> Expr:
        scope = relax.Function(self._definers, relax.Tuple([]), ir.TupleType([]))
        symbols = sorted(relax.analysis.defined_symbolic_vars(scope), key=str)
        sizes = {*symbols, *relax.analysis.defined_symbolic_vars(sequence)}
        operands = [var for var in relax.analysis.free_vars(sequence) if var not in sizes]
        # The sizes come first, since a shape such as [n + 1] does not define them.
        parameters = [relax.Var("sizes", ir.ShapeType(symbols)), *operands]
        is_pure = not relax.analysis.contains_impure_call(sequence)
        function = relax.Function(parameters, sequence, ir.type_of(sequence), is_pure)
        # TVM 0.25 takes functions that differ only in the values of their constants for the same.
        function = function.with_attr(_MARK, len(self.builder_.get().functions))
        name = self.builder_.add_func(relax.utils.copy_with_new_vars(function), _MARK)
        return relax.Call(name, [relax.ShapeExpr(symbols), *operands])
