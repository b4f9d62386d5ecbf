"""Calls that PyTorch's ONNX exporter alone gets wrong or refuses."""

import torch
from torch import nn
from torch.nn import functional

from support.torch_backend import assert_matches, compiled

attention = functional.scaled_dot_product_attention


def test_attention_of_every_form():
    def forms(q, k, v, mask):
        return (
            attention(q, k, v, mask),
            attention(q, k, v, torch.zeros(mask.shape).masked_fill(~mask, -torch.inf)),
            attention(q, k, v, mask[:, :1]),
            attention(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True),
            attention(q, k[:1, :1], v[:1, :1], scale=0.3),
            attention(q[0], k[0], v[0], is_causal=True),
        )

    function = compiled(forms)
    q, k, v = torch.randn(2, 4, 3, 8), *torch.randn(2, 2, 4, 5, 8)
    mask = torch.ones(3, 5, dtype=torch.bool).tril()
    assert_matches(function, forms, q, k, v, mask)
    mask[1] = False  # After the first call, which is checked.
    assert_matches(function, forms, q, k, v, mask)


def test_the_fused_transformer_layers():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()

    def layers(x, padding):
        weighted = layer.self_attn(x, x, x, key_padding_mask=padding)
        return layer(x, src_key_padding_mask=padding), weighted

    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    assert_matches(compiled(layers), layers, torch.randn(2, 5, 8), padding)


def test_interpolation_takes_the_same_pixels_at_every_size(sessions):
    def resized(x, like):
        return (
            functional.interpolate(x, size=like.shape),
            functional.interpolate(x, scale_factor=2),
            functional.interpolate(x, scale_factor=(1.5, 0.29), mode="bilinear"),
            functional.interpolate(x, scale_factor=1.5, mode="bicubic", align_corners=True),
        )

    function = compiled(resized, dynamic=True)
    for old, new in [((6, 20), (9, 7)), ((14, 100), (46, 30)), ((26, 39), (22, 33))]:
        assert_matches(function, resized, torch.randn(1, 2, *old), torch.empty(new))
    assert len(sessions) == 1


def test_adaptive_pooling_compiles_once(sessions):
    def pooled(x):
        return (
            functional.adaptive_avg_pool2d(x, (7, 3)),
            functional.adaptive_avg_pool2d(x, (None, 1)),
            functional.adaptive_max_pool2d(x.round(), (3, 2), return_indices=True),
        )

    function = compiled(pooled, dynamic=True)
    for size in [(14, 12), (5, 17), (23, 4)]:
        assert_matches(function, pooled, torch.randn(2, 3, *size))
    assert len(sessions) == 1


def test_recurrent_layers_where_dynamo_may_trace_them():
    lstm, gru = nn.LSTM(4, 3, batch_first=True, bidirectional=True).eval(), nn.GRU(6, 2).eval()

    def layers(x):
        y, state = lstm(x)
        return gru(y), state

    with torch._dynamo.config.patch(allow_rnn=True):
        assert_matches(compiled(layers, fullgraph=True), layers, torch.randn(2, 3, 4))
