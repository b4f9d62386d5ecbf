"""Keeps one of each set of equal kernels, so that it is generated and compiled once.

TVM names a fused kernel after its operators, and passes symbolic sizes in an arbitrary order.
"""

from collections import defaultdict

import tvm_ffi
from tvm import relax, tirx

from ...tvm_compat import ir, tir
from ...tvm_compat.types import BlockBuilder, Expr, IRModule, PrimFunc, TvmObject
from ..rewriting import effect, rewrite_bindings


def share_equal_kernels(mod: IRModule) -> IRModule:
    """Runs once tensors are allocated."""
    kept: dict[int, list[tuple[Expr, PrimFunc]]] = defaultdict(list)
    twins: dict[Expr, Expr] = {}
    for name, function in mod.functions_items():
        if isinstance(function, tirx.PrimFunc) and "global_symbol" not in function.attrs:
            ordered = _with_ordered_sizes(function)
            alike = kept[tvm_ffi.structural_hash(ordered)]
            twin = next((n for n, other in alike if tvm_ffi.structural_equal(other, ordered)), None)
            if twin is None:
                alike.append((name, ordered))
            else:
                twins[name] = twin

    def changed(builder: BlockBuilder, binding: TvmObject) -> TvmObject:
        if (call := ir.kernel_call(binding.value)) is None or call[0] not in twins:
            return binding
        (name, operands), twin = call, twins[call[0]]
        by_position = dict(zip(_order(mod[twin]), _order(mod[name]), strict=True))
        return effect(
            builder,
            relax.Call(twin, [operands[by_position[k]] for k in sorted(by_position)]),
            binding,
        )

    if not twins:
        return mod
    return rewrite_bindings(mod, lambda builder, _, block: [changed(builder, b) for b in block])


def kernel_hash(function: PrimFunc) -> int:
    """Returns a number that equal kernels have in every process."""
    return int(tvm_ffi.structural_hash(_with_ordered_sizes(function), map_free_vars=True))


def _with_ordered_sizes(function: PrimFunc) -> PrimFunc:
    parameters, order = tir.parameters(function), _order(function)
    if order == sorted(order):
        return function
    return tir.with_parameters(function, [parameters[k] for k in order])


def _order(function: PrimFunc) -> list[int]:
    """Returns the parameters' positions, with the sizes in the order that the shapes use them."""
    parameters = tir.parameters(function)
    scalars = [k for k, parameter in enumerate(parameters) if not hasattr(parameter, "shape")]
    if len(scalars) < 2:
        return list(range(len(parameters)))
    sizes = (size for parameter in parameters for size in getattr(parameter, "shape", ()))
    used = [symbol for size in sizes for symbol in tir.find(size, tirx.Var)]

    def first_use(position: int) -> int:
        return next((k for k, each in enumerate(used) if each.same_as(parameters[position])), -1)

    moved = dict(zip(scalars, sorted(scalars, key=first_use), strict=True))
    return [moved.get(k, k) for k in range(len(parameters))]
