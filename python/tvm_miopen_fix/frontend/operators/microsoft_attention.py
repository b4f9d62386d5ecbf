"""ONNX Runtime's attention operators, expressed by ONNX's own."""

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .indices import checked_range
from .operation import Operation, Results
from .quantized_layers import dequantized_product
from .registry import MICROSOFT, converts
from .scalars import Index, is_fixed
from .tensor import Tensor

_SHARED_CACHE = "updates its cache in place. Export it with separate past and present tensors."


@converts("Attention", domain=MICROSOFT)
def _self_attention(op: Operation) -> Results:
    """ONNX Runtime's operator includes the projection to queries, keys and values."""
    projected = op.call("MatMul", op.input(0), op.input(1))
    return _attend_to_itself(op, projected, op.optional(3), op.optional(5), op.optional(4))


@converts("QAttention", domain=MICROSOFT)
def _quantized_self_attention(op: Operation) -> Results:
    x, weights = ((op.input(k), op.input(3 + k), op.optional(6 + k)) for k in (0, 1))
    projected = dequantized_product(op, x, weights).astype(op.input(2).dtype)
    return _attend_to_itself(op, projected, op.optional(5), None, op.optional(8))


def _attend_to_itself(
    op: Operation, projected: Tensor, mask: Tensor | None, added: Tensor | None, past: Tensor | None
) -> Results:
    """`past` and the second result have the keys and the values, stacked on a first axis."""
    if op.attribute("past_present_share_buffer", 0):
        op.refuse(_SHARED_CACHE)
    if op.attribute("do_rotary", 0):
        op.refuse("has a rotary embedding. Save the model without this fusion.")
    op.require(projected.rank == 3, "needs an input of three axes")
    if bias := op.optional(2):
        projected = projected + op.with_shape(bias, projected.shape[2:])
    widths = op.attribute("qkv_hidden_sizes", [projected.shape[2] // 3] * 3)
    projected = op.with_shape(projected, [*projected.shape[:2], sum(widths)])
    parts = [projected.narrow(2, sum(widths[:k]), width) for k, width in enumerate(widths)]
    cache = _unstacked(op, past, 0, 2) if past else []
    result, *present = _attend(op, parts, mask, added, cache)
    if not present:
        return result
    return [result, op.call("Concat", *(x.reshape([1, *x.shape]) for x in present), axis=0)]


def _unstacked(op: Operation, x: Tensor, axis: int, count: int) -> list[Tensor]:
    op.require(x.rank == 5, f"needs five axes where {count} tensors are packed into one")
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    x = op.with_shape(x, [*before, count, *after])
    return [x.narrow(axis, k, 1).reshape([*before, *after]) for k in range(count)]


@converts("MultiHeadAttention", domain=MICROSOFT)
def _multi_head_attention(op: Operation) -> Results:
    if op.has(8) or op.has(9):
        op.refuse(_SHARED_CACHE)
    parts = _queries_keys_and_values(op)
    if bias := op.optional(3):
        if op.has(1) and not op.has(2):
            op.refuse("has a bias for packed keys and values. Export it with separate ones.")
        width = parts[0].shape[2]
        rest = parts[2].shape[2] if parts[2].rank == 3 else parts[2].shape[1] * parts[2].shape[3]
        bias = op.with_shape(bias, [2 * width + rest])
        for k, length in enumerate((width, width, rest)):
            if parts[k].rank == 3:  # Those that come from a cache have their bias already.
                parts[k] = op.call("Add", parts[k], bias.narrow(0, k * width, length))
    cache = [op.input(6), op.input(7)] if op.has(6) or op.has(7) else []
    return _attend(op, parts, op.optional(4), op.optional(5), cache)


def _queries_keys_and_values(op: Operation) -> list[Tensor]:
    """A packed tensor has them in turn for each head."""
    if op.has(2):
        return [op.input(position) for position in range(3)]
    plain, packed = ([op.input(0)], op.input(1)) if op.has(1) else ([], op.input(0))
    parts = _unstacked(op, packed, 3, 3 - len(plain))
    batch, length, _, features = parts[0].shape
    heads = op.attribute("num_heads")
    parts = [op.with_shape(x, [batch, length, heads, features]) for x in parts]
    return [*plain, *(x.reshape([batch, length, heads * features]) for x in parts)]


def _attend(
    op: Operation,
    parts: list[Tensor],
    mask: Tensor | None,
    added: Tensor | None,
    cache: list[Tensor],
) -> list[Tensor]:
    """Returns the result, and then all keys and values if the node gives them.

    `parts` are the queries, the keys and the values. The last two may be split into heads already.
    """
    query, keys, values = parts
    heads, is_split = op.attribute("num_heads"), keys.rank == 4
    op.require(query.rank == 3, "needs queries of three axes")
    op.require(keys.rank == values.rank in (3, 4), "needs keys and values of three or four axes")
    batch, length, width = query.shape
    for size in (width,) if is_split else (width, values.shape[2]):
        if not isinstance(size, int) or heads < 1 or size % heads:
            op.refuse(f"cannot split {size} features into {heads} heads. Export the model again.")
    new, features = keys.shape[-2], width // heads
    outer = [batch, heads, new] if is_split else [batch, new]
    keys = op.with_shape(keys, [*outer, features if is_split else width])
    values = op.with_shape(values, [*outer, values.shape[-1]])
    if is_split:
        query = query.reshape([batch, length, heads, features]).transpose(0, 2, 1, 3)
    total = new
    if cache:
        op.require(all(x.rank == 4 for x in cache), "needs a cache of four axes")
        old, depths = cache[0].shape[2], (features, values.shape[-1] // (1 if is_split else heads))
        cache = [
            op.with_shape(x, [batch, heads, old, n]) for x, n in zip(cache, depths, strict=True)
        ]
        total = old + new
    options = {"q_num_heads": heads, "kv_num_heads": heads}
    if scale := op.number("scale", 0.0):
        options["scale"] = scale
    if op.attribute("unidirectional", 0) and not is_fixed(length, 1):
        # Otherwise ONNX Runtime's CPU and GPU kernels disagree on what a query sees.
        keys, values = (
            op.with_shape(x, [*x.shape[:-2], length, x.shape[-1]]) for x in (keys, values)
        )
        options["is_causal"] = 1
    operands = [query, keys, values, _addend(op, mask, added, [batch, heads, length, total])]
    count = 3 if op.wants(1) or op.wants(2) else 1
    result, *present = op.call_for_all("Attention", [*operands, *cache], count, **options)
    if is_split:
        result = result.transpose(0, 2, 1, 3).reshape([batch, length, heads * values.shape[3]])
    return [result, *present]


def _addend(
    op: Operation, mask: Tensor | None, added: Tensor | None, scores: list[Size]
) -> Tensor | None:
    """Returns what is added to scores of this shape, with a size of 1 where it does not vary.

    A hidden key only loses `mask_filter_value`, so a query that sees none still gets a mean.
    """
    if added:
        op.require(added.rank == 4, "needs an attention_bias of four axes")
        pairs = zip(added.shape, scores[:2], strict=False)
        added = op.with_shape(added, [*(1 if is_fixed(n, 1) else m for n, m in pairs), *scores[2:]])
    if not mask or (mask.rank == 2 and is_fixed(mask.shape[1], 1)):  # That one is a placeholder.
        return added
    lost = op.constant(op.number("mask_filter_value", -10000.0), "float32")
    penalty = lost.like(0).where(_visible(op, mask, scores[0], *scores[2:]), lost)
    return op.call("Add", penalty, added.astype("float32")) if added else penalty


def _visible(op: Operation, mask: Tensor, batch: Size, queries: Size, keys: Size) -> Tensor:
    """Tells by batch, head, query and key whether the query sees the key."""
    if mask.rank == 1:
        return _within_bounds(op, mask, batch, keys)
    if mask.rank == 2:
        return op.with_shape(mask, [batch, keys]).reshape([batch, 1, 1, keys]) > 0
    if mask.rank == 4:  # It is made for the longest sequence, which this one is the start of.
        longest = mask.shape[-1]
        op.require(keys <= longest, "needs a mask with a place for each key")
        mask = op.with_shape(mask, [batch, 1, longest, longest])
        return mask.narrow(2, keys - queries, queries).narrow(3, 0, keys) > 0
    return op.with_shape(mask, [batch, queries, keys]).reshape([batch, 1, queries, keys]) > 0


def _within_bounds(op: Operation, bounds: Tensor, batch: Size, keys: Size) -> Tensor:
    """`bounds` has the end of each sequence. Their starts may follow, or redundant offsets."""
    has_starts = op.same_size(bounds.shape[0], 2 * batch)
    if op.same_size(bounds.shape[0], 3 * batch + 2):
        bounds = bounds.narrow(0, 0, batch)
    elif not has_starts:
        bounds = op.with_shape(bounds, [batch])

    def element(index: Index, given: te.Tensor, count: Size) -> PrimExpr:
        key = int64(index[3])
        is_before_end = key < given(index[0])
        return (
            te.all(is_before_end, key >= given(count + index[0])) if has_starts else is_before_end
        )

    checked = checked_range(op, bounds, keys, "mask's lengths")
    return op.compute([batch, 1, 1, keys], element, checked, batch)
