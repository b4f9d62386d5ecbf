"""What ONNX Runtime's optimisers and quantizers write. The casts only give the results a type."""

import numpy as np
from onnx import TensorProto

from ..table import case

F32, MS = np.float32, {"domain": "com.microsoft"}


def typed(net, *results):
    return [net.Cast(result, to=net.type) for result in results]


def padding(net, shape, *lengths):
    return net.input(shape, lambda s: np.int32(np.arange(s[1]) < np.c_[list(lengths)]))


@case
def fused_convolutions(net):
    x, weights = net.normal("1 2 h=5 w=5"), (net.weights(2, 2, 3, 3), net.weights(2))
    options = {"pads": [1] * 4, **MS}
    return typed(
        net,
        net.FusedConv(x, *weights, x, activation="Clip", activation_params=[-1.0, 3.0], **options),
        net.FusedConv(x, *weights, activation="HardSigmoid", activation_params=[0.1, 0.4], **MS),
    )


@case
def fused_products(net):
    x, weights = net.normal("n=3 8"), (net.weights(4, 8), net.weights(4))
    options = {"activation": "ScaledTanh", "activation_alpha": 2.0, "activation_beta": 0.25}
    left, right = net.normal("t=5 2 3 4"), net.normal("2 3 6 4")
    return typed(
        net,
        net.FusedGemm(x, *weights, transB=1, beta=0.5, **options, **MS),
        net.QuickGelu(net.FusedMatMul(left, right, transBatchA=1, transB=1, alpha=0.3, **MS), **MS),
        net.Gelu(x, **MS),
    )


@case
def simplified_norms(net):
    x, skip, scale = net.normal("2 t=3 16"), net.normal("1 t=3 16"), net.weights(16)
    result, _, _, total = net.SkipSimplifiedLayerNormalization(
        x, skip, scale, net.weights(16), outputs=4, **MS
    )
    return typed(net, result, total, net.SimplifiedLayerNormalization(x, scale, epsilon=0.1))


def projection(net):
    return net.weights(16, 48, spread=0.2), net.weights(48, spread=0.1)


@case
def bert_with_an_empty_sentence(net):
    """The optimiser writes the lowest float as the mask's value, which gives equal weights."""
    ids, segments = (net.integers("2 t=6", 0, count, np.int32) for count in (20, 2))
    weights = *(net.weights(rows, 16) for rows in (20, 8, 2)), net.weights(16), net.weights(16)
    x, lengths, total = net.EmbedLayerNormalization(
        ids, segments, *weights, padding(net, "2 t=6", 4, 0), outputs=3, **MS
    )
    options = {"num_heads": 2, "mask_filter_value": float(np.finfo(F32).min)}
    return typed(net, net.Attention(x, *projection(net), lengths, **options, **MS), total)


@case
def causal_self_attention_with_a_cache(net):
    ends_and_starts, past = net.given(np.int32([7, 5, 2, 0])), net.normal("2 2 2 4 8")
    operands = net.normal("2 3 16"), *projection(net), ends_and_starts, past
    return typed(net, *net.Attention(*operands, num_heads=2, unidirectional=1, outputs=2, **MS))


@case
def multi_head_attention(net):
    inputs = net.normal("2 q=3 16"), net.normal("2 k=5 16"), net.normal("2 k=5 8"), net.weights(40)
    masks = padding(net, "2 k=5", 2, 9), net.normal("1 2 q=3 k=5")
    options = {"num_heads": 2, "scale": 0.2, "mask_filter_value": -2.0}
    return typed(net, *net.MultiHeadAttention(*inputs, *masks, outputs=3, **options, **MS))


@case
def forms_that_onnx_runtime_has_only_on_gpus(net):
    """Its result for the plain forms is the reference."""
    packed, query, bias = net.normal("1 3 2 3 4"), net.normal("1 2 8"), net.weights(24)
    x, square = net.normal("1 3 16"), net.integers("1 1 5 5", 0, 2, np.int32)
    if net.is_reference:
        parts = [net.Reshape(net.Gather(packed, k, axis=3), [1, 3, 8]) for k in range(3)]
        own, crossed = parts, parts[1:]
        mask = net.Slice(net.Squeeze(square, [1]), [0, 0], [3, 3], [1, 2])
    else:
        own, crossed, mask = [packed, None, None], [net.Gather(packed, [1, 2], axis=3)], square
    return typed(
        net,
        net.MultiHeadAttention(*own, bias, num_heads=2, **MS),
        net.MultiHeadAttention(query, *crossed, num_heads=2, **MS),
        net.Attention(x, *projection(net), mask, num_heads=2, mask_filter_value=-2.0, **MS),
    )


