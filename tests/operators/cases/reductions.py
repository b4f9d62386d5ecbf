import numpy as np

from ..table import case


@case(opset=18)
def mean_of_a_long_row(net):
    x = net.normal("1 2 n=65536", mean=0.5)
    return net.Sub(x, net.ReduceMean(x, [2]))


@case(opset=18)
def over_the_image(net):
    x = net.normal("2 8 h=56 w=56", spread=300)
    return [
        getattr(net, f"Reduce{name}")(x, [2, -1]) for name in ("Mean", "Max", "L2", "LogSumExp")
    ]


@case(opset=18)
def over_the_channels(net):
    x = net.uniform("2 64 h=14 w=14", 0.9, 1.1)
    names = ("Sum", "Min", "Prod", "L1", "SumSquare", "LogSum")
    return [getattr(net, f"Reduce{name}")(x, [1], keepdims=0) for name in names]


@case(opset=18)
def over_all_axes_or_none(net):
    x = net.normal("3 n=5000", mean=1)
    return net.ReduceSum(x, keepdims=0), net.ReduceSum(x, noop_with_empty_axes=1)


@case(opset=18)
def first_and_last_of_equal_values(net):
    x = net.ties("1 21 h=64 w=64")
    last = net.ArgMin(x, axis=-1, keepdims=0, select_last_index=1)
    return net.ArgMax(x, axis=1), last, net.Hardmax(x, axis=1)


@case(opset=18)
def positions_in_masked_rows(net):
    def with_a_masked_row(shape):
        values = net.random.normal(size=shape)
        values[1] = -np.inf
        return net.floats(values)

    x = net.input("n=3 70", with_a_masked_row)
    last = net.ArgMax(x, axis=1, select_last_index=1)
    return net.ArgMax(x, axis=1), net.ArgMin(net.Neg(x), axis=-1, keepdims=0), last


@case(opset=18)
def softmaxes(net):
    return net.Softmax(net.normal("4 n=1000", spread=4)), net.LogSoftmax(
        net.normal("1 21 h=32 w=32"), axis=1
    )


@case(opset=18)
def running_sums(net):
    twelve = net.CumSum(net.given(net.floats([1] * 12)), 0)
    long = net.CumSum(net.normal("2 n=5000", mean=1), -1)
    backwards = net.CumSum(net.normal("2 h=150 w=9"), 1, exclusive=1, reverse=1)
    return twelve, long, backwards, net.CumSum(net.integers("2 t=512", 0, 2), 1)


@case(opset=26, half=False)
def running_product(net):
    return net.CumProd(net.uniform("2 n=300", 0.9, 1.1), 1)


@case
def losses(net):
    scores, labels = net.normal("n=8 21 h=16"), net.integers("n=8 h=16", -1, 21)
    weights = net.weights(21, spread=0.1, mean=1)
    return (
        net.SoftmaxCrossEntropyLoss(scores, labels, weights, ignore_index=-1),
        net.NegativeLogLikelihoodLoss(scores, labels, ignore_index=-1, reduction="none"),
    )
