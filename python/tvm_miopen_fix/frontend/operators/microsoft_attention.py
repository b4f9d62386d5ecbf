"""ONNX Runtime's attention operators, expressed by ONNX's own."""

from .operation import Operation, Results
from .registry import MICROSOFT, converts


@converts("Attention", domain=MICROSOFT)
def _self_attention(op: Operation) -> Results:
    """ONNX Runtime's operator includes the projection to queries, keys and values."""
    if op.optional(4) or op.wants(1) or op.attribute("do_rotary", 0):
        op.refuse("has a cache or a rotary embedding. Save the model without this fusion.")
    projected = op.call("MatMul", op.input(0), op.input(1))
    if bias := op.optional(2):
        projected = projected + bias
    widths = op.attribute("qkv_hidden_sizes", [projected.shape[2] // 3] * 3)
    parts = [projected.narrow(2, sum(widths[:k]), width) for k, width in enumerate(widths)]
    added = op.optional(5)
    if mask := op.optional(3):
        if mask.rank not in (2, 3):
            op.refuse("has a mask of lengths. Save the model with a mask for each position.")
        mask = mask.reshape([mask.shape[0], *[1] * (4 - mask.rank), *mask.shape[1:]])
        penalty = (mask < 1).astype("float32") * op.number("mask_filter_value", -10000.0)
        added = op.call("Add", penalty, added.astype("float32")) if added else penalty
    heads = dict.fromkeys(("q_num_heads", "kv_num_heads"), op.attribute("num_heads"))
    options = {"is_causal": op.attribute("unidirectional", 0), "scale": op.number("scale", 0.0)}
    return op.call("Attention", *parts, added, **heads, **options)
