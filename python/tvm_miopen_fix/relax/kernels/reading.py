"""Recognises stages in TIR. What is not provably one raises `NotAStageError`."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import ml_dtypes
import numpy as np
import tvm
import tvm_ffi
from tvm import tirx

from ...offload.opaque_arithmetic import QUICK_MAX
from ...tvm_compat import tir
from ...tvm_compat.types import Buffer, PrimExpr, PrimFunc, Stmt
from . import builders, moments
from .stages import (
    DEEPEST_FORMULA,
    LAYER,
    SLICES,
    Combiner,
    Formula,
    Reduction,
    Stage,
    Tensor,
    copy_of,
)

_DTYPES = (
    *("bool", "float16", "bfloat16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_ROUNDED = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
# The operations that reduce, each with its neutral start. None: any start may be repeated.
_COMBINERS = {"Add": 0, "Mul": 1, **dict.fromkeys(("Min", "Max", QUICK_MAX, "And", "Or"))}
_TOO_DEEP = f"its formula nests more than {DEEPEST_FORMULA} operations"


class NotAStageError(Exception):
    """The statement is not of the form that `te.compute` gives."""


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise NotAStageError(reason)


class Reader:
    """Reads the statements of one function. Equal formulas come out as the same object."""

    def __init__(self) -> None:
        self._formulas: dict[Hashable, Formula] = {}
        self._variables: dict[PrimExpr, Formula] = {}
        self._tensors: dict[Buffer, Tensor] = {}
        self._sizes: dict[PrimExpr, Formula] = {}

    def tensor(self, buffer: Buffer) -> Tensor:
        if buffer not in self._tensors:
            dense = not buffer.strides and buffer.layout is None
            _require(dense and buffer.scope() == "global", "a buffer is not dense")
            _require(str(buffer.dtype) in _DTYPES, f"a buffer holds {buffer.dtype}")
            shape = tuple(map(self._size, buffer.shape))
            _require(not any(size.tensors or size.placeholders for size in shape), "a shape varies")
            self._tensors[buffer] = Tensor(str(buffer.dtype), shape, buffer)
        return self._tensors[buffer]

    def stages(self, function: PrimFunc) -> tuple[list[Stage], set[Tensor]]:
        """Returns a function's stages, which read only complete tensors, and its intermediates."""
        body, buffers = function.body, []
        if tir.kind(body) == "SBlockRealize" and body.block.name_hint == "root":
            _require(not body.block.match_buffers, "it has views of its buffers")
            body, buffers = body.block.body, body.block.alloc_buffers
        stages = [self.stage(statement) for statement in builders.statements(body)]
        intermediates = set(map(self.tensor, buffers))
        pending = intermediates.union(tensor for stage in stages for tensor in stage.outputs)
        for stage in stages:
            _require(
                pending.isdisjoint(stage.inputs) and pending.issuperset(stage.outputs),
                "it uses a buffer for more than one tensor",
            )
            pending.difference_update(stage.outputs)
        return self._with_slices(function, stages, intermediates)

    def _with_slices(
        self, function: PrimFunc, stages: list[Stage], intermediates: set[Tensor]
    ) -> tuple[list[Stage], set[Tensor]]:
        """Makes each result that has slices an intermediate, which one more stage stores."""
        slices = defaultdict(list)
        for buffer, whole, origin in function.attrs.get(SLICES, ()):
            result, start = self.tensor(buffer), tuple(map(int, origin))
            slices[result].append(
                Tensor(result.dtype, result.shape, None, self.tensor(whole), start)
            )
        for result, parts in slices.items():
            is_kept = any(map(result.stored.same_as, tir.parameters(function)))
            stages.append(copy_of(result, (*[replace(result)] * is_kept, *parts)))
        return stages, intermediates | set(slices)

    def stage(self, statement: Stmt) -> Stage:
        loops: dict[Formula, PrimExpr] = {}
        block = None
        while tir.kind(statement) in ("For", "SBlockRealize"):
            if tir.kind(statement) == "For":
                loops[self._enter_loop(statement)] = statement.extent
                statement = statement.body
            else:
                _require(block is None or block.init is None, "a reduction has inner blocks")
                block = self._enter_block(statement)
                statement = block.body
                _require(
                    block.init is None or tir.kind(statement) != "For",
                    "a reduction has an inner loop",
                )
        outputs, indices, values = self._stores(statement)
        axes = tuple(
            self._spatial_axis(index, size, loops)
            for index, size in zip(indices, outputs[0].stored.shape, strict=True)
        )
        _require(len({tensor.shape for tensor in outputs}) == 1, "the outputs differ in shape")
        if block is None or block.init is None:
            _require(not loops, "an element is written repeatedly")
            stage = Stage(outputs, axes, values)
        else:
            started, start_indices, identities = self._stores(block.init)
            _require(
                (started, start_indices) == (outputs, indices),
                "a reduction starts other elements than it updates",
            )
            _require(
                all(start.op == "constant" for start in identities),
                "a reduction starts from a computed value",
            )
            totals = tuple(self._make("load", t.dtype, indices, t) for t in outputs)
            read = self._moments if moments.ANNOTATION in block.annotations else self._combination
            terms, combiner = read(values, totals, identities)
            extents = tuple(map(self._formula, loops.values()))
            _require(
                not any(e.tensors or e.placeholders & loops.keys() for e in extents),
                "the length of a loop varies",
            )
            reduction, layer = (
                Reduction(tuple(loops), extents, combiner),
                block.annotations.get(LAYER),
            )
            stage = Stage(outputs, axes, terms, reduction, layer and str(layer))
        _require(set(outputs).isdisjoint(stage.inputs), "it reads its own output")
        return stage

    def _enter_loop(self, loop: Stmt) -> Formula:
        _require(loop.thread_binding is None, "it is scheduled already")
        _require(loop.step is None or _equal(loop.step, 1), "a loop has a step")
        axis, start = Formula("placeholder", tir.dtype_of(loop.loop_var)), self._formula(loop.min)
        from_zero = start.op == "constant" and start.number == 0
        position = axis if from_zero else self._make("Add", axis.dtype, (axis, start))
        self._variables[loop.loop_var] = position
        return axis

    def _enter_block(self, realize: Stmt) -> Stmt:
        block: Stmt = realize.block
        _require(
            tir.kind(realize.predicate) == "IntImm" and realize.predicate.value,
            "a block has a condition",
        )
        _require(not block.alloc_buffers and not block.match_buffers, "a block has buffers")
        for axis, value in zip(block.iter_vars, realize.iter_values, strict=True):
            self._variables[axis.var] = self._formula(value)
        return block

    def _stores(
        self, body: Stmt
    ) -> tuple[tuple[Tensor, ...], tuple[Formula, ...], tuple[Formula, ...]]:
        """Returns the tensors that `body` stores to, their common indices, and the values."""
        stores: list[Stmt] = []
        for statement in builders.statements(body):
            if tir.kind(statement) == "Bind" and not stores:
                self._variables[statement.var] = self._formula(statement.value)
            else:
                _require(
                    tir.kind(statement) == "BufferStore",
                    f"it has a statement of the kind {tir.kind(statement)}",
                )
                stores.append(statement)
        indices = {tuple(map(self._formula, store.indices)) for store in stores}
        tensors = tuple(self.tensor(store.buffer) for store in stores)
        _require(
            len(indices) == 1 and len(set(tensors)) == len(tensors),
            "its stores differ in their indices",
        )
        for store in stores[1:]:  # It would see what the first has just written.
            loaded = [n for n in tir.find(store.value) if tir.kind(n) == "BufferLoad"]
            read = {self.tensor(tir.buffer_of(load)) for load in loaded}
            _require(read.isdisjoint(tensors), "stores depend on each other")
        return tensors, indices.pop(), tuple(self._formula(store.value) for store in stores)

    def _spatial_axis(
        self, index: Formula, size: PrimExpr, loops: dict[Formula, PrimExpr]
    ) -> Formula:
        """Returns the loop that covers one axis of the output, and takes it out of `loops`."""
        while index.op == "Cast" and index.dtype == "int64":
            (index,) = index.operands
        if index.op == "constant" and index.number == 0 and _equal(size, 1):
            return Formula("placeholder", index.dtype)
        _require(index in loops and _equal(loops.pop(index), size), "it fills part of a buffer")
        return index

    def _combination(
        self, updates: Sequence[Formula], totals: Sequence[Formula], starts: tuple[Formula, ...]
    ) -> tuple[tuple[Formula, ...], Combiner]:
        """Separates the terms from the operation that adds them to the totals."""
        terms = []
        for update, total, start in zip(updates, totals, starts, strict=True):
            known = update.op == "Select" or (
                update.op in _COMBINERS and _COMBINERS[update.op] in (None, start.number)
            )
            others = [operand for operand in update.operands[-2:] if operand is not total]
            _require(known and len(others) == 1, "it reduces with an unknown operation")
            terms += others
        left, right = (tuple(Formula("placeholder", total.dtype) for total in totals) for _ in "lr")
        placeholders = dict(zip((*totals, *terms), (*left, *right), strict=True))
        _require(len(placeholders) == 2 * len(totals), "a term is used twice")
        results = tuple(self._replaced(update, placeholders) for update in updates)
        closed = all(not r.tensors and r.placeholders <= {*left, *right} for r in results)
        _require(closed, "the combiner uses more than its operands")
        return tuple(terms), Combiner(left, right, results, starts)

    def _moments(
        self, updates: Sequence[Formula], totals: Sequence[Formula], starts: tuple[Formula, ...]
    ) -> tuple[tuple[Formula, ...], Combiner]:
        samples = _loads(updates[1]) - set(totals)
        _require(len(samples) == 1, "it takes the moments of several tensors")
        dtype = totals[0].dtype
        operands = [tirx.Var("operand", dtype) for _ in range(6)]
        placeholders = tuple(Formula("placeholder", dtype) for _ in operands)
        self._variables.update(zip(operands, placeholders, strict=True))
        results = tuple(map(self._formula, moments.merge(operands[:3], operands[3:])))
        terms = (Formula("constant", dtype, number=1), samples.pop(), starts[2])
        return terms, Combiner(placeholders[:3], placeholders[3:], results, starts)

    def _replaced(self, formula: Formula, by: dict[Formula, Formula]) -> Formula:
        if formula in by or not formula.operands:
            return by.get(formula, formula)
        operands = tuple(self._replaced(operand, by) for operand in formula.operands)
        return self._make(formula.op, formula.dtype, operands, formula.tensor)

    def _make(
        self, op: str, dtype: str, operands: tuple[Formula, ...], tensor: Tensor | None = None
    ) -> Formula:
        new = Formula(op, dtype, operands, tensor=tensor)
        _require(new.depth <= DEEPEST_FORMULA, _TOO_DEEP)
        return self._formulas.setdefault((op, dtype, operands, tensor), new)

    def _size(self, size: PrimExpr) -> Formula:
        """Reads a size once. Deep in a network it is a long expression, which buffers share."""
        if (formula := self._sizes.get(size)) is None:
            formula = self._sizes[size] = self._formula(size)
        return formula

    def _formula(self, node: PrimExpr, depth: int = 0) -> Formula:
        _require(depth <= DEEPEST_FORMULA, _TOO_DEEP)
        read = functools.partial(self._formula, depth=depth + 1)
        kind, dtype = tir.kind(node), tir.dtype_of(node)
        _require(dtype in _DTYPES, f"it computes with {dtype}")
        if kind == "Var":
            return self._variables.setdefault(node, Formula("parameter", dtype, variable=node))
        if kind in ("IntImm", "FloatImm"):
            number = float(_ROUNDED[dtype](node.value)) if dtype in _ROUNDED else node.value
            constant = Formula("constant", dtype, number=number)
            return self._formulas.setdefault((dtype, repr(number)), constant)
        if kind == "Let":
            self._variables[node.var] = read(node.value)
            return read(node.body)
        if kind == "BufferLoad":
            indices = tuple(map(read, node.indices))
            return self._make("load", dtype, indices, self.tensor(tir.buffer_of(node)))
        op, operands = _operation(node)
        if op == "likely":
            return read(operands[0])
        return self._make(op, dtype, tuple(map(read, operands)))


def _operation(node: PrimExpr) -> tuple[str, Sequence[PrimExpr]]:
    name, operands = tir.operation(node)
    if operands and tir.kind(node) != "Call":
        return name, operands
    _require(tir.kind(node) == "Call" and isinstance(node.op, tvm.ir.Op), f"it has a {name}")
    effect = node.op.get_attr("TCallEffectKind")
    _require(effect is not None and int(effect) <= tir.PURE, f"it calls {name}")
    special = {"if_then_else": "if", "likely": "likely"}
    return special.get(name.rpartition(".")[2], name), operands


def _loads(formula: Formula) -> set[Formula]:
    return {formula} if formula.op == "load" else set().union(*map(_loads, formula.operands))


def _equal(left: PrimExpr, right: PrimExpr | int) -> bool:
    if tir.kind(left) == "IntImm" and (isinstance(right, int) or tir.kind(right) == "IntImm"):
        return int(left) == int(right)
    return bool(
        tvm_ffi.structural_equal(left, right)
        or tir.analysis().Analyzer().can_prove_equal(left, right)
    )
