"""Turns Dynamo's graph into one of ATen operators that change nothing in place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.export.exported_program import _override_composite_implicit_decomp
from torch.utils import _pytree as pytree

from ...errors import ModelError
from .fused_layers import DECOMPOSITIONS

Function = Callable[..., Any]

_NEEDS_GRADIENTS = (
    "It needs gradients. For inference, call it under torch.no_grad() or torch.inference_mode()."
)
_SHARES_MEMORY = "It writes to an input that shares its memory with another."
_aten = torch.ops.aten
# ONNX has these. PyTorch would take them apart, each in its own way for each kind of device.
_KEPT_WHOLE = (
    *(_aten.scaled_dot_product_attention.default, _aten.linear.default, _aten.matmul.default),
    *(_aten.layer_norm.default, _aten.group_norm.default, _aten.grid_sampler.default),
    *(_aten.max_pool2d.default, _aten.max_pool3d.default, _aten.pad.default),
    *(_aten.upsample_nearest1d.vec, _aten.upsample_nearest2d.vec, _aten.upsample_nearest3d.vec),
    *(_aten.upsample_linear1d.vec, _aten.upsample_bilinear2d.vec, _aten.upsample_trilinear3d.vec),
    *(_aten.upsample_bicubic2d.vec, _aten.lstm.input, _aten.gru.input, _aten.one_hot.default),
)


@dataclass(frozen=True)
class Traced:
    module: fx.GraphModule
    weights: frozenset[int]  # The arguments that are parameters or buffers.
    written: frozenset[int]  # Those to which AOTAutograd copies one of the graph's results.


def compile_as_aten(
    module: fx.GraphModule, examples: Sequence[Any], compiler: Callable[[Traced], Function]
) -> Function:
    """Returns a function that does what Dynamo's graph does, by calling the compiled ATen graph.

    AOTAutograd does the rest: it writes to the inputs that the graph changes, and applies autocast.
    """
    results = (
        node.meta.get("example_value") for node in module.graph.output_node().all_input_nodes
    )
    if torch.is_grad_enabled() and pytree.tree_any_only(
        torch.Tensor, lambda tensor: tensor.requires_grad, list(results)
    ):
        raise ModelError(_NEEDS_GRADIENTS)
    traced: list[Traced] = []

    def for_training(*_: object) -> Function:
        raise ModelError(_NEEDS_GRADIENTS)

    def for_inference(aten: fx.GraphModule, _: object) -> Function:
        found = TracingContext.get().fw_metadata
        written = frozenset(at for at, info in enumerate(found.input_info) if info.mutates_data)
        if written and len(found.input_info) != len(examples):  # It has merged some of them.
            raise ModelError(_SHARES_MEMORY)
        traced.append(Traced(aten, frozenset(found.static_input_indices), written))

        def call(arguments: list[Any]) -> Any:
            return compiled(*arguments)

        call._boxed_call = True  # type: ignore[attr-defined]
        return call

    trace = aot_autograd(
        fw_compiler=for_training, inference_compiler=for_inference, decompositions=DECOMPOSITIONS
    )
    ways = {**dict.fromkeys(_KEPT_WHOLE, _keep_whole), _aten.batch_norm.default: _batch_norm}
    with _override_composite_implicit_decomp(ways):
        whole: Function = trace(module, examples)
    compiled = compiler(traced[0])  # Only now, since the exporter runs AOTAutograd itself.
    return _refusing_shared_memory(whole, traced[0].written) if traced[0].written else whole


def _refusing_shared_memory(function: Function, written: frozenset[int]) -> Function:
    """Dynamo does not guard that inputs which were apart when it traced them still are."""

    def call(*arguments: Any) -> Any:
        storages = [x.untyped_storage().data_ptr() if torch.is_tensor(x) else 0 for x in arguments]
        if any(storages[at] and storages.count(storages[at]) > 1 for at in written):
            raise ModelError(_SHARES_MEMORY)
        return function(*arguments)

    return call


def _keep_whole(*_: object, **__: object) -> object:
    return NotImplemented


def _batch_norm(*arguments: object) -> Any:
    """On ROCm it would become `miopen_batch_norm`, which the exporter does not know."""
    return _aten.native_batch_norm(*arguments[:-1])[0]
