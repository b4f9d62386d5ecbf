"""Normalizations, with their statistics in float32 and their variance about the mean."""

from collections.abc import Sequence

from tvm import te

from ...offload.widening import wide_type
from ...tvm_compat.releases import RELAX
from ...tvm_compat.tir import product
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import MICROSOFT, converts
from .scalars import Index, clamped, is_inside, or_zero, taps
from .tensor import Tensor, replaced


def _moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each use widens `x` anew. Shared, the float32 copy would be written to memory."""
    mean = x.widened().reduce("mean", axes)
    deviation = x.widened() - mean
    return mean, (deviation * deviation).reduce("mean", axes)


def _standardised(
    op: Operation, x: Tensor, axes: Sequence[int], epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns `x` at mean 0 and variance 1, its mean, and the inverse of its standard deviation.

    Relax gets a whole operator, for which it has one kernel. Unused statistics cost nothing.
    """
    mean, variance = _moments(x, axes)
    inverse = _inverse_root(variance + epsilon)
    if op.generation is not RELAX or not axes:
        return (x.widened() - mean) * inverse, mean, inverse
    wide, options = x.widened(), {"epsilon": epsilon, "scale": False, "center": False}
    operands = [wide, *(_uniform(op, wide, axes, value) for value in (1, 0))]
    return op.apply("nn.layer_norm", operands, list(axes), **options), mean, inverse


def _uniform(op: Operation, x: Tensor, axes: Sequence[int], value: float) -> Tensor:
    """Returns the neutral scale or bias, which Relax's norms need even when they ignore it."""
    return op.apply("broadcast_to", [x.like(value)], [x.shape[axis] for axis in axes])


def _inverse_root(x: Tensor) -> Tensor:
    return x.like(1) / x.apply("sqrt")


