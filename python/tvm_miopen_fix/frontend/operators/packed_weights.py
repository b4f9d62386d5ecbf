"""MatMulNBits, whose weights of a few bits each are dequantized while compiling."""

import numpy as np

from ...support.arrays import Array
from .operation import Operation, Results
from .registry import MICROSOFT, converts


@converts("MatMulNBits", domain=MICROSOFT)
def _product_with_packed_weights(op: Operation) -> Results:
    """`accuracy_level` only allows a lower precision, so it needs no heed."""
    x = op.input(0)
    result = op.call("MatMul", x, op.constant(_weights(op).T, x.dtype))
    return result + op.with_shape(op.input(5), result.shape[-1:]) if op.has(5) else result


def _weights(op: Operation) -> Array:
    """Returns a row for each output, in float32. Each block of a row has its own scale."""
    depth, count, block = (op.attribute(name) for name in ("K", "N", "block_size"))
    bits = int(op.choice("bits", "4", ("2", "4", "8")))
    if op.attribute("weight_prepacked", 0):
        op.refuse("has weights in the layout of another GPU. Quantize without weight_prepacked.")
    op.require(min(depth, count, block) > 0, "needs a positive K, N and block_size")
    blocks = -(-depth // block)

    def rows(position: int, what: str, length: int) -> Array:
        array = op.required_constant(position, what)
        op.require(array.size == count * length, f"needs {count} by {length} {what}")
        return array.reshape(count, length)

    def unpacked(position: int, what: str, length: int) -> Array:
        """Each row starts at a new byte, and the low bits of a byte come first."""
        packed = rows(position, f"bytes of {what}", -(-length * bits // 8))
        fields = packed[..., None] >> np.arange(0, 8, bits, dtype="uint8") & (2**bits - 1)
        return np.asarray(fields).reshape(count, -1)

    levels = unpacked(1, "weights", blocks * block)[:, :depth]
    if not op.has(3):
        zeros = np.full((count, blocks), 2 ** (bits - 1))
    else:
        zeros = (unpacked if op.input(3).dtype == "uint8" else rows)(3, "zero points", blocks)
    groups = np.arange(depth) // block
    if op.has(4):
        groups = op.required_constant(4, "g_idx").ravel()[:depth]
        is_valid = len(groups) == depth and 0 <= groups.min() <= groups.max() < blocks
        op.require(bool(is_valid), f"needs one of its {blocks} blocks for each feature in g_idx")
    zeros, scales = (x.astype("float32")[:, groups] for x in (zeros, rows(2, "scales", blocks)))
    return np.asarray((levels - zeros) * scales)
