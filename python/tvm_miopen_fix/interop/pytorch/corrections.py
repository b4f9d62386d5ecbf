"""Writes the calls that the ONNX exporter gets wrong, or refuses, with simpler operators."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, fx
from torch._decomp import decompositions
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import adaptive_pooling, arithmetic
from .correction import Correction
from .nodes import calls_in, value_of
from .sizes import known_equal

_aten = torch.ops.aten


def corrected(program: ExportedProgram) -> ExportedProgram:
    """Returns the program itself if it needs no correction, since that traces it again."""
    table = {}
    for node in calls_in(program.graph_module):
        if correction := _CORRECTIONS.get(node.target):
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), value_of)
            if correction.is_needed(*args, **kwargs):
                table[node.target] = correction
    return program.run_decompositions(table) if table else program


def _is_unusual_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *_: object,
    enable_gqa: bool = False,
    **__: object,
) -> bool:
    """ONNX's `Attention` takes four axes and does not broadcast them, and it pads a short mask."""
    if any(x.dim() != 4 or not isinstance(x.shape[3], int) for x in (query, key, value)):
        return True
    if attn_mask is not None and not known_equal(attn_mask.shape[-1:], key.shape[2:3]):
        return True
    if not known_equal(key.shape[:2], value.shape[:2]) or not known_equal(
        query.shape[:1], key.shape[:1]
    ):
        return True
    return enable_gqa == known_equal(query.shape[1:2], key.shape[1:2])


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    dtype, wide = query.dtype, torch.promote_types(query.dtype, torch.float32)
    query, key, value = query.to(wide), key.to(wide), value.to(wide)
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    scale = int(query.size(-1)) ** -0.5 if scale is None else scale
    scores = (query * scale) @ key.transpose(-2, -1)
    if is_causal:
        attn_mask = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        is_boolean = attn_mask.dtype == torch.bool
        scores = scores.where(attn_mask, -math.inf) if is_boolean else scores + attn_mask
        weights = scores.softmax(-1).where(scores > -math.inf, 0)  # A query may see no key.
    return (torch.dropout(weights, dropout_p, train=dropout_p > 0) @ value).to(dtype)


def _may_round_to_another_pixel(
    x: Tensor, sizes: Sequence[int] | None, scales: Sequence[float] | None
) -> bool:
    """ONNX divides a position by the scale, where PyTorch multiplies it by the inverse."""
    if sizes is None:
        return not all(math.frexp(scale)[0] == 0.5 for scale in scales or ())
    return not all(
        any(statically_known_true(new == old * factor) for factor in (1, 2, 4, 8))
        for new, old in zip(sizes, x.shape[2:], strict=True)
    )


def _may_round_to_another_size(
    _x: Tensor, _sizes: object, _align_corners: bool, scales: Sequence[float] | None
) -> bool:
    """ONNX has its scales in float32, and PyTorch in float64."""
    return any((scale * 256) % 1 for scale in scales or ())


def _interpolate(operator: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def by_indexing(x: Tensor, _: None, align_corners: bool, scales: Sequence[float]) -> Tensor:
        sizes = [torch.sym_int(size * by) for size, by in zip(x.shape[2:], scales, strict=True)]
        return operator(x, sizes, align_corners, *scales)

    return by_indexing


def _named_axes(x: Tensor, axes: int | Sequence[int] | None) -> set[int]:
    named = range(x.dim()) if axes is None else [axes] if isinstance(axes, int) else axes
    return {axis % x.dim() for axis in named if x.dim()}


def _may_keep_an_axis(x: Tensor, axes: int | Sequence[int] | None = None) -> bool:
    """PyTorch's `squeeze` leaves an axis that is not 1, where ONNX's fails."""
    sizes = [x.shape[axis] for axis in _named_axes(x, axes)]
    return not all(isinstance(size, int) and (size == 1 or axes is None) for size in sizes)


def _squeeze(x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    named = _named_axes(x, axes)
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in named or size != 1])


def _has_symbolic_parts(x: Tensor, size: int, dim: int = 0) -> bool:
    """The exporter writes a sequence of unknown length, although tracing has fixed it."""
    return not (isinstance(size, int) and isinstance(x.shape[dim], int))


def _split(x: Tensor, size: int, dim: int = 0) -> list[Tensor]:
    count = int((x.shape[dim] + size - 1) // size)
    return [_aten.slice(x, dim, part * size, (part + 1) * size) for part in range(count)]


_CORRECTIONS: dict[object, Correction] = {
    **arithmetic.CORRECTIONS,
    **adaptive_pooling.CORRECTIONS,
    _aten.split.Tensor: Correction(_has_symbolic_parts, _split),
    **dict.fromkeys(
        (_aten.squeeze.default, _aten.squeeze.dim, _aten.squeeze.dims),
        Correction(_may_keep_an_axis, _squeeze),
    ),
    _aten.scaled_dot_product_attention.default: Correction(_is_unusual_attention, _attention),
    **dict.fromkeys(
        (_aten.upsample_nearest1d.vec, _aten.upsample_nearest2d.vec, _aten.upsample_nearest3d.vec),
        Correction(_may_round_to_another_pixel, decompositions._upsample_nearest_vec),
    ),
    **{
        operator: Correction(_may_round_to_another_size, _interpolate(decomposition))
        for operator, decomposition in {
            _aten.upsample_linear1d.vec: decompositions.upsample_linear1d,
            _aten.upsample_bilinear2d.vec: decompositions.upsample_bilinear2d,
            _aten.upsample_trilinear3d.vec: decompositions.upsample_trilinear3d,
            _aten.upsample_bicubic2d.vec: decompositions.upsample_bicubic2d_default,
        }.items()
    },
}