def _affine(op: Operation, x: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
    result = op.call("Mul", x, scale.astype(x.dtype))
    return op.call("Add", result, bias.astype(x.dtype)) if bias else result


def _by_channel(op: Operation, x: Tensor) -> Tensor:
    scale, bias = (op.input(position).along(1, x.rank) for position in (1, 2))
    return _affine(op, x, scale, bias).astype(op.input(0).dtype)


def _affine_fits(op: Operation, shape: tuple[Size, ...]) -> bool:
    """Tells whether Relax's norms can take the scale and the bias, which needs exactly `shape`."""
    return (
        op.generation is RELAX
        and all(isinstance(size, int) for size in shape)
        and all(
            each.dtype == op.input(0).dtype
            and each.rank == len(shape)
            and all(map(op.same_size, each.shape, shape))
            for each in (op.input(1), op.optional(2))
            if each
        )
    )


@converts("LayerNormalization")
def _layer_normalization(op: Operation) -> Results:
    x = op.input(0)
    axes = range(op.axis(-1, x.rank), x.rank)
    epsilon, scale, bias = op.number("epsilon", 1e-5), op.input(1), op.optional(2)
    only_result = not (op.wants(1) or op.wants(2))
    if only_result and _affine_fits(op, x.shape[axes[0] :]):
        bias = bias or op.filled(scale.shape, 0, x.dtype)
        return op.apply("nn.layer_norm", [x, scale, bias], axes=list(axes), epsilon=epsilon)
    normalised, mean, inverse = _standardised(op, x, axes, epsilon)
    stash = op.element_type("stash_type", "float32")
    result = _affine(op, normalised, scale, bias).astype(x.dtype)
    return [result, mean.astype(stash), inverse.astype(stash)]


def _with_skip(op: Operation, bias: Tensor | None) -> Tensor:
    total = op.call("Add", op.input(0).widened(), op.input(1).widened())
    return total + bias.widened() if bias else total


@converts("SkipLayerNormalization", domain=MICROSOFT)
def _skip_layer_normalization(op: Operation) -> Results:
    dtype, total = op.input(0).dtype, _with_skip(op, op.optional(4))
    normalised, mean, inverse = _standardised(
        op, total, [total.rank - 1], op.number("epsilon", 1e-12)
    )
    result = _affine(op, normalised, op.input(2), op.optional(3))
    return [result.astype(dtype), mean, inverse, total.astype(dtype)]


@converts("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def _skip_rms_normalization(op: Operation) -> Results:
    dtype, total = op.input(0).dtype, _with_skip(op, op.optional(3))
    epsilon = op.number("epsilon", 1e-12)
    result = op.call("RMSNormalization", total, op.input(2).widened(), epsilon=epsilon)
    inverse = _inverse_rms(total, [total.rank - 1], epsilon)
    mean = op.filled(inverse.shape, 0, "float32") if op.wants(1) else None
    return [result.astype(dtype), mean, inverse, total.astype(dtype)]


@converts("SimplifiedLayerNormalization")
def _simplified_layer_normalization(op: Operation) -> Results:
    """It is ONNX Runtime's, although in ONNX's domain."""
    x, epsilon = op.input(0), op.number("epsilon", 1e-5)
    inverse = _inverse_rms(x, range(op.axis(-1, x.rank), x.rank), epsilon)
    result = op.call("RMSNormalization", *op.inputs, **op.attributes)
    return [result, inverse.astype(op.element_type("stash_type", "float32"))]


def _inverse_rms(x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    wide = x.widened()
    return _inverse_root((wide * wide).reduce("mean", axes) + epsilon)


@converts("RMSNormalization")
def _rms_normalization(op: Operation) -> Results:
    x, scale = op.inputs
    axes, epsilon = list(range(op.axis(-1, x.rank), x.rank)), op.number("epsilon", 1e-5)
    if _affine_fits(op, x.shape[axes[0] :]):
        return op.apply("nn.rms_norm", [x, scale], axes, epsilon)
    wide = x.widened()
    if op.generation is RELAX:
        normalised = op.apply("nn.rms_norm", [wide, _uniform(op, wide, axes, 1)], axes, epsilon)
    else:
        normalised = wide * _inverse_rms(x, axes, epsilon)
    return _affine(op, normalised, scale, None).astype(scale.dtype)


@converts("InstanceNormalization")
def _instance_normalization(op: Operation) -> Results:
    x = op.input(0)
    axes, epsilon = list(range(2, x.rank)), op.number("epsilon", 1e-5)
    if _affine_fits(op, x.shape[1:2]):
        return op.apply("nn.instance_norm", op.inputs, channel_axis=1, axes=axes, epsilon=epsilon)
    return _by_channel(op, _standardised(op, x, axes, epsilon)[0])


@converts("GroupNormalization")
def _group_normalization(op: Operation) -> Results:
    x, groups = op.input(0), op.attribute("num_groups")
    if isinstance(x.shape[1], int) and x.shape[1] % groups:
        op.refuse(f"cannot split {x.shape[1]} channels into {groups} groups. Export it again.")
    epsilon = op.number("epsilon", 1e-5)
    if op.opset >= 21 and x.rank > 2 and _affine_fits(op, x.shape[1:2]):
        return op.apply("nn.group_norm", op.inputs, groups, 1, list(range(2, x.rank)), epsilon)
    grouped = x.reshape([x.shape[0], groups, x.shape[1] // groups, product(x.shape[2:])])
    normalised = _standardised(op, grouped, [2, 3], epsilon)[0]
    if op.opset < 21:  # Until then the scale and the bias were those of a group.
        return _by_channel(op, normalised).reshape(x.shape)
    return _by_channel(op, normalised.reshape(x.shape))


@converts("BatchNormalization")
def _batch_normalization(op: Operation) -> Results:
    x = op.input(0)
    if not op.attribute("training_mode", 0):
        if op.wants(1) or op.wants(2):
            op.refuse("updates its statistics. Export the model in evaluation mode.")
        dtype = x.dtype if all(each.dtype == x.dtype for each in op.inputs) else wide_type(x.dtype)
        return op.convert_with_tvm(*(each.astype(dtype) for each in op.inputs))[0].astype(x.dtype)
    mean, variance = _moments(x, [0, *range(2, x.rank)])
    normalised = (x.widened() - mean) * _inverse_root(variance + op.number("epsilon", 1e-5))
    momentum = op.number("momentum", 0.9)
    running = [
        (old.astype(new.dtype) * momentum + new.reshape(old.shape) * (1 - momentum)).astype(
            old.dtype
        )
        for old, new in ((op.input(3), mean), (op.input(4), variance))
    ]
    return [_by_channel(op, normalised), *running]


@converts("MeanVarianceNormalization")
def _mean_variance_normalization(op: Operation) -> Results:
    x = op.input(0)
    mean, variance = _moments(
        x, [op.checked_axis(a, x.rank) for a in op.attribute("axes", [0, 2, 3])]
    )
    spread = variance.apply("sqrt") + op.number("epsilon", 1e-9)
    return ((x.widened() - mean) / spread).astype(x.dtype)


@converts("LpNormalization")
def _lp_normalization(op: Operation) -> Results:
    x, p = op.input(0), op.attribute("p", 2)
    if p not in (1, 2):
        op.refuse(f"has p = {p}. ONNX allows 1 and 2.")
    wide, axes = x.widened(), [op.axis(-1, x.rank)]
    norm = (wide.apply("abs") if p == 1 else wide * wide).reduce("sum", axes)
    norm = norm if p == 1 else norm.apply("sqrt")
    return (x.widened() / norm.where(norm.apply("not_equal", 0), 1)).astype(x.dtype)


@converts("LRN")
def _local_response_normalization(op: Operation) -> Results:
    x, size = op.input(0).widened(), op.attribute("size")

    def energy(index: Index, data: te.Tensor) -> PrimExpr:
        (tap,) = taps([size])
        channel, channels = index[1] + tap - (size - 1) // 2, data.shape[1]
        value = data(*replaced(index, 1, clamped(channel, channels)))
        return te.sum(or_zero(is_inside([channel], [channels]), value * value, x.dtype), tap)

    base = op.compute(x.shape, energy, x) * float(op.number("alpha", 1e-4) / size)
    factor = (base + op.number("bias", 1.0)).apply("power", -op.number("beta", 0.75))
    return (x * factor).astype(op.input(0).dtype)
