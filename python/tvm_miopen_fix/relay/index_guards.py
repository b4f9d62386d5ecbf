"""Guards and checks the indices of each operator before Relay fuses it with others."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tvm import relay, te, tir
from tvm.relay.backend import te_compiler

from ..offload.index_guards import guard_indices
from ..tvm_compat.tir import rewrite
from ..tvm_compat.types import IRModule, PrimExpr, Stmt, Target, TvmObject
from .flags import lowering_checks
from .hooks import Tensors

# These take indices from their caller. The other operators clamp theirs, or compute them.
_INDEXING = {
    *("adv_index", "gather", "gather_nd", "invert_permutation", "reverse_sequence", "take"),
    *("scatter_elements", "scatter_nd", "sparse_to_dense", "dyn.sparse_to_dense"),
    *("nn.nll_loss", "nn.sparse_add", "nn.sparse_dense"),
    *("image.crop_and_resize", "vision.roi_align", "vision.roi_pool"),
}


def checking_indices(mod: IRModule) -> AbstractContextManager[None]:
    """Returns the context to compile a module in. Without indices, that is the caller's own."""
    found: list[TvmObject] = []
    for function in mod.functions.values():
        if isinstance(function, relay.Function):
            relay.analysis.post_order_visit(function, found.append)
    calls = (expr for expr in found if isinstance(expr, relay.Call))
    return lowering_checks() if any(_is_indexing(c.op, c.attrs) for c in calls) else nullcontext()


def _is_indexing(op: TvmObject, attrs: TvmObject) -> bool:
    name = getattr(op, "name", None)
    return name in _INDEXING and (name != "take" or attrs.mode == "fast")


def install() -> None:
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
        if outputs is not None and target.kind.name == "rocm":
            node = op.name if _is_indexing(op, attrs) else None
            outputs = list(map(_Stages(inputs, node).guarded, outputs))
        return implementation, outputs

    te_compiler.select_implementation = select


class _Stages:
    """The stages that compute one operator from `inputs`. With a `node`, they check indices."""

    def __init__(self, inputs: Tensors, node: str | None) -> None:
        self._node = node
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

        return guard_indices(rewrite(body, (tir.ProducerLoad,), redirect), self._node)


def _same(left: Sequence[PrimExpr], right: Sequence[PrimExpr]) -> bool:
    return all(a.same_as(b) for a, b in zip(left, right, strict=True))
