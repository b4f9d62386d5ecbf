"""Every form of convolution and softmax, by name."""

from .layers import BatchNorm, BiasRelu, Conv, Form, Softmax

# No two sizes are alike, so that a swapped axis shows.
SIGNAL = (2, 4, 11)
IMAGE = (2, 4, 7, 9)
VOLUME = (2, 4, 3, 5, 6)


def up(*arguments, **options):
    return Conv(*arguments, transposed=True, **options)


def nhwc(*arguments, **options):
    return Form(*arguments, channels_last=True, **options)


CONVOLUTIONS = {
    "plain": Form(IMAGE, Conv(6, pads=1)),
    "pointwise": Form(IMAGE, Conv(6, 1)),
    "strided": Form(IMAGE, Conv(6, (3, 2), stride=(2, 3), pads=(1, 0, 1, 0))),
    "dilated": Form(IMAGE, Conv(6, dilation=(2, 3), pads=2)),
    "pads_beyond_kernel": Form(IMAGE, Conv(6, 1, pads=2)),
    "grouped": Form(IMAGE, Conv(6, groups=2), BatchNorm(), BiasRelu()),
    "depthwise": Form(IMAGE, Conv(4, pads=1, groups=4)),
    "depthwise_multiplier": Form(IMAGE, Conv(12, groups=4), BatchNorm()),
    "uneven_pads": Form(IMAGE, Conv(6, pads=(0, 2, 1, 0))),
    "uneven_pads_strided": Form(IMAGE, Conv(6, stride=(2, 3), pads=(0, 0, 1, 2)), BiasRelu()),
    "1d": Form(SIGNAL, Conv(6, stride=2, pads=1)),
    "1d_causal_grouped": Form(SIGNAL, Conv(6, dilation=2, pads=(4, 0), groups=2), BiasRelu()),
    "3d": Form(VOLUME, Conv(6, (2, 3, 1), stride=(1, 2, 3), pads=1), BatchNorm()),
    "3d_grouped_uneven": Form(VOLUME, Conv(6, 2, 1, (0, 1, 2, 1, 0, 0), (1, 2, 3), groups=2)),
    "transposed": Form(IMAGE, up(6, 4, stride=2, pads=1), BatchNorm(), BiasRelu()),
    "transposed_output_padding": Form(IMAGE, up(6, stride=(2, 3), pads=1, output_padding=(1, 2))),
    "transposed_grouped": Form(IMAGE, up(6, stride=2, groups=2), BatchNorm()),
    "transposed_depthwise": Form(IMAGE, up(4, 2, stride=2, groups=4)),
    "transposed_dilated": Form(IMAGE, up(6, dilation=(2, 3))),
    "transposed_uneven_pads": Form(IMAGE, up(6, stride=2, pads=(0, 2, 1, 0)), BiasRelu()),
    "transposed_1d": Form(SIGNAL, up(6, stride=3, pads=(1, 2), groups=2, output_padding=1)),
    "transposed_3d": Form(VOLUME, up(6, (1, 2, 3), stride=2, groups=2, output_padding=(1, 0, 1))),
    "nhwc": nhwc(IMAGE, Conv(6, (3, 2), pads=1)),
    "nhwc_ohwi": nhwc(IMAGE, Conv(6, stride=2, kernel_layout="OHWI"), BatchNorm()),
    "nhwc_depthwise_hwoi": nhwc(IMAGE, Conv(4, groups=4, kernel_layout="HWOI"), BatchNorm()),
    "nhwc_grouped_uneven": nhwc(IMAGE, Conv(6, stride=2, pads=(0, 0, 1, 1), groups=2)),
    "nhwc_transposed": nhwc(IMAGE, up(6, stride=2, groups=2, output_padding=1), BatchNorm()),
    "nhwc_1d": nhwc(SIGNAL, Conv(6, dilation=2)),
    "nhwc_3d": nhwc(VOLUME, Conv(6, (1, 2, 3))),
    "nhwc_network": nhwc(
        IMAGE,
        *(Conv(8, pads=1), BatchNorm(), BiasRelu()),
        *(Conv(8, stride=2, pads=(0, 0, 1, 1), groups=8), BatchNorm(), BiasRelu()),
        *(up(3, 2, stride=2), BiasRelu()),
    ),
    "nchw_hwio": Form(IMAGE, Conv(5, pads=1, kernel_layout="HWIO")),
    "fp16": Form(IMAGE, Conv(6, pads=1), BiasRelu(), dtype="float16"),
    "fp16_nhwc": nhwc(IMAGE, Conv(6), dtype="float16"),
    "fp16_transposed": Form(IMAGE, up(6, stride=2), dtype="float16"),
    "bf16_uneven_pads": Form(IMAGE, Conv(6, pads=(0, 0, 1, 1)), BiasRelu(), dtype="bfloat16"),
    "bf16_transposed_3d": Form(VOLUME, up(6, 2), dtype="bfloat16"),
    "int8": Form(IMAGE, Conv(6, pads=1, out_dtype="int32"), BiasRelu(), dtype="int8"),
    "int8_grouped": Form(IMAGE, Conv(6, groups=2, out_dtype="int32"), dtype="int8"),
    "int8_nhwc": nhwc((1, 3, 7, 9), Conv(5, stride=2, out_dtype="int32"), dtype="int8"),
    "int8_3d": Form(VOLUME, Conv(6, 2, out_dtype="int32"), dtype="int8"),
}

