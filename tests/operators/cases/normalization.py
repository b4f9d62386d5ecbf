from ..table import case


@case
def layer(net):
    return net.LayerNormalization(net.normal("1 t=197 768"), net.weights(768), net.weights(768))


@case(tolerance=5e-4)
def layer_with_a_large_mean(net):
    return net.LayerNormalization(net.normal("t=16 384", mean=300), net.weights(384))


@case
def layer_with_statistics(net):
    return net.LayerNormalization(
        net.normal("t=50 96", mean=1), net.weights(96), net.weights(96), outputs=3
    )


@case
def layer_whose_scale_broadcasts(net):
    return net.LayerNormalization(net.normal("n=2 64 64"), net.weights(64), net.weights(64), axis=1)


@case
def layer_after_a_skip(net):
    x, skip = net.normal("1 t=64 256"), net.normal("1 t=64 256")
    vectors = (net.weights(256) for _ in range(3))
    result, _, _, total = net.SkipLayerNormalization(
        x, skip, *vectors, outputs=4, domain="com.microsoft"
    )
    return [net.Cast(each, to=net.type) for each in (result, total)]


@case
def instance_of_a_volume(net):
    x = net.normal("1 2 d=32 h=32 w=32", spread=2)
    return net.InstanceNormalization(x, net.weights(2), net.weights(2))


@case
def instance_with_a_variance_beyond_half_precision(net):
    x = net.normal("1 32 n=9216", spread=400)
    return net.InstanceNormalization(x, net.weights(32), net.weights(32))


@case(opset=21)
def group(net):
    x = net.normal("2 64 h=48 w=48", spread=3, mean=2)
    return net.GroupNormalization(x, net.weights(64), net.weights(64), num_groups=32)


@case
def batch(net):
    statistics = net.weights(32), net.weights(32, spread=0.1, mean=1)
    return net.BatchNormalization(
        net.normal("n=2 32 h=28 w=28"), net.weights(32), net.weights(32), *statistics
    )


@case
def to_unit_length(net):
    x = net.normal("n=8 512", spread=100)
    return net.LpNormalization(x), net.LpNormalization(x, p=1, axis=0)


@case(half=False)
def mean_and_variance(net):
    return net.MeanVarianceNormalization(net.normal("2 8 h=28 w=28", mean=1))


@case
def local_response(net):
    return net.LRN(net.normal("1 96 h=27 w=27", spread=200), size=5)
