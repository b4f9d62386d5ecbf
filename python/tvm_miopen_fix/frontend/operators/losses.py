"""The losses over classes. TVM would look up the labels that are ignored."""

from .operation import Operation, Results
from .registry import converts


@converts("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def _loss(op: Operation) -> Results:
    scores, labels = op.input(0).widened(), op.input(1).astype("int64")
    if op.op_type == "SoftmaxCrossEntropyLoss":
        scores = op.call("LogSoftmax", scores, axis=1)
    counted = op.filled(labels.shape, True, "bool")
    if "ignore_index" in op.attributes:
        counted = labels.apply("not_equal", op.attribute("ignore_index"))
    labels = labels.where(counted, 0)
    column = labels.reshape([labels.shape[0], 1, *labels.shape[1:]])
    picked = op.call("GatherElements", scores, column, axis=1).reshape(labels.shape)
    weights = counted.astype(scores.dtype)
    if op.has(2):
        weights = op.call("Gather", op.input(2).widened(), labels).where(counted, 0)
    loss = (picked * weights * -1).where(counted, 0)
    reduction = op.choice("reduction", "mean", ("none", "sum", "mean"))
    if reduction != "none":
        loss = loss.reduce("sum", range(loss.rank), keep=False)
    if reduction == "mean":
        loss = loss / weights.reduce("sum", range(weights.rank), keep=False)
    return [result.astype(op.input(0).dtype) for result in (loss, scores)]
