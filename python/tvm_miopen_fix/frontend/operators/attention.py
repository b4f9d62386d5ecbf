"""Attention as two matrix products and a softmax, and the rotary embedding before it."""

import math

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .indices import checked_indices, checked_range
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, broadcast_element, clamped, from_either_end, is_fixed
from .tensor import Tensor, replaced


def _by_head(op: Operation, x: Tensor, heads_attribute: str) -> Tensor:
    """As batch, head, position, feature."""
    if x.rank == 4:
        return x
    heads = op.attribute(heads_attribute)
    return x.reshape([*x.shape[:2], heads, x.shape[2] // heads]).transpose(0, 2, 1, 3)


def _like_input(op: Operation, x: Tensor) -> Tensor:
    x = x.astype(op.input(0).dtype)
    if op.input(0).rank == 4:
        return x
    return x.transpose(0, 2, 1, 3).reshape([x.shape[0], x.shape[2], x.shape[1] * x.shape[3]])


def _for_each_head(op: Operation, x: Tensor, heads: Size) -> Tensor:
    """Repeats the heads of keys or values, which several heads of queries may share."""
    if op.same_size(heads, x.shape[1]):
        return x
    op.require(heads % x.shape[1] < 1, "needs a multiple of its heads of keys as heads of queries")

    def element(index: Index, data: te.Tensor, group: Size) -> PrimExpr:
        return data(*replaced(index, 1, index[1] // group))

    return op.compute(replaced(x.shape, 1, heads), element, x, heads // x.shape[1])


@converts("Attention")
def _attention(op: Operation) -> Results:
    query = _by_head(op, op.input(0), "q_num_heads")
    keys, values = (_by_head(op, op.input(position), "kv_num_heads") for position in (1, 2))
    past = op.optional(4)
    if past:
        keys = op.call("Concat", past, keys, axis=2)
        values = op.call("Concat", op.input(5), values, axis=2)
    if not op.attributes.get("scale") and not isinstance(query.shape[3], int):
        op.refuse("has heads of a symbolic size and no scale. Fix the size with --shape.")
    scale = op.attributes.get("scale") or int(query.shape[3]) ** -0.5
    # Scores of half precision overflow.
    k, v = (_for_each_head(op, x, query.shape[1]).widened() for x in (keys, values))
    raw = op.call("MatMul", query.widened() * scale, k.transpose(0, 1, 3, 2))
    cap = op.number("softcap", 0.0)
    capped = (raw / cap).apply("tanh") * cap if cap > 0 else raw
    masked = _masked(op, capped, past.shape[2] if past else 0)
    weights = op.call("Softmax", masked, axis=3)
    if masked is not capped:  # A query that may see no key gets no weights.
        weights = weights.where(masked > -math.inf, 0)
    result = _like_input(op, op.call("MatMul", weights, v.astype(weights.dtype)))
    stage = (raw, capped, masked, weights)[op.attribute("qk_matmul_output_mode", 0)]
    return [result, keys, values, stage.astype(query.dtype)]


def _masked(op: Operation, scores: Tensor, past_length: Size) -> Tensor:
    mask, lengths = op.optional(3), op.optional(6)
    if lengths:
        lengths = checked_range(op, lengths, scores.shape[3], "nonpad_kv_seqlen")
    left, right = (op.attribute(f"{side}_window_size", -1) for side in ("left", "right"))
    right = 0 if op.attribute("is_causal", 0) else right
    if not mask and not lengths and left < 0 and right < 0:
        return scores
    is_boolean = mask and mask.dtype == "bool"

    def element(
        index: Index, x: te.Tensor, mask: te.Tensor, lengths: te.Tensor, offset: Size
    ) -> PrimExpr:
        value, key, visible = x(*index), index[3], []
        if lengths is not None:
            length = lengths(clamped(index[0], lengths.shape[0]))
            offset = length - x.shape[2]
            visible.append(key < length)
        if mask is not None:
            visible.append(key < mask.shape[-1])
            if is_boolean:
                visible.append(broadcast_element(mask, index))
            else:
                value += broadcast_element(mask, index).astype(scores.dtype)
        ahead = int64(key - index[2]) - offset
        visible += [side <= reach for side, reach in ((-ahead, left), (ahead, right)) if reach >= 0]
        return te.if_then_else(te.all(*visible), value, te.const(-math.inf, scores.dtype))

    return op.compute(scores.shape, element, scores, mask, lengths, past_length)


@converts("RotaryEmbedding")
def _rotary_embedding(op: Operation) -> Results:
    x = _by_head(op, op.input(0), "num_heads").widened()
    turned = op.attribute("rotary_embedding_dim", 0) or x.shape[3]
    interleaved = op.attribute("interleaved", 0)

    def element(
        index: Index, data: te.Tensor, tables: list[te.Tensor], positions: te.Tensor, half: Size
    ) -> PrimExpr:
        at = clamped(index[3], half * 2)
        pair, is_second = (at // 2, at % 2 > 0) if interleaved else (at % half, at >= half)
        step = 1 if interleaved else half
        row = [index[0], index[2]]
        if positions is not None:
            row = [from_either_end(broadcast_element(positions, row), tables[0].shape[0])]
        cosine, sine = (broadcast_element(table, [*row, pair]).astype(x.dtype) for table in tables)
        partner = te.if_then_else(
            is_second, data(*index[:3], at - step), -data(*index[:3], at + step)
        )
        return te.if_then_else(
            index[3] < half * 2, data(*index) * cosine + partner * sine, data(*index)
        )

    tables = [op.input(1), op.input(2)]
    if positions := op.optional(3):
        positions = checked_indices(op, tables[0], positions, [0])
    elif not is_fixed(rows := tables[0].shape[-2], 1):
        op.require(x.shape[2] <= rows, "needs a row of cosines for each position")
    return _like_input(op, op.compute(x.shape, element, x, tables, positions, turned // 2))
