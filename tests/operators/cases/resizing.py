import numpy as np

from ..table import case

IMAGE = "1 8 h=40 w=30"


def scaled(net, x, *scales, transform="half_pixel", **attributes):
    return net.Resize(
        x, None, np.float32(scales), coordinate_transformation_mode=transform, **attributes
    )


def sized(net, x, *sizes, transform="half_pixel", **attributes):
    return net.Resize(x, None, None, sizes, coordinate_transformation_mode=transform, **attributes)


@case(opset=19)
def nearest_by_whole_numbers(net):
    x = net.normal(IMAGE)
    as_pytorch = scaled(net, x, 1, 1, 2, 2, transform="asymmetric", nearest_mode="floor")
    return (
        as_pytorch,
        scaled(net, x, 1, 1, 3, 7),
        scaled(net, x, 1, 1, 4, 3, transform="asymmetric"),
    )


@case(opset=19)
def nearest_at_ties(net):
    small, x = net.normal("1 1 h=2 w=2"), net.normal("1 2 y=14 x=26")
    return [
        sized(net, small, 1, 1, 7, 8),
        sized(net, x, 1, 2, 7, 39, nearest_mode="round_prefer_ceil"),
        sized(net, x, 1, 2, 46, 22, transform="asymmetric", nearest_mode="floor"),
        sized(net, x, 1, 2, 27, 11, transform="align_corners"),
        scaled(net, x, 1, 1, 0.6, 1.7, transform="pytorch_half_pixel", nearest_mode="ceil"),
    ]


@case(opset=19, tolerance=5e-4)
def linear_beyond_the_integers_of_half_precision(net):
    x = net.normal("1 1 4 w=2100")
    return scaled(net, x, 1, 1, 2, 2, mode="linear"), scaled(net, x, 1, 1, 1, 1.25)


@case(opset=19)
def linear_to_the_size_of_another(net):
    x, other = net.normal("1 19 h=16 w=16"), net.normal("1 1 y=64 x=50")
    sizes = net.Concat(net.Shape(x, end=2), net.Shape(other, start=2), axis=0)
    return [
        net.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode=transform)
        for transform in ("pytorch_half_pixel", "align_corners")
    ]


@case(opset=19)
def linear_by_a_fraction(net):
    x = net.normal("1 4 h=33 w=41")
    return [
        scaled(net, x, 1, 1, 1.5, 0.7, mode="linear", transform=t)
        for t in ("half_pixel", "half_pixel_symmetric")
    ]


@case(opset=19)
def linear_to_one_row(net):
    x = net.normal(IMAGE)
    return [
        sized(net, x, 1, 8, 1, 2, mode="linear", transform=t)
        for t in ("align_corners", "pytorch_half_pixel")
    ]


@case(opset=19)
def other_axes(net):
    channels_last = scaled(net, net.normal("1 h=20 w=28 3"), 1, 2, 2, 1, mode="linear")
    volume = scaled(net, net.normal("1 2 d=8 h=20 w=28"), 1, 1, 2, 2, 2, mode="linear")
    return channels_last, volume, scaled(net, net.normal("1 8 t=100"), 2.5, axes=[-1])


@case(opset=19, tolerance=1e-4)
def cubic(net):
    x = net.normal(IMAGE)
    inside = sized(net, x, 1, 8, 24, 37, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    return scaled(net, x, 1, 1, 2, 2, mode="cubic"), inside


@case(opset=19, tolerance=1e-4)
def antialiased(net):
    x = net.normal("1 3 h=120 w=160")
    return [
        sized(net, x, 1, 3, 7, 9, mode="linear", antialias=1),
        scaled(net, x, 1, 1, 0.3, 1.5, mode="cubic", antialias=1, exclude_outside=1),
    ]


@case(opset=19)
def keeping_the_aspect_ratio(net):
    x, options = net.normal(IMAGE), {"axes": [2, 3], "mode": "linear"}
    return [
        sized(net, x, 64, 64, keep_aspect_ratio_policy=p, **options)
        for p in ("not_larger", "not_smaller")
    ]


@case(opset=19)
def cropping(net):
    roi = net.given(np.float32([0, 0, 0.11, -0.23, 1, 1, 0.83, 0.71]))
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    return net.Resize(net.normal(IMAGE), roi, None, [1, 8, 17, 19], mode="linear", **options)


@case(opset=19, relay_refuses="Resize")
def by_scales_from_data(net):
    return net.Resize(net.normal(IMAGE), None, net.given(np.float32([1, 1, 1.5, 2])), mode="linear")


@case(opset=19)
def pixel_shuffles(net):
    x = net.normal("1 12 h=24 w=16")
    deeper = net.SpaceToDepth(net.DepthToSpace(x, blocksize=2), blocksize=2)
    return net.DepthToSpace(x, blocksize=2, mode="CRD"), deeper


@case(opset=19)
def padding(net):
    x, pads = net.normal(IMAGE), [0, 0, 3, 1, 0, 0, 2, 4]
    cropped = net.Pad(x, [-2, 3, 1, -1], net.floats(1.5), [2, -1])
    wrapped = net.Pad(x, [0, 0, 0, -1, 0, 0, 0, 2], mode="wrap")
    return cropped, wrapped, *(net.Pad(x, pads, mode=mode) for mode in ("reflect", "edge"))


@case(opset=19)
def padding_to_a_multiple(net):
    x = net.normal("1 4 t=100")
    missing = net.Sub([16], net.Mod(net.Shape(x, start=2), [16]))
    return net.Pad(x, net.Concat([0, 0, 0, 0, 0], missing, axis=0))


@case(opset=19)
def cropping_and_padding_about_the_centre(net):
    return net.CenterCropPad(net.normal(IMAGE), [7, 45], axes=[2, 3])
