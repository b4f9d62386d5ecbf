import numpy as np
from onnx import TensorProto

from ..table import case

F32 = np.float32


@case(half=False)
def halves_go_to_even(net):
    steps = np.arange(-300, 300, dtype=F32) / 2
    return [
        net.QuantizeLinear(net.given(steps * F32(scale)), F32(scale), zero)
        for scale, zero in ((1, np.int8(0)), (0.3, np.uint8(101)), (0.007, np.int8(-3)))
    ]


@case(half=False)
def for_each_channel_and_back(net):
    scales, zeros = net.weights(16, spread=0.002, mean=0.02), net.integer_weights(16, dtype=np.int8)
    levels = net.QuantizeLinear(net.normal("1 16 h=28 w=28"), scales, zeros)
    return levels, net.DequantizeLinear(levels, scales, zeros)


@case(opset=21, half=False)
def in_blocks(net):
    scales = net.weights(8, 4, spread=0.002, mean=0.02)
    zeros = net.integer_weights(8, 4, dtype=np.uint8)
    levels = net.QuantizeLinear(net.normal("8 120"), scales, zeros, block_size=32)
    return levels, net.DequantizeLinear(levels, scales, zeros, block_size=32)


@case(opset=21)
def dequantized_to_the_type_of_the_scale(net):
    return net.DequantizeLinear(
        net.integers("n=500", 0, 255, np.uint8), net.floats(0.03), np.uint8(7)
    )


@case(half=False)
def by_its_own_range(net):
    inputs = net.normal("1 t=64 256"), net.uniform("n=100", 1, 3), net.given(np.zeros((2, 3), F32))
    return [result for x in inputs for result in net.DynamicQuantizeLinear(x, outputs=3)]


def image(net):
    return net.integers("1 16 h=14 w=14", 0, 256, np.uint8)


@case(half=False)
def integer_convolution(net):
    weights = net.integer_weights(8, 16, 3, 3, dtype=np.uint8)
    return net.ConvInteger(
        image(net), weights, net.given(np.uint8(120)), np.uint8(128), pads=[1] * 4
    )


@case(half=False, steps=1)
def convolution(net):
    weights, scales = (
        net.integer_weights(8, 8, 3, 3, dtype=np.uint8),
        net.weights(8, spread=1e-4, mean=1e-3),
    )
    operands = (image(net), F32(0.02), np.uint8(120), weights, scales, np.full(8, 128, np.uint8))
    bias = np.arange(8, dtype=np.int32) * 999
    options = {"group": 2, "strides": [2, 2], "auto_pad": "SAME_UPPER"}
    return net.QLinearConv(*operands, F32(0.02), np.uint8(99), bias, **options)


@case(half=False)
def integer_product_beyond_24_bits(net):
    weights = net.integer_weights(3072, 16, dtype=np.uint8)
    return net.MatMulInteger(net.integers("1 t=12 3072", 0, 256, np.uint8), weights, np.uint8(3))


@case(half=False)
def integer_convolution_beyond_24_bits(net):
    weights = net.integer_weights(4, 512, 3, 3, dtype=np.uint8) | np.uint8(192)
    return net.ConvInteger(net.integers("1 512 h=4 w=4", 200, 256, np.uint8), weights)


@case(half=False)
def sums_beyond_24_bits_that_a_bias_cancels(net):
    """The last bits of the sums are all that is left. The longest needs integers."""
    results, unit = [], (F32(1), np.uint8(0))
    for depth in (1001, 5001):
        x, weights = np.full((1, depth), 251, np.uint8), np.full((4, depth), 253, np.uint8)
        bias = np.int32([1, 2, 3, 4]) - np.int32(251 * 253 * depth)
        pixel, kernels = net.given(x[..., None, None]), weights[..., None, None]
        results.append(net.QLinearConv(pixel, *unit, kernels, *unit, *unit, bias))
        options = {"transB": 1, "domain": "com.microsoft"}
        rows = net.QGemm(net.given(x), *unit, weights, *unit, bias, *unit, **options)
        results.append(net.Cast(rows, to=TensorProto.UINT8))
    return results


@case(half=False, steps=1)
def product(net):
    left = net.integers("2 t=50 64", 0, 256, np.uint8), F32(0.02), np.uint8(120)
    right = net.integer_weights(64, 32, dtype=np.uint8), F32(0.001), np.uint8(130)
    return net.QLinearMatMul(*left, *right, F32(0.02), np.uint8(128))


@case(half=False, steps=1)
def layers_of_onnx_runtimes_quantizer(net):
    first, second = (image(net), F32(0.0213), np.uint8(120)), (image(net), F32(0.0371), np.uint8(9))
    output, domain = (F32(0.0517), np.uint8(60)), {"domain": "com.microsoft"}
    weights = net.integer_weights(10, 64, dtype=np.uint8), F32(0.001), np.uint8(128)
    rows = net.integers("n=4 64", 0, 256, np.uint8), F32(0.02), np.uint8(120)
    results = [
        net.QLinearAdd(*first, *second, *output, **domain),
        net.QLinearMul(*first, *second, *output, **domain),
        net.QLinearConcat(*output, *first, *second, axis=1, **domain),
        net.QLinearSigmoid(*first, *output, **domain),
        net.QLinearLeakyRelu(*first, *output, alpha=0.1, **domain),
        net.QLinearGlobalAveragePool(*second, *output, **domain),
        net.QLinearAveragePool(*second, *output, kernel_shape=[3, 3], **domain),
        net.QGemm(*rows, *weights, np.arange(10, dtype=np.int32), *output, transB=1, **domain),
    ]
    return [net.Cast(result, to=TensorProto.UINT8) for result in results]


@case(half=False)
def to_16_bits_as_onnx_runtime_does(net):
    options = np.float32(1e-4), np.uint16(30000)
    levels = net.QuantizeLinear(net.normal("n=900"), *options, domain="com.microsoft")
    return net.Cast(net.DequantizeLinear(levels, *options, domain="com.microsoft"), to=net.type)
