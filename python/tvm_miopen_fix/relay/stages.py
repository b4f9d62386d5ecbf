"""Rewrites the tensor expressions of each operator, before Relay fuses it with others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tvm import te, tir
from tvm.relay.backend import te_compiler

from ..tvm_compat.tir import kind, rewrite
from ..tvm_compat.types import PrimExpr, Stmt, Target, TvmObject
from .hooks import Tensors

Transform = Callable[[Stmt], Stmt]


def hook_stages(choose: Callable[[TvmObject, TvmObject, Target], Transform | None]) -> None:
    """`choose` gets an operator, its attributes and its target, and may give a rewrite."""
    stock_select = te_compiler.select_implementation

    @functools.wraps(stock_select)
    def select(
        op: TvmObject,
        attrs: TvmObject,
        inputs: Tensors,
        out_type: object,
        target: Target,
        *args: object,
        **kwargs: object,
    ) -> object:
        implementation, outputs = stock_select(op, attrs, inputs, out_type, target, *args, **kwargs)
        if outputs is not None and (transform := choose(op, attrs, target)):
            kept = [*inputs, *_read_by_scripts(outputs, inputs)]
            outputs = list(map(_Stages(kept, transform).rewritten, outputs))
        return implementation, outputs

    te_compiler.select_implementation = select


def _read_by_scripts(outputs: Tensors, inputs: Tensors) -> list[te.Tensor]:
    """Returns what a hybrid script depends on. It cannot be rebuilt, and TVM refuses a twin."""
    found, seen = [], {(tensor.op, is_read) for tensor in inputs for is_read in (False, True)}
    waiting = [(tensor, False) for tensor in outputs]
    while waiting:
        tensor, is_read = waiting.pop()
        if (tensor.op, is_read) not in seen:
            seen.add((tensor.op, is_read))
            found += [tensor] if is_read else []
            is_read |= kind(tensor.op) == "HybridOp"
            waiting += [(source, is_read) for source in tensor.op.input_tensors]
    return found


class _Stages:
    """The stages that compute one operator from `inputs`."""

    def __init__(self, inputs: Tensors, transform: Transform) -> None:
        self._replacements = {tensor.op: tensor.op for tensor in inputs}
        self._transform = transform

    def rewritten(self, tensor: te.Tensor) -> Any:
        if tensor.op not in self._replacements:
            self._replacements[tensor.op] = self._stage(tensor.op)
        return self._replacements[tensor.op].output(tensor.value_index)

    def _stage(self, stage: TvmObject) -> Any:
        labels = (stage.name, stage.tag, stage.attrs)
        if isinstance(stage, te.ComputeOp):
            values = [self._body(tir.Evaluate(value)).value for value in stage.body]
            if not _same(values, stage.body):
                return te._ffi_api.ComputeOp(*labels, stage.axis, _of_one_reduction(values))
        elif isinstance(stage, te.ExternOp):
            inputs, body = list(map(self.rewritten, stage.inputs)), self._body(stage.body)
            if inputs != list(stage.inputs) or not body.same_as(stage.body):
                buffers = (stage.input_placeholders, stage.output_placeholders)
                return te._ffi_api.ExternOp(*labels, inputs, *buffers, body)
        return stage

    def _body(self, body: Stmt) -> Stmt:
        def redirect(load: PrimExpr) -> PrimExpr:
            source = self.rewritten(load.producer)
            unchanged = source.op.same_as(load.producer.op)
            return load if unchanged else tir.ProducerLoad(source, load.indices)

        return self._transform(rewrite(body, (tir.ProducerLoad,), redirect))


def _of_one_reduction(values: Sequence[PrimExpr]) -> Sequence[PrimExpr]:
    """The results of a reduction must share its parts, and not only have equal ones."""
    first = values[0]
    if not isinstance(first, tir.Reduce):
        return values
    parts = (first.combiner, first.source, first.axis, first.condition)
    return [tir.Reduce(*parts, value.value_index, first.init) for value in values]


def _same(left: Sequence[PrimExpr], right: Sequence[PrimExpr]) -> bool:
    return all(a.same_as(b) for a, b in zip(left, right, strict=True))
