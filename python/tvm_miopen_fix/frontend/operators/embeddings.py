"""BERT's embeddings as ONNX Runtime fuses them: three tables, their sum, and a layer norm."""

from collections.abc import Callable

from .indices import checked_range
from .operation import Operation, Results
from .quantization import aligned, dequantized
from .registry import MICROSOFT, converts
from .tensor import Tensor

_WORDS, _POSITIONS, _SEGMENTS, _SCALE, _BIAS, _MASK = range(2, 8)


@converts("EmbedLayerNormalization", domain=MICROSOFT)
def _plain_embeddings(op: Operation) -> Results:
    return _embed(op, op.optional(8), op.input(_WORDS).dtype, lambda x, _: x.widened())


@converts("QEmbedLayerNormalization", domain=MICROSOFT)
def _quantized_embeddings(op: Operation) -> Results:
    """The scales of the five weights follow the mask, and their zero points follow those."""

    def as_floats(x: Tensor, position: int) -> Tensor:
        scale, zero = (aligned(op.input(position + offset), -1, x.rank) for offset in (6, 11))
        return dequantized(x, scale, zero)

    return _embed(op, None, op.input(8).dtype, as_floats)


def _embed(
    op: Operation, positions: Tensor | None, dtype: str, as_floats: Callable[[Tensor, int], Tensor]
) -> Results:
    """`as_floats` gets rows of a weight, and the weight's position among the inputs."""
    words = op.input(0)
    op.require(words.rank == 2, "needs input_ids of two axes")

    def rows(table: int, ids: Tensor, what: str) -> Tensor:
        checked = checked_range(op, ids, op.input(table).shape[0] - 1, what)
        return as_floats(op.call("Gather", op.input(table), checked), table)

    if positions:
        by_position = rows(_POSITIONS, positions, "position_ids")
    else:
        op.require(words.shape[1] <= op.input(_POSITIONS).shape[0], "needs a row for each position")
        by_position = as_floats(op.input(_POSITIONS).narrow(0, 0, words.shape[1]), _POSITIONS)
    total = op.call("Add", rows(_WORDS, words, "input_ids"), by_position)
    if op.has(1):
        total = op.call("Add", total, rows(_SEGMENTS, op.input(1), "segment_ids"))
    scale, bias = (as_floats(op.input(position), position) for position in (_SCALE, _BIAS))
    result = op.call("LayerNormalization", total, scale, bias, epsilon=op.number("epsilon", 1e-12))
    return [result.astype(dtype), _lengths(op) if op.wants(1) else None, total.astype(dtype)]


def _lengths(op: Operation) -> Tensor:
    """Counts the ones in each row of the mask. Without a mask, ONNX Runtime gives zeros."""
    if not op.has(_MASK):
        return op.filled(op.input(0).shape[:1], 0, "int32")
    mask = op.with_shape(op.input(_MASK), op.input(0).shape)
    return mask.apply("equal", 1).astype("int32").reduce("sum", [1], keep=False)
