"""Takes apart the operators that `torch.nn`'s transformer layers call for inference.

The ONNX exporter does not know them, since the layers avoid them during `torch.export`.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

_PADDING_OF_KEYS = 1  # The kind of mask that has the shape [batch, keys].


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_kind: int | None = None,
) -> tuple[Tensor, Tensor]:
    if query is key is value:
        projected = functional.linear(query, in_weight, in_bias).chunk(3, -1)
    else:
        operands = (query, key, value), in_weight.chunk(3), in_bias.chunk(3)
        projected = tuple(map(functional.linear, *operands))
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in projected)
    visible = None if mask is None else mask == 0
    if visible is not None and mask_kind == _PADDING_OF_KEYS:
        visible = visible[:, None, None]
    if need_weights:
        scores = (q * q.size(-1) ** -0.5) @ k.transpose(2, 3)
        weights = (scores if visible is None else scores.where(visible, -math.inf)).softmax(-1)
        attended, weights = weights @ v, weights.mean(1) if average_weights else weights
    else:
        attended = functional.scaled_dot_product_attention(q, k, v, visible)
        weights = q.new_empty(0)
    return functional.linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    epsilon: float,
    first_scale: Tensor,
    first_shift: Tensor,
    second_scale: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_kind: int | None = None,
) -> Tensor:
    def attend(y: Tensor) -> Tensor:
        weights = in_weight, in_bias, out_weight, out_bias
        return _multi_head_attention(
            y, y, y, width, heads, *weights, mask, need_weights=False, mask_kind=mask_kind
        )[0]

    def feed_forward(y: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        hidden = activation(functional.linear(y, up_weight, up_bias))
        return functional.linear(hidden, down_weight, down_bias)

    steps = (attend, first_scale, first_shift), (feed_forward, second_scale, second_shift)
    for step, scale, shift in steps:
        if norm_first:
            x = x + step(functional.layer_norm(x, [width], scale, shift, epsilon))
        else:
            x = functional.layer_norm(x + step(x), [width], scale, shift, epsilon)
    return x


DECOMPOSITIONS = {
    torch.ops.aten._native_multi_head_attention.default: _multi_head_attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
