import numpy as np

from ..table import case


@case
def best_of_equal_scores(net):
    return net.TopK(net.ties("2 n=8400", levels=999), [8], outputs=2)


@case
def smallest_on_an_inner_axis(net):
    return net.TopK(net.ties("2 n=100 5", levels=31), [7], axis=1, largest=0, outputs=2)


@case(relay_refuses="TopK")
def best_of_a_number_from_data(net):
    return net.TopK(net.normal("3 n=300"), net.given(np.int64([6])), outputs=2)


def suppressed(net, classes, *limits, centred=0):
    def make(sizes):
        start, extent = (
            net.random.uniform(*span, (*sizes[:2], 2)) for span in ((0, 300), (20, 120))
        )
        return np.concatenate([start, extent if centred else start + extent], -1).astype(np.float32)

    boxes, scores = net.input("2 n=2100 4", make), net.uniform(f"2 {classes} n=2100", 0, 1)
    return net.NonMaxSuppression(boxes, scores, *limits, center_point_box=centred)


@case(half=False, relay_refuses="NonMaxSuppression")
def suppression(net):
    return suppressed(net, 3, [2**63 - 1], np.float32([0.45]), np.float32([0.25]))


@case(half=False, relay_refuses="NonMaxSuppression")
def suppression_with_limits_from_data(net):
    return suppressed(net, 1, net.given(np.int64([100])), net.given(np.float32([0.3])), centred=1)


@case(half=False, relay_refuses="NonMaxSuppression")
def suppression_of_all(net):
    return suppressed(net, 2, [10], np.float32([0.5]), np.float32([2]))


@case(relay_refuses="NonZero")
def places_above_a_threshold(net):
    x = net.normal("2 h=40 w=50")
    some, none = (net.NonZero(net.Greater(x, net.floats(limit))) for limit in (1, 99))
    return some, none, net.GatherND(x, net.Transpose(some))


@case(relay_refuses="Compress")
def rows_above_a_threshold(net):
    return net.Compress(
        net.normal("n=500 6"), net.Greater(net.normal("n=500"), net.floats(0.5)), axis=0
    )


@case(half=False, relay_refuses="Unique")
def different_labels(net):
    labels = net.integers("n=300", -40, 40)
    return *net.Unique(labels, outputs=4), *net.Unique(labels, sorted=0, outputs=4)
