from ..table import case


@case
def global_pools(net):
    x = net.normal("1 4 h=112 w=112", mean=6)
    return net.GlobalAveragePool(x), net.GlobalMaxPool(x), net.GlobalLpPool(x)


@case
def global_average_of_65536(net):
    return net.GlobalAveragePool(net.normal("1 2 h=256 w=256", spread=0.1, mean=0.5))


@case
def average_of_a_large_window(net):
    return net.AveragePool(
        net.normal("1 2 60 60", 0.05, mean=1.2), kernel_shape=[30, 30], strides=[30, 30]
    )


@case
def as_in_resnet_and_inception(net):
    x, window = net.normal("n=1 16 h=56 w=56"), {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    counted = net.AveragePool(x, count_include_pad=1, **window)
    return net.MaxPool(x, strides=[2, 2], **window), net.AveragePool(x, **window), counted


@case
def rounding_up(net):
    x = net.normal("1 8 h=54 w=55")
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [0, 1, 0, 1], "ceil_mode": 1}
    return net.MaxPool(x, **window), net.AveragePool(x, **window)


@case(opset=19)
def rounding_up_and_counting_the_padding(net):
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    return net.AveragePool(net.normal("1 8 h=28 w=27"), count_include_pad=1, **window)


@case
def window_larger_than_the_image(net):
    return net.AveragePool(
        net.normal("1 8 h=7 w=7"), kernel_shape=[640, 640], strides=[640, 640], ceil_mode=1
    )


@case
def same_padding(net):
    x, window = net.normal("1 8 h=28 w=27"), {"kernel_shape": [3, 3], "strides": [2, 2]}
    return net.MaxPool(x, auto_pad="SAME_UPPER", **window), net.AveragePool(
        x, auto_pad="SAME_LOWER", **window
    )


@case(opset=19)
def dilated(net):
    x, window = net.normal("1 8 t=200"), {"kernel_shape": [3], "dilations": [2], "pads": [2, 1]}
    return net.MaxPool(x, **window), net.AveragePool(x, **window), net.LpPool(x, p=3, **window)


@case
def with_indices_and_back(net):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    peaks, places = net.MaxPool(net.ties("2 8 h=32 24"), outputs=2, **window)
    return places, net.MaxUnpool(peaks, places, **window)


@case
def indices_by_column(net):
    window = {"kernel_shape": [3, 2, 2], "pads": [1, 0, 0, 1, 0, 0], "storage_order": 1}
    return net.MaxPool(net.ties("1 2 d=9 h=12 w=10"), outputs=2, **window)