# Of kinds that MIOpen's users have reported as wrong or refused.
REPORTED = {
    "depthwise_on_2x2": Form((1, 4, 2, 2), Conv(4, pads=(1, 0, 2, 1), groups=4)),
    "nhwc_one_channel": nhwc((2, 1, 7, 9), Conv(6, pads=1)),
    "nhwc_one_output_channel": nhwc(IMAGE, Conv(1, pads=1)),
    "nhwc_1x1_image": nhwc((2, 4, 1, 1), Conv(6, pads=1)),
    "nhwc_1x1_output": nhwc((2, 4, 3, 3), Conv(6)),
    "nhwc_3d_one_channel": nhwc((2, 1, 3, 5, 6), Conv(3, 2)),
    "nhwc_3d_transposed_to_one_channel": nhwc(VOLUME, up(1, 2, stride=2)),
    "fp16_two_groups": Form(IMAGE, Conv(6, groups=2), dtype="float16"),
    "bf16_1x7_dilation_3": Form((2, 4, 5, 23), Conv(6, (1, 7), dilation=3), dtype="bfloat16"),
}

SPLIT_AXES = {
    "split_weights": Form(IMAGE, Conv(9, kernel_layout="OIHW3o"), BatchNorm()),
    "nhwc_split_weights": nhwc(IMAGE, Conv(9, kernel_layout="HWIO2i3o")),
    "nchw2c": Form(IMAGE, Conv(10, pads=(0, 1, 2, 0), kernel_layout="OIHW2i2o"), split="2c"),
    "nchw4c_int8": Form(
        (2, 8, 7, 9),
        Conv(12, out_dtype="int32", kernel_layout="OIHW4o4i"),
        dtype="int8",
        split="4c",
    ),
    "nchw2c_depthwise": Form(IMAGE, Conv(4, groups=4, kernel_layout="OIHW2o"), split="2c"),
    "nchw2c_transposed": Form(IMAGE, up(10, stride=2, kernel_layout="IOHW2i"), split="2c"),
    "nhwc2n": nhwc(IMAGE, Conv(6), split="2n"),
    "ncw2c": Form(SIGNAL, Conv(6), split="2c"),
    "ncdhw2c": Form(VOLUME, Conv(6, 2), split="2c"),
}

DEPTHWISE = (
    *("depthwise", "depthwise_multiplier", "depthwise_on_2x2"),
    *("nhwc_depthwise_hwoi", "nchw2c_depthwise"),
)

SOFTMAXES = {
    "softmax_rows": Form((3, 1000), Softmax(-1)),
    "softmax_first_axis": Form(IMAGE, Softmax(0)),
    "softmax_channels": Form(IMAGE, Softmax(1)),
    "softmax_vector": Form((70,), Softmax(0)),
    "softmax_fp16": Form(SIGNAL, Softmax(1), dtype="float16"),
    "log_softmax_rows": Form((3, 1000), Softmax(1, log=True)),
    "log_softmax_inner_axis": Form(VOLUME, Softmax(-2, log=True)),
}

FALLBACKS = {
    "fp64": Form(IMAGE, Conv(6, pads=1), dtype="float64", stays_because="float64"),
    "fp16_to_fp32": Form(
        IMAGE, Conv(6, out_dtype="float32"), dtype="float16", stays_because="float16 to float32"
    ),
    "uint8_data": Form(
        (1, 3, 7, 9),
        Conv(5, weight_dtype="int8", out_dtype="int32"),
        dtype="uint8",
        stays_because="uint8",
    ),
    "int8_transposed": Form(
        IMAGE, up(6, stride=2, out_dtype="int32"), dtype="int8", stays_because="transposed int8"
    ),
    "fp64_nhwc_grouped": nhwc(IMAGE, Conv(6, groups=2), dtype="float64", stays_because="float64"),
    "fp64_transposed_dilated": Form(
        IMAGE, up(6, stride=2, pads=1, dilation=2), dtype="float64", stays_because="float64"
    ),
    "fp64_nchw2c": Form(IMAGE, Conv(6), dtype="float64", split="2c", stays_because="float64"),
    "negative_pads": Form(IMAGE, Conv(6, pads=(-1, 0, 1, -2)), stays_because="negative padding"),
}

# MIOpen lacks these types.
RARE_SOFTMAXES = {
    "bf16_softmax": Form((3, 5), Softmax(1), dtype="bfloat16", stays_because="bfloat16"),
    "bf16_log_softmax": Form(SIGNAL, Softmax(1, True), dtype="bfloat16", stays_because="bfloat16"),
    "fp64_softmax": Form((3, 100), Softmax(1), dtype="float64", stays_because="float64"),
}

# Relax refuses these itself, on any target.
RELAY_FALLBACKS = {
    "output_padding_of_a_stride": Form(
        IMAGE, up(6, dilation=2, pads=1, output_padding=1), stays_because="output padding"
    ),
}

EMPTY = {
    "empty_batch": Form((0, 4, 7, 9), Conv(6, pads=1)),
    "empty_batch_fused": Form((0, 4, 7, 9), Conv(6, pads=(0, 0, 1, 1)), BiasRelu()),
    "empty_batch_transposed": nhwc((0, 4, 7, 9), up(6, stride=2)),
    "empty_softmax": Form((0, 10), Softmax(1)),
}
