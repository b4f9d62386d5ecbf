import numpy as np

from ..table import case


@case(opset=18)
def embedding(net):
    return net.Gather(net.weights(1000, 64), net.integers("2 t=128", -1000, 1000))


@case(opset=18)
def gather_on_inner_axes(net):
    x = net.normal("2 n=84 20")
    return net.Gather(x, -1, axis=1), net.Gather(
        x, net.integers("k=30", -20, 20, np.int32), axis=-1
    )


@case(opset=18)
def gather_elements(net):
    return net.GatherElements(
        net.normal("2 300 c=80"), net.integers("2 k=50 c=80", -300, 300), axis=1
    )


@case(opset=18)
def gather_by_coordinates(net):
    x = net.normal("3 5 c=64")
    by_image = net.GatherND(x, net.integers("3 k=7 1", -5, 5), batch_dims=1)
    return net.GatherND(x, net.given(np.array([[-1, -2], [0, -5], [2, 4]]))), by_image


def distinct(net, shape, size):
    """Indices that differ along the first axis. About half count from the end."""

    def make(sizes):
        chosen = net.random.random((size, *sizes[1:])).argsort(0)[: sizes[0]]
        return chosen - size * net.random.integers(2, size=sizes)

    return net.input(shape, make)


@case(opset=18)
def scatter_elements(net):
    return net.ScatterElements(
        net.normal("100 c=64"), distinct(net, "k=40 c=64", 100), net.normal("k=40 c=64")
    )


@case(opset=18)
def scatter_by_coordinates(net):
    return net.ScatterND(
        net.normal("100 c=64"), distinct(net, "k=40 1", 100), net.normal("k=40 c=64")
    )


@case(opset=18, half=False)
def scatter_with_collisions(net):
    x, updates = net.normal("10 c=32"), net.normal("k=200 c=32")
    elements, rows = net.integers("k=200 c=32", -10, 10), net.integers("k=200 1", -10, 10)
    return [
        *(net.ScatterElements(x, elements, updates, reduction=how) for how in ("add", "max")),
        *(net.ScatterND(x, rows, updates, reduction=how) for how in ("add", "min")),
    ]


@case(opset=18, half=False)
def one_hot(net):
    return net.OneHot(net.integers("2 n=100", -25, 25), 21, net.floats([-1, 2]), axis=1)


@case(opset=18)
def triangles(net):
    x = net.normal("2 t=77 t=77")
    return net.Trilu(x, 1), net.Trilu(x, net.given(np.int64(-2)), upper=0)


@case(opset=18)
def reversed_sequences(net):
    return net.ReverseSequence(net.normal("t=40 3 16"), net.given(np.int64([8, 1, 5])))


@case(opset=18)
def rearranging(net):
    x = net.normal("n=2 24 h=14 w=14")
    left, right = net.Split(x, [8, 16], axis=1, outputs=2)
    shuffled = net.Transpose(net.Reshape(right, [0, 4, 4, -1]), perm=[0, 2, 1, 3])
    strided = net.Slice(left, [-1, 1], [-1000, 1000], [3, 2], [-2, 3])
    return (
        net.Flatten(shuffled),
        net.Tile(strided, [1, 2, 1, 1]),
        net.Expand(net.Unsqueeze(left, [0]), [2, 1, 1, 1, 1]),
    )


@case(opset=18, half=False)
def diagonal(net):
    x = net.normal("n=20 m=30")
    return net.Add(x, net.EyeLike(x, k=2))


@case(opset=18, half=False)
def list_of_tensors(net):
    parts = net.SplitToSequence(net.normal("n=4 9"), 4, axis=1)
    parts = net.SequenceInsert(parts, net.normal("n=4 2"), -1)
    joined = net.ConcatFromSequence(net.SequenceErase(parts, 0), axis=1)
    single = net.SequenceInsert(net.SequenceEmpty(), joined)
    stacked = net.ConcatFromSequence(net.SequenceConstruct(joined, joined), axis=0, new_axis=1)
    return stacked, net.SequenceAt(parts, 1), net.SequenceLength(single)


@case(opset=18, half=False)
def optional_tensor(net):
    maybe = net.Optional(net.normal("n=4 9"))
    return net.Neg(net.OptionalGetElement(maybe)), net.OptionalHasElement(maybe)
