"""Guards the indices of each operator before Relay fuses it with others."""

import functools
from collections.abc import Sequence
from typing import Any

from tvm import te, tir
from tvm.relay.backend import te_compiler

from ..offload.index_guards import guard_indices
from ..tvm_compat.tir import rewrite
from ..tvm_compat.types import PrimExpr, Stmt, Target, TvmObject
from .hooks import Tensors


def install() -> None:
    stock_select = te_compiler.select_implementation

    @functools.wraps(stock_select)
    def select(
        op: object,
        attrs: object,
        inputs: Tensors,
        out_type: object,
        target: Target,
        *args: object,
        **kwargs: object,
    ) -> object:
        implementation, outputs = stock_select(op, attrs, inputs, out_type, target, *args, **kwargs)
        if outputs is not None and target.kind.name == "rocm":
            outputs = list(map(_Stages(inputs).guarded, outputs))
        return implementation, outputs

    te_compiler.select_implementation = select


class _Stages:
    """The stages that compute one operator from `inputs`."""

    def __init__(self, inputs: Tensors) -> None:
        self._replacements = {tensor.op: tensor.op for tensor in inputs}

    def guarded(self, tensor: te.Tensor) -> Any:
        if tensor.op not in self._replacements:
            self._replacements[tensor.op] = self._guarded_stage(tensor.op)
        return self._replacements[tensor.op].output(tensor.value_index)

    def _guarded_stage(self, stage: TvmObject) -> Any:
        labels = (stage.name, stage.tag, stage.attrs)
        if isinstance(stage, te.ComputeOp):
            values = [self._guarded_body(tir.Evaluate(value)).value for value in stage.body]
            if not _same(values, stage.body):
                return te._ffi_api.ComputeOp(*labels, stage.axis, values)
        elif isinstance(stage, te.ExternOp):
            inputs, body = list(map(self.guarded, stage.inputs)), self._guarded_body(stage.body)
            if inputs != list(stage.inputs) or not body.same_as(stage.body):
                buffers = (stage.input_placeholders, stage.output_placeholders)
                return te._ffi_api.ExternOp(*labels, inputs, *buffers, body)
        return stage

    def _guarded_body(self, body: Stmt) -> Stmt:
        def redirect(load: PrimExpr) -> PrimExpr:
            source = self.guarded(load.producer)
            unchanged = source.op.same_as(load.producer.op)
            return load if unchanged else tir.ProducerLoad(source, load.indices)

        return guard_indices(rewrite(body, (tir.ProducerLoad,), redirect))


def _same(left: Sequence[PrimExpr], right: Sequence[PrimExpr]) -> bool:
    return all(a.same_as(b) for a, b in zip(left, right, strict=True))