def quantized_weights(net, *shape, scales=()):
    """Unsigned, since ONNX Runtime's products of signed weights saturate on some processors."""
    levels, zeros = (net.integer_weights(*each, dtype=np.uint8) for each in (shape, scales))
    return levels, net.weights(*scales, spread=2e-4, mean=2e-3), zeros // 8 + np.uint8(112)


@case(half=False)
def dynamically_quantized_products(net):
    x, bias = net.normal("2 t=3 16"), net.weights(4)
    weights, scales, zeros = quantized_weights(net, 16, 4, scales=[4])
    levels, scale, zero = net.DynamicQuantizeLinear(x, outputs=3)
    return typed(
        net,
        net.DynamicQuantizeMatMul(x, weights, scales, zeros, bias, **MS),
        net.MatMulIntegerToFloat(levels, weights, scale, scales, zero, zeros, bias, **MS),
    )


@case(half=False)
def quantized_bert(net):
    shapes = (20, 16), (8, 16), (2, 16), (16,), (16,)
    tables, scales, zeros = zip(*(quantized_weights(net, *shape) for shape in shapes), strict=True)
    ids = (net.integers("2 t=6", 0, count, np.int32) for count in (20, 2))
    x, lengths = net.QEmbedLayerNormalization(
        *ids, *tables, padding(net, "2 t=6", 3, 9), *scales, *zeros, outputs=2, **MS
    )
    levels, scale, zero = net.DynamicQuantizeLinear(x, outputs=3)
    weights, scales, zeros = quantized_weights(net, 16, 48, scales=[48])
    operands = levels, weights, net.weights(48), scale, scales, lengths, zero, zeros
    return typed(net, x, net.QAttention(*operands, num_heads=2, **MS))


@case(half=False)
def dynamically_quantized_lstm(net):
    (w, *of_w), (r, r_scales, _) = (
        quantized_weights(net, 2, rows, 16, scales=scales)
        for rows, scales in ((6, [2]), (4, [2, 16]))
    )
    of_r = r_scales * 4, np.full((2, 16), 128, np.uint8)
    x = net.input(
        "t=5 1 6", lambda s: F32(net.random.normal(size=s) * np.c_[1 : s[0] + 1][:, None])
    )
    operands = x, w, r, net.weights(2, 32), net.given(np.int32([3])), None, None, None
    options = {"direction": "bidirectional", "hidden_size": 4, "outputs": 3}
    return typed(net, *net.DynamicQuantizeLSTM(*operands, *of_w, *of_r, **options, **MS))


@case(half=False, steps=1)
def quantized_softmax_and_choice(net):
    x = net.integers("n=2 3 4", 0, 256, np.uint8), F32(0.02), np.uint8(120)
    other, output = (np.uint8([1, 2, 3, 4]), F32(0.3), np.uint8(1)), (F32(0.0043), np.uint8(3))
    results = (
        net.QLinearSoftmax(*x, *output, opset=11, axis=1, **MS),
        net.QLinearSoftmax(*x, *output, opset=13, axis=1, **MS),
        net.QLinearWhere(np.bool_([1, 0, 0, 1]), *x, *other, *output, **MS),
    )
    return [net.Cast(result, to=TensorProto.UINT8) for result in results]


@case
def weights_of_a_few_bits(net):
    """Three blocks, of which the last is partial, leave half a byte of each row's zero points."""
    x, scales = net.normal("n=3 40"), net.weights(4, 3, spread=0.1)
    groups = np.arange(40, dtype=np.int32) % 3
    options = {"K": 40, "N": 4, "block_size": 16, **MS}

    def packed(*shape):
        return net.integer_weights(4, *shape, dtype=np.uint8)

    return typed(
        net,
        net.MatMulNBits(x, packed(3, 8), scales, packed(2), None, net.weights(4), **options),
        net.MatMulNBits(x, packed(3, 8), scales, net.weights(4, 3, mean=8), groups, **options),
        net.MatMulNBits(x, packed(3, 16), scales, bits=8, **options),
    )
