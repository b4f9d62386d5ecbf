"""Writes each kernel in one way, so that equal ones are generated and compiled once.

TVM names a fused kernel after its operators, and passes it symbols in an arbitrary order. It also
spells out how each size follows from the model's inputs, which the kernel can read off a tensor.
"""

import functools
import itertools

import tvm_ffi
from tvm import relax, tirx

from ...tvm_compat import ir, tir
from ...tvm_compat.types import BlockBuilder, Expr, IRModule, PrimExpr, PrimFunc, TvmObject
from ..kernels.scheduling import rocm_target_of
from ..kernels.stages import SLICES
from ..rewriting import effect, rewrite_bindings


def share_equal_kernels(mod: IRModule) -> IRModule:
    """Runs once tensors are allocated."""

    @functools.cache
    def usual_form(builder: BlockBuilder, name: Expr) -> tuple[Expr, list[int]]:
        """Returns the function to call, and the positions of the operands that it takes."""
        function, positions = _with_plain_sizes(mod[name]) or _with_ordered_symbols(mod[name])
        return builder.add_func(function, name.name_hint), positions  # Or an equal one's name.

    def changed(builder: BlockBuilder, binding: TvmObject) -> TvmObject:
        if (call := ir.kernel_call(binding.value)) is None or not _is_ours(mod[call[0]]):
            return binding
        (name, operands), (callee, positions) = call, usual_form(builder, call[0])
        if callee.same_as(name):
            return binding
        return effect(builder, relax.Call(callee, [operands[k] for k in positions]), binding)

    return rewrite_bindings(mod, lambda builder, _, block: [changed(builder, b) for b in block])


def _is_ours(function: PrimFunc) -> bool:
    return rocm_target_of(function) is not None and "global_symbol" not in function.attrs


def _with_plain_sizes(function: PrimFunc) -> tuple[PrimFunc, list[int]] | None:
    """Gives sizes such as `(height - 1) // 4 + 1` symbols of their own, if no others are left."""
    if SLICES in function.attrs:  # That would keep the buffers with the old sizes.
        return None
    sizes = _quotient_sizes(function)
    is_equal = tir.analysis().Analyzer().can_prove_equal
    # With two symbols for one size, the generator would take it for two.
    if not sizes or any(is_equal(*pair) for pair in itertools.combinations(sizes, 2)):
        return None
    replacements: list[tuple[PrimExpr, PrimExpr]] = []
    for k, (quotient, offset) in enumerate(map(_quotient_and_offset, sizes)):
        symbol = tir.size_symbol(f"size{k}")
        replacements += (quotient, symbol - offset), (symbol - offset + offset, symbol)

    def plain(node: PrimExpr) -> PrimExpr:
        return next((new for old, new in replacements if tvm_ffi.structural_equal(node, old)), node)

    if (changed := tir.rewrite_with_shapes(function, (tirx.FloorDiv, tirx.Add), plain)) is None:
        return None
    parameters = tir.parameters(changed)
    tensors = [k for k, parameter in enumerate(parameters) if tir.is_buffer(parameter)]
    changed = tir.with_parameters(changed, [parameters[k] for k in tensors])
    defined = [size for k in tensors for size in parameters[k].shape]
    old = [*(p for p in parameters if not tir.is_buffer(p)), *_symbols_in(sizes)]
    undefined = (symbol for symbol in old if not any(map(symbol.same_as, defined)))
    used = tir.find(changed, tirx.Var)
    return None if any(any(map(s.same_as, used)) for s in undefined) else (changed, tensors)


def _quotient_sizes(function: PrimFunc) -> list[PrimExpr]:
    """Returns the distinct sizes of the parameters that are a quotient, or that and a constant."""
    found: list[PrimExpr] = []
    for size in _sizes_of(function):
        quotient, _ = _quotient_and_offset(size)
        is_new = not any(tvm_ffi.structural_equal(size, other) for other in found)
        if tir.kind(quotient) == "FloorDiv" and is_new:
            found.append(size)
    return found


def _quotient_and_offset(size: PrimExpr) -> tuple[PrimExpr, int]:
    has_offset = tir.kind(size) == "Add" and tir.kind(size.b) == "IntImm"
    return (size.a, int(size.b)) if has_offset else (size, 0)


def _with_ordered_symbols(function: PrimFunc) -> tuple[PrimFunc, list[int]]:
    """Puts the parameters that are no tensors in the order in which the shapes use them."""
    parameters, used = tir.parameters(function), _symbols_in(_sizes_of(function))
    scalars = [k for k, parameter in enumerate(parameters) if not tir.is_buffer(parameter)]

    def first_use(position: int) -> int:
        return next((k for k, each in enumerate(used) if each.same_as(parameters[position])), -1)

    moved = dict(zip(scalars, sorted(scalars, key=first_use), strict=True))
    positions = [moved.get(k, k) for k in range(len(parameters))]
    if positions == sorted(positions):
        return function, positions
    return tir.with_parameters(function, [parameters[k] for k in positions]), positions


def _sizes_of(function: PrimFunc) -> list[PrimExpr]:
    return [size for each in tir.parameters(function) for size in getattr(each, "shape", ())]


def _symbols_in(sizes: list[PrimExpr]) -> list[PrimExpr]:
    symbolic = (size for size in sizes if tir.kind(size) != "IntImm")
    return [symbol for size in symbolic for symbol in tir.find(size, tirx.Var)]
