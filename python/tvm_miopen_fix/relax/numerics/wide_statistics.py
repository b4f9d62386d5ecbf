"""Computes the arithmetic around half-precision reductions in float32."""

from collections.abc import Hashable
from typing import Any

from tvm import relax

from ...offload import widening
from ...tvm_compat import ir
from ..rewriting import Rewriter, rewrite


def widen_statistics(mod: Any) -> Any:
    """Adds the casts that `widening.plan` asks for. They fuse with their neighbours."""
    bindings = [
        binding
        for function in mod.functions.values()
        if isinstance(function, relax.Function)
        for block in function.body.blocks
        for binding in block.bindings
    ]
    if not any(_role(binding) is widening.Role.REDUCTION for binding in bindings):
        return mod
    plan = widening.plan({binding.var: _node(binding) for binding in bindings})
    wide_calls = {binding.value for binding in bindings if binding.var in plan.computed_wide}

    def widen(operand: Any, rewriter: Rewriter) -> Any:
        current, info = rewriter.current(operand), ir.tensor_info(operand)
        if info is None or info.dtype not in widening.HALF_DTYPES:
            return current
        # What leaves its dataflow block is rounded, since the float32 value does not leave with it.
        if operand in plan.passed_wide and isinstance(operand, relax.DataflowVar):
            return rewriter.lookup_binding(current).args[0]
        return relax.op.astype(current, "float32")

    def rule(call: Any, rewriter: Rewriter) -> Any:
        info = ir.tensor_info(call)
        if info is None or call not in wide_calls:
            return None
        operands = [widen(operand, rewriter) for operand in call.args]
        return relax.op.astype(relax.Call(call.op, operands, call.attrs), info.dtype)

    return rewrite(mod, rule)


def _role(binding: Any) -> widening.Role:
    info = ir.tensor_info(binding.var)
    return widening.role_of(ir.operator_name(binding.value), info.dtype if info else None)


def _node(binding: Any) -> widening.Node:
    operands: list[Hashable] = list(relax.analysis.free_vars(binding.value))
    return widening.Node(_role(binding), operands, str(ir.tensor_info(binding.var)))
