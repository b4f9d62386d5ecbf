"""Converts Conv and ConvTranspose, with the padding that ONNX describes."""

from tvm import te

from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import PrimExpr, Size
from ...onnx.padding import SAME, Window, explicit_padding, split_padding, windows_from
from ...relax.operation import RelaxOperation
from ...relax.sizes.expressions import is_number
from ..operation import Results
from ..registry import converts
from ..scalars import Index, fixed_sizes, is_inside, or_zero
from ..tensor import Tensor


@converts("Conv", "ConvTranspose", on=RELAX)
def _convolution(op: RelaxOperation) -> Results:
    transposed, weights = op.op_type == "ConvTranspose", op.input(1).shape
    batch, _, *sizes = op.input(0).shape
    if len(sizes) not in (1, 2, 3):
        op.refuse(f"has {len(sizes)} spatial axes. Export the model with 1, 2 or 3.")
    if (kernel := fixed_sizes(weights[2:])) is None:
        op.refuse("has a kernel of a symbolic size. Fix the sizes with --shape.")
    channels = weights[0] if transposed else weights[1] * op.attribute("group", 1)
    data = op.restated(op.input(0), [batch, channels, *sizes])
    windows = windows_from(sizes, kernel, op.attributes)
    varies = any(w.padding_depends_on_size and not is_number(w.size) for w in windows)
    changes: dict[str, object]
    if varies and not transposed and op.attribute("auto_pad", "") in SAME:
        data, changes = _pad_same(op, data, windows), {"auto_pad": None, "pads": None}
    else:
        changes = explicit_padding(op.label, op.attributes, windows, transposed=transposed)
    (result,) = op.convert_with_tvm(data, op.input(1), **changes)
    for size in result.shape[2:]:
        op.require(size >= 1, "needs an input at least as large as its kernel")
    if not op.has(2):
        return result
    per_channel = [1, result.shape[1], *[1] * len(sizes)]
    return result + op.call("Reshape", op.input(2), op.vector(per_channel))


def _pad_same(op: RelaxOperation, data: Tensor, windows: list[Window]) -> Tensor:
    """MIOpen takes only fixed pads, so those that vary with the size need a kernel."""
    reached = [
        (size + stride - 1) // stride * stride - stride + extent for size, extent, stride in windows
    ]
    totals = [
        op.algebra.maximum(op.algebra.simplify(reach - window.size), 0)
        for reach, window in zip(reached, windows, strict=True)
    ]
    before = split_padding(totals, op.attribute("auto_pad"))[: len(windows)]

    def element(index: Index, image: te.Tensor, offsets: list[Size]) -> PrimExpr:
        place = [at - offset for at, offset in zip(index[2:], offsets, strict=True)]
        return or_zero(is_inside(place, image.shape[2:]), image(*index[:2], *place), data.dtype)

    return op.compute([*data.shape[:2], *reached], element, data, op.simplified(before))
