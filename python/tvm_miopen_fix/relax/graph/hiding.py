"""Keeps some of a module's kernels from one of TVM's passes."""

from collections.abc import Mapping

from ...tvm_compat.types import Expr, IRModule, Pass, PrimFunc
from ..rewriting import run_passes


def run_with_stand_ins(
    mod: IRModule, step: Pass, stand_ins: Mapping[Expr, Expr | PrimFunc]
) -> IRModule:
    """Runs a pass that sees each stand-in in the place of the function of that name."""
    originals = {name: mod[name] for name in stand_ins}
    mod = mod.clone()
    for name, stand_in in stand_ins.items():
        mod[name] = stand_in
    mod = run_passes(mod, [step])
    for name, function in originals.items():
        mod[name] = function
    return mod
