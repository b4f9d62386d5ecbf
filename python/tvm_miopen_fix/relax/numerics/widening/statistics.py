"""Computes the arithmetic around half-precision reductions in float32."""

from collections.abc import Hashable

from tvm import relax

from ....offload import widening
from ....tvm_compat import ir
from ....tvm_compat.types import Expr, IRModule, TvmObject
from ...rewriting import Rewriter, rewrite


def widen_statistics(mod: IRModule) -> IRModule:
    """Adds the casts that `choose_wide_values` asks for. They fuse with their neighbours."""
    bindings = [
        binding
        for function in mod.functions.values()
        if isinstance(function, relax.Function)
        for block in function.body.blocks
        for binding in block.bindings
    ]
    if not any(_role(binding) is widening.Role.REDUCTION for binding in bindings):
        return mod
    chosen = widening.choose_wide_values({binding.var: _node(binding) for binding in bindings})
    wide_calls = {binding.value for binding in bindings if binding.var in chosen.computed_wide}

    def widen(operand: Expr, rewriter: Rewriter) -> Expr:
        current, info = rewriter.current(operand), ir.tensor_info(operand)
        if info is None or info.dtype not in widening.HALF_DTYPES:
            return current
        # What leaves its dataflow block is rounded, since the float32 value does not leave with it.
        if operand in chosen.passed_wide and isinstance(operand, relax.DataflowVar):
            return rewriter.lookup_binding(current).args[0]
        return relax.op.astype(current, "float32")

    def rule(call: Expr, rewriter: Rewriter) -> Expr | None:
        info = ir.tensor_info(call)
        if info is None or call not in wide_calls:
            return None
        operands = [widen(operand, rewriter) for operand in call.args]
        return relax.op.astype(relax.Call(call.op, operands, call.attrs), info.dtype)

    return rewrite(mod, rule)


def _role(binding: TvmObject) -> widening.Role:
    info = ir.tensor_info(binding.var)
    return widening.role_of(ir.operator_name(binding.value), info.dtype if info else None)


def _node(binding: TvmObject) -> widening.Node:
    operands: list[Hashable] = list(relax.analysis.free_vars(binding.value))
    return widening.Node(_role(binding), operands, str(ir.tensor_info(binding.var)))
