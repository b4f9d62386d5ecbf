"""Runs the kernels whose operands are all constant while compiling, within a budget."""

import math
from collections.abc import Iterator

from tvm import relax, tirx

from ...offload.device_math.folding import with_c_library
from ...offload.folding_budget import FoldingBudget
from ...offload.opaque_arithmetic import hide_values
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, IRModule, PrimFunc, Stmt
from .hiding import run_with_stand_ins


def fold_constant_kernels(mod: IRModule) -> IRModule:
    """TVM's FoldConstant, with kernels that compute as they do on the GPU."""
    too_long = _over_budget(mod)
    stand_ins: dict[Expr, Expr | PrimFunc] = {}
    for name, kernel in mod.functions_items():
        # TVM 0.25 would call a kernel that takes symbolic sizes without them.
        if name in too_long or ir.takes_sizes(kernel):
            stand_ins[name] = relax.ExternFunc(name.name_hint)
        elif isinstance(kernel, tirx.PrimFunc):
            stand_ins[name] = kernel.with_body(with_c_library(hide_values(kernel.body)))
    return run_with_stand_ins(mod, relax.transform.FoldConstant(), stand_ins)


def _over_budget(mod: IRModule) -> set[Expr]:
    """Returns the kernels that would make more of the constants than the budget allows."""
    weights: set[Expr] = set()
    constants: set[Expr] = set()  # The variables that would become constants.
    calls = []
    for variable, value in _bindings(mod):
        is_kernel = ir.operator_name(value) == "call_tir"
        if isinstance(value, relax.Call):
            operands = value.args[1].fields if is_kernel else value.args
            weights.update(filter(ir.is_constant, operands))
            if not is_kernel and ir.operator_name(value) != "reshape":
                continue
        if constants.issuperset(relax.analysis.free_vars(value)):
            constants.add(variable)
            calls += [value.args[0]] if is_kernel else []
    budget = FoldingBudget(sum(math.prod(map(int, ir.known_info(w).shape)) for w in weights))
    return {name for name in calls if not budget.spend(_steps(mod[name]))}


def _bindings(mod: IRModule) -> Iterator[tuple[Expr, Expr]]:
    for function in mod.functions.values():
        if isinstance(function, relax.Function):
            for block in function.body.blocks:
                yield from ((binding.var, binding.value) for binding in block.bindings)


def _steps(kernel: PrimFunc) -> int:
    """Returns how often the kernel's busiest statement runs, as far as its loops are fixed."""
    if not isinstance(kernel, tirx.PrimFunc):
        return 0
    steps: dict[Stmt, int] = {}
    for loop in tir.find(kernel.body, tirx.For):  # Inner loops come first.
        inner = max((steps[each] for each in tir.find(loop.body, tirx.For)), default=1)
        steps[loop] = inner * (int(loop.extent) if isinstance(loop.extent, tirx.IntImm) else 1)
    return max(steps.values(), default=1)
