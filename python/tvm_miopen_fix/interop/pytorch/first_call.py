"""Compares a compiled graph's first result with PyTorch's own.

The ONNX exporter has thousands of translations, and some of them silently ignore an argument.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from .nodes import value_of
from .tracing import Function

# Shares of a tensor's norm. They are far above rounding, since a false alarm costs the GPU.
_TOLERANCE, _TOLERANCE_IN_HALF_PRECISION = 2e-3, 0.1
_SMALLEST_SCALE = 0.01  # Elements below it may be all that is left of a cancellation.
_MOST_UNEQUAL_INTEGERS = 0.01


def checked_once(
    compiled: Function, module: fx.GraphModule, fp16: bool, give_up: Callable[[str], None]
) -> Function:
    """Returns `compiled`, which gives way to `module` for good if their first results differ."""
    types = {tensor.dtype for node in module.graph.nodes for tensor in _tensors_of(node)}
    in_half_precision = fp16 or not types.isdisjoint((torch.float16, torch.bfloat16))
    if in_half_precision and any(map(_decides, module.graph.nodes)):
        return compiled
    tolerance = _TOLERANCE_IN_HALF_PRECISION if in_half_precision else _TOLERANCE
    chosen: Function | None = None

    def call(*arguments: Any) -> Any:
        nonlocal chosen
        if chosen is not None:
            return chosen(*arguments)
        results, expected = compiled(*arguments), module(*arguments)
        if all(_agree(*pair, tolerance) for pair in zip(results, expected, strict=True)):
            chosen = compiled
            return results
        chosen = module
        give_up("Its first result differed from PyTorch's. Please report this.")
        return expected

    return call


def _tensors_of(node: fx.Node) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value_of(node)) if torch.is_tensor(leaf)]


def _decides(node: fx.Node) -> bool:
    """Tells whether rounding can change a node's result altogether, as it can that of `topk`."""
    operands = (tensor for source in node.all_input_nodes for tensor in _tensors_of(source))
    return any(tensor.is_floating_point() for tensor in operands) and not all(
        tensor.is_floating_point() for tensor in _tensors_of(node)
    )


def _agree(result: Any, expected: Any, tolerance: float) -> bool:
    if not torch.is_tensor(expected):
        return bool(result == expected)
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return False
    if not expected.is_floating_point():
        return bool((result != expected).sum() <= _MOST_UNEQUAL_INTEGERS * expected.numel())
    finite = expected.isfinite()
    result, expected = result[finite].double(), expected[finite].double()
    scale = expected.norm() + _SMALLEST_SCALE * expected.numel() ** 0.5
    return bool((result - expected).norm() <= tolerance * scale)
