"""Lets the kernels before a concatenation write straight into its result, where one is a layer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from tvm import relax, te, tirx, topi

from ...tvm_compat import ir, tir
from ...tvm_compat.types import BlockBuilder, Expr, IRModule, PrimFunc, TvmObject
from ..kernels import launches
from ..kernels.attention.parts import ATTENTION
from ..kernels.reading import NotAStageError, Reader
from ..kernels.scheduling import rocm_target_of
from ..kernels.stages import LAYER, SLICES
from ..rewriting import Rewriter, effect, rewrite_bindings

_AXIS = "tvm_miopen_fix.concat_axis"  # An attribute of the concatenations that will go.


def keep_concat_apart(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. Or the concatenation would take the epilogues from their layers."""
    if ir.operator_name(call) != "concat" or (whole := ir.tensor_info(call)) is None:
        return None
    parts = getattr(rewriter.definition(call.args[0]), "fields", ())
    if call.attrs.axis is None or len(parts) < 2 or not all(map(ir.tensor_info, parts)):
        return None
    axis = int(call.attrs.axis) % len(whole.shape)

    def fits(part: Expr) -> bool:
        shape = list(ir.known_info(part).shape)
        length, shape[axis] = shape[axis], whole.shape[axis]
        return isinstance(length, int) and length > 0 and ir.same_sizes(shape, whole.shape)

    if not all(map(fits, parts)) or not any(_follows_layer(part, rewriter) for part in parts):
        return None
    return rewriter.builder_.call_te(
        lambda *tensors: topi.concatenate(tensors, axis),
        *map(rewriter.current, parts),
        primfunc_name_hint="concatenate",
        primfunc_attrs={_AXIS: axis, **ir.NOT_FUSED},
    )


def _follows_layer(part: Expr, rewriter: Rewriter) -> bool:
    """Tells whether only operators that keep the shape lie between a layer and `part`."""
    shape, seen, unvisited = ir.known_info(part).shape, {part}, [part]
    while unvisited:
        source = rewriter.definition(unvisited.pop())
        if ir.operator_name(source) == "call_tir":
            if LAYER in rewriter.kernel(source).attrs:
                return True
            operands = source.args[1].fields
        else:
            operands = source.args if ir.operator_name(source) else ()
        for operand in operands:
            info = ir.tensor_info(operand)
            if operand not in seen and info and ir.same_sizes(info.shape, shape):
                seen.add(operand)
                unvisited.append(operand)
    return False


def write_into_concats(mod: IRModule) -> IRModule:
    """Removes those concatenations, once tensors are allocated. A part with no kernel is copied."""
    if not any(_AXIS in function.attrs for function in mod.functions.values()):
        return mod
    return rewrite_bindings(mod, lambda *block: _Block(mod, *block).rewritten())


@dataclass
class _Call:
    """A call of a kernel that may still gain and lose results."""

    name: str
    function: PrimFunc
    operands: list[Expr]
    is_changed: bool = False

    def can_write_slice(self, result: Expr) -> bool:
        function = self.function
        if (
            not rocm_target_of(function)
            or _AXIS in function.attrs
            or launches.MARK in function.attrs
            or ATTENTION in function.attrs
        ):
            return False
        # A function for any size learns that from its own result.
        own = tir.parameters(function)[self._position(result)]
        axes = zip(own.shape, ir.known_info(result).shape, strict=True)
        if any(isinstance(size, int) and tir.kind(length) != "IntImm" for length, size in axes):
            return False
        try:
            Reader().stages(function)
        except NotAStageError:
            return False
        return True

    def write_slice(self, result: Expr, whole: Expr, origin: Sequence[int]) -> None:
        parameters = tir.parameters(self.function)
        own = parameters[self._position(result)]
        axes = zip(own.shape, ir.known_info(whole).shape, strict=True)
        shape = [tir.int64(size) if isinstance(size, int) else part for part, size in axes]
        buffer = tirx.decl_buffer(shape, own.dtype, "whole", layout=None)
        slices = [*self.function.attrs.get(SLICES, ()), [own, buffer, list(origin)]]
        function = tir.with_parameters(self.function, [*parameters, buffer])
        self.function = function.with_attr(SLICES, slices).without_attr("global_symbol")
        self.operands.append(whole)
        self.is_changed = True

    def drop(self, result: Expr) -> None:
        parameters, position = tir.parameters(self.function), self._position(result)
        del parameters[position], self.operands[position]
        self.function = tir.with_parameters(self.function, parameters)

    def _position(self, result: Expr) -> int:
        return next(k for k, operand in enumerate(self.operands) if operand.same_as(result))


