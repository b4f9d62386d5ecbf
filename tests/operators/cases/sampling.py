import numpy as np

from ..table import case


def sampled(net, mode, paddings, image="1 4 h=80 w=80", grid="1 y=24 x=24 2"):
    x, points = net.normal(image), net.uniform(grid, -1.3, 1.3)
    return [
        net.GridSample(x, points, mode=mode, padding_mode=padding, align_corners=corners)
        for padding, corners in paddings
    ]


@case(opset=20, tolerance=1e-4)
def grid_linear(net):
    return sampled(
        net, "linear", [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)]
    )


@case(opset=20)
def grid_nearest(net):
    return sampled(net, "nearest", [("zeros", 1), ("reflection", 0)])


@case(opset=20, tolerance=1e-4)
def grid_cubic(net):
    return sampled(net, "cubic", [("zeros", 0), ("border", 0), ("reflection", 1)])


@case(opset=20, tolerance=1e-4)
def grid_in_a_volume(net):
    return sampled(net, "linear", [("zeros", 0)], "1 2 d=10 h=20 w=24", "1 z=6 8 8 3")


@case(opset=20)
def affine_grids(net):
    theta = net.normal("2 2 3")
    return [net.AffineGrid(theta, [2, 3, 32, 100], align_corners=corners) for corners in (0, 1)]


@case(opset=20, tolerance=1e-4)
def deformable_convolution(net):
    x, offsets = net.normal("2 16 h=20 w=24"), net.normal("2 36 h=20 w=24", spread=3)
    weights, mask = net.weights(8, 8, 3, 3), net.uniform("2 18 h=20 w=24", 0, 1)
    return net.DeformConv(
        x, weights, offsets, net.weights(8), mask, pads=[1] * 4, group=2, offset_group=2
    )


@case(opset=20)
def overlapping_patches_to_an_image(net):
    return net.Col2Im(net.normal("n=1 36 196"), [28, 28], [3, 3], pads=[1] * 4, strides=[2, 2])


def boxes(net, columns=4):
    """Some are smaller than a pixel of the feature map, and some reach outside it."""

    def make(sizes):
        start = net.random.uniform(-20, 150, (sizes[0], 2))
        extent = np.exp(net.random.uniform(0, 5, (sizes[0], 2)))
        image = net.random.integers(2, size=(sizes[0], columns - 4))
        return net.floats(np.hstack([image, start, start + extent]))

    return net.input(f"boxes=40 {columns}", make)


def aligned(net, **options):
    x, owners = net.normal("2 8 h=50 w=40"), net.integers("boxes=40", 0, 2)
    return net.RoiAlign(
        x, boxes(net), owners, output_height=7, output_width=5, spatial_scale=0.25, **options
    )


@case(opset=20, tolerance=1e-4)
def roi_align(net):
    return aligned(net, sampling_ratio=2)


@case(opset=20, tolerance=1e-4)
def roi_align_adaptive(net):
    return aligned(net), aligned(
        net, mode="max", coordinate_transformation_mode="output_half_pixel"
    )


@case(opset=13, tolerance=1e-4)
def roi_align_before_half_pixels(net):
    return aligned(net, sampling_ratio=2)


@case(opset=20)
def roi_pool(net):
    return net.MaxRoiPool(
        net.normal("2 8 h=50 w=40"), boxes(net, 5), pooled_shape=[7, 6], spatial_scale=0.25
    )


@case(opset=20, half=False)
def roi_pool_of_empty_bins_and_the_lowest_number(net):
    x = net.given(np.full((1, 1, 4, 4), np.finfo("float32").min))
    return net.MaxRoiPool(x, net.given(np.float32([[0, 2, 2, 9, 9]])), pooled_shape=[3, 3])
