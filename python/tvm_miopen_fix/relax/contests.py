"""Gives each layer its tiled kernels, and where a library competes, calls the runtime's contest.

docs/dev/formats.md has the call and its description.
"""

import hashlib
import itertools
import json
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import tvm_ffi
from tvm import relax, tirx

from ..offload.convolution import Convolution
from ..offload.products import LAYER_FUNCTION
from ..offload.report import Decision, plain_sizes, record
from ..support import progress
from ..tvm_compat import ir, tir
from ..tvm_compat.types import (
    BlockBuilder,
    Buffer,
    Expr,
    IRModule,
    PrimExpr,
    PrimFunc,
    Stmt,
    Target,
    TvmObject,
)
from .amdgpu.parallel import STANDS_ALONE, start_building
from .kernels.attention.parts import ATTENTION, Attention, attention_in
from .kernels.attention.variants import attention_kernels, sample_kernel
from .kernels.lowering import lower
from .kernels.scheduling import describe, rocm_target_of, with_kernels
from .kernels.stages import LAYER, Tensor
from .kernels.tiled.layers import Layer, plain_layer_in
from .kernels.tiled.library_side import LibrarySide
from .kernels.tiled.variants import tiled_kernels
from .numerics.flags import flag_count
from .rewriting import effect, rewrite_bindings


@dataclass(frozen=True)
class _Scheduled:
    """What a call of a layer's function becomes."""

    decision: Decision
    callee: Expr
    leading: Sequence[Expr] = ()  # Operands in front of the call's own.


@dataclass(frozen=True)
class _Kernels:
    """The functions of a layer, which also serve those that differ only in their description."""

    tilings: tuple[str, ...]
    functions: Sequence[Expr]
    fields: Mapping[str, object]  # For the description of a contest.


def schedule_layers(mod: IRModule) -> IRModule:
    """Runs once tensors are allocated. It leaves all other functions to `schedule_kernels`."""
    waiting = {name for name, function in mod.functions_items() if _may_be_a_layer(function)}
    done: dict[Expr, _Scheduled | None] = {}
    generated: dict[object, _Kernels] = {}

    def scheduled(builder: BlockBuilder, name: Expr) -> _Scheduled | None:
        if (layer := attention_in(mod[name]) or plain_layer_in(mod[name])) is None:
            return None
        function = mod[name].without_attr("global_symbol").with_attr(STANDS_ALONE, True)
        if (key := _without_description(function, layer)) not in generated:
            generated[key] = _generate(builder, name.name_hint, function, layer)
        return _call_of(generated[key], function, layer)

    def changed(builder: BlockBuilder, binding: TvmObject) -> TvmObject:
        if (call := ir.kernel_call(binding.value)) is None or call[0] not in waiting:
            return binding
        name, operands = call
        if name not in done:
            progress.report("Generating layers", len(done), len(waiting))
            done[name] = scheduled(builder, name)
        if (known := done[name]) is None:
            return binding
        record(known.decision)
        return effect(builder, relax.Call(known.callee, [*known.leading, *operands]), binding)

    if not waiting:
        return mod
    return rewrite_bindings(mod, lambda builder, _, block: [changed(builder, b) for b in block])


def _may_be_a_layer(function: PrimFunc) -> bool:
    if rocm_target_of(function) is None:
        return False
    blocks = tir.blocks_in(function.body)
    return ATTENTION in function.attrs or any(LAYER in block.annotations for block in blocks)


def _without_description(function: PrimFunc, layer: Layer | Attention) -> object:
    """Returns a key that is equal for one layer at several scales, as in a feature pyramid."""
    note, blank = str(layer.note), str(replace(layer.note, description=""))
    plain = tir.rewrite_with_shapes(
        function.without_attr(LAYER), (str,), lambda text: blank if text == note else text
    )
    return function if plain is None else tvm_ffi.StructuralKey(plain)


def _generate(
    builder: BlockBuilder, name: str, function: PrimFunc, layer: Layer | Attention
) -> _Kernels:
    target = cast(Target, rocm_target_of(function))

    def added(prefix: str, body: Stmt, *leading: Buffer | PrimExpr) -> Expr:
        scheduled = with_kernels(function, tir.in_root_block(body))
        extended = tir.with_parameters(scheduled, [*leading, *tir.parameters(function)])
        added_name: Expr = builder.add_func(extended, f"{prefix}_{name}")
        start_building(added_name, extended)
        return added_name

    choice = tirx.Var("choice", "int64") if layer.note.contested else None
    if isinstance(layer, Attention):
        tilings, kernels = attention_kernels(layer, target, choice)
    else:
        tilings, kernels = tiled_kernels(layer, target, choice)
    if choice is None:
        return _Kernels(tilings, [added("tiled", kernels)], {})
    functions = [added("tiled", kernels, choice)]
    if isinstance(layer, Attention):
        fields = _attention_fields(function, layer)
        functions.append(added("sample", sample_kernel(layer)))
    else:
        library = LibrarySide(layer)
        fields = _library_fields(function, layer, library)
        if library.stages:
            epilogue = lower(library.stages, layer.intermediates, describe(target))
            functions.append(added("epilogue", epilogue, library.output.stored))
    return _Kernels(tilings, functions, fields)


def _call_of(kernels: _Kernels, function: PrimFunc, layer: Layer | Attention) -> _Scheduled:
    note, tilings = layer.note, kernels.tilings
    is_own = not note.contested
    decision = Decision(note.operator, note.description, own_kernel=is_own, tilings=tilings)
    if is_own:
        return _Scheduled(decision, kernels.functions[0])
    identity = f"{tvm_ffi.structural_hash(function, map_free_vars=True)} {note} {tilings}"
    description = {
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],
        "name": f"{note.operator} {plain_sizes(note.description)}",
        **kernels.fields,
        "flags": flag_count(function),
        "tilings": tilings,
    }
    text = relax.utils.convert_to_expr(json.dumps(description))
    return _Scheduled(decision, relax.ExternFunc(LAYER_FUNCTION), [text, *kernels.functions])


def _library_fields(function: PrimFunc, layer: Layer, library: LibrarySide) -> dict[str, object]:
    note, position = layer.note, partial(_position, function)

    def origin(result: Tensor) -> list[int]:
        return list(map(operator.sub, result.origin or itertools.repeat(0), library.origin))

    return {
        "operator": "conv" if isinstance(note.operation, Convolution) else "matmul",
        "integers": note.operation.packed_arguments(),
        "operands": list(map(position, layer.operands)),
        "sums": note.dtype,
        "epilogue": bool(library.stages),
        "results": [{"argument": position(r), "origin": origin(r)} for r in layer.last.outputs],
    }


def _attention_fields(function: PrimFunc, attention: Attention) -> dict[str, object]:
    position = partial(_position, function)
    return {
        "operator": "attention",
        "integers": [],
        "operands": [position(stage.inputs[0]) for stage in attention.operands[:2]],
        "sums": attention.dtype,
        "epilogue": False,
        "results": [{"argument": position(r), "origin": []} for r in attention.last.outputs],
    }


def _position(function: PrimFunc, tensor: Tensor) -> int:
    parameters = tir.parameters(function)
    return next(k for k, parameter in enumerate(parameters) if parameter.same_as(tensor.stored))