class _Block:
    def __init__(
        self, mod: IRModule, builder: BlockBuilder, function: Expr, bindings: list[TvmObject]
    ) -> None:
        self._builder, self._bindings = builder, bindings
        self._uses = _count_uses(function.body)
        self._allocations: dict[Expr, int] = {}  # Each by the position of its binding.
        self._names: dict[Expr, Expr] = {}  # The allocation for which a variable stands.
        self._calls: dict[int, _Call] = {}
        self._writers: dict[Expr, int] = {}  # The first call that gets an allocation writes it.
        for position, binding in enumerate(bindings):
            if ir.operator_name(binding.value) == "builtin.alloc_tensor":
                self._allocations[binding.var] = position
            elif isinstance(binding.value, relax.Var) and binding.value in self._allocations:
                self._names[binding.var] = binding.value
            elif (call := ir.kernel_call(binding.value)) is not None:
                self._calls[position] = _Call(call[0].name_hint, mod[call[0]], call[1])
                for operand in filter(self._allocations.__contains__, call[1]):
                    self._writers.setdefault(operand, position)
        # What takes the place of each binding: other bindings, and calls.
        self._places: list[list[TvmObject | _Call]] = [
            [self._calls.get(position, binding)] for position, binding in enumerate(bindings)
        ]

    def rewritten(self) -> list[TvmObject]:
        taken = Counter[Expr]()
        for position, call in self._calls.items():
            if _AXIS in call.function.attrs and rocm_target_of(call.function):
                taken.update(self._replace(position, call))
        for position, binding in enumerate(self._bindings):
            if binding.var in taken and self._uses[binding.var] == 1:
                allocation = self._names[binding.var]
                self._calls[self._writers[allocation]].drop(allocation)
                self._places[position].remove(binding)
                self._places[self._allocations[allocation]].pop()
        return [
            self._bound(step, binding) if isinstance(step, _Call) else step
            for binding, place in zip(self._bindings, self._places, strict=True)
            for step in place
        ]

    def _replace(self, position: int, concat: _Call) -> set[Expr]:
        """Returns the parts whose own kernels now write into the result."""
        *parts, whole = filter(ir.tensor_info, concat.operands)
        axis, origin = int(concat.function.attrs[_AXIS]), [0] * len(ir.known_info(whole).shape)
        self._places[position], first, taken = [], self._allocations[whole], set()
        for part in parts:
            allocation = self._names.get(part, part)
            writer = self._calls.get(self._writers.get(allocation, -1))
            if writer and writer.can_write_slice(allocation):
                writer.write_slice(allocation, whole, origin)
                first = min(first, self._allocations[allocation])
                taken.add(part)
            else:
                self._places[position].append(_copy(part, whole, origin))
            origin[axis] += int(ir.known_info(part).shape[axis])
        self._places[first].insert(0, self._places[self._allocations[whole]].pop())
        return taken

    def _bound(self, call: _Call, binding: TvmObject) -> TvmObject:
        if not call.is_changed:
            return binding
        kernel = self._builder.add_func(call.function, call.name)
        return effect(self._builder, kernel(*call.operands), binding)


def _count_uses(body: Expr) -> Counter[Expr]:
    """Returns how many bindings read each variable, also in branches. The result is one more."""
    uses = Counter[Expr](relax.analysis.free_vars(body.body))
    for binding in (binding for block in body.blocks for binding in block.bindings):
        if isinstance(choice := binding.value, relax.If):
            uses.update([choice.cond])
            uses += _count_uses(choice.true_branch) + _count_uses(choice.false_branch)
        else:
            uses.update(relax.analysis.free_vars(binding.value))
    return uses


def _copy(part: Expr, whole: Expr, origin: Sequence[int]) -> _Call:
    info = ir.known_info(part)
    shape = [tir.int64(s) if isinstance(s, int) else tir.size_symbol("size") for s in info.shape]
    source = te.placeholder(shape, info.dtype)
    result = relax.Var("result", info.as_type())
    function = cast(PrimFunc, te.create_prim_func([source, topi.identity(source)]))
    call = _Call("copy", function, [part, result])
    call.write_slice(result, whole, origin)
    call.drop(result)
    return call
