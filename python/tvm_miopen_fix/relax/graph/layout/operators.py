"""Relax's operators on tensors whose axes are stored in another order."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tvm
from tvm import relax

from ....tvm_compat import ir
from ....tvm_compat.types import Expr, Size
from .te_kernels import with_buffers_in
from .views import Order, View, Views, type_in

_ELEMENTWISE = """
    abs acos acosh add asin asinh astype atan atan2 atanh bitwise_and bitwise_not bitwise_or
    bitwise_xor ceil clip cos cosh divide equal erf ewise_fma exp floor floor_divide floor_mod
    greater greater_equal isfinite isinf isnan left_shift less less_equal log log_add_exp
    logical_and logical_not logical_or logical_xor maximum minimum mod multiply negative nn.gelu
    nn.gelu_tanh nn.leakyrelu nn.relu nn.selu nn.silu nn.softplus not_equal ones_like power
    right_shift round rsqrt sigmoid sign sin sinh sqrt square subtract tan tanh trunc where
    zeros_like
"""
_ALONG_ONE_AXIS = "concat dequantize flip nn.log_softmax nn.prelu nn.softmax quantize repeat split"
_REDUCTIONS = "argmax argmin max mean min prod std sum variance"
_NORMS = "nn.group_norm nn.instance_norm nn.layer_norm nn.rms_norm"
_WINDOWS = r"nn\.(adaptive_avg|avg|max)_pool\dd|image\.resize\dd"


@dataclass(frozen=True)
class Site:
    """A call whose `images`, the operands that have the layout, are to be stored in `order`."""

    call: Expr
    images: Sequence[Expr]
    order: Order
    views: Views

    def place(self, axis: Size) -> int:
        """Where one of the model's axes is stored."""
        return self.order.index(int(axis) % len(self.order))

    def arguments(self) -> list[Expr]:
        def convert(arg: Expr) -> Expr:
            if isinstance(arg, relax.Tuple):
                return relax.Tuple([convert(field) for field in arg.fields])
            if any(arg.same_as(image) for image in self.images):
                return self.views.stored(arg, self.order)
            return self.views.current(arg)

        return list(map(convert, self.call.args))

    def rebuilt(self, arguments: list[Expr] | None = None, **changes: object) -> View:
        attrs = self.call.attrs
        if changes:
            described = type(attrs).__tvm_ffi_type_info__
            fields = {field.name: getattr(attrs, field.name) for field in described.fields}
            attrs = tvm.ir.make_node(described.type_key, **(fields | changes))
        return View(relax.Call(self.call.op, arguments or self.arguments(), attrs), self.order)


# Gives None where the operator cannot work in the site's order.
Rule = Callable[[Site], View | None]


def rule_for(call: Expr) -> Rule | None:
    name = ir.operator_name(call) or ""
    return _window if re.fullmatch(_WINDOWS, name) else _RULES.get(name)


def images_of(call: Expr) -> list[Expr]:
    """The operands whose order is the result's."""
    name = ir.operator_name(call)
    if _RULES.get(name or "") is Site.rebuilt:
        return [arg for arg in call.args if ir.tensor_info(arg)]
    if name == "concat":
        return list(call.args[0].fields) if isinstance(call.args[0], relax.Tuple) else []
    return _images_of_kernel(call) if name == "call_tir" else [call.args[0]]


def _images_of_kernel(call: Expr) -> list[Expr]:
    """A kernel that keeps two sizes of each operand of its rank most likely keeps their axes."""
    if (result := ir.tensor_info(call)) is None:
        return []
    images = []
    for operand in call.args[1].fields:
        if (info := ir.tensor_info(operand)) and len(info.shape) == len(result.shape):
            sizes = zip(info.shape, result.shape, strict=True)
            if sum(ir.same_sizes([own], [kept]) for own, kept in sizes) < 2:
                return []
            images.append(operand)
    return images


def _along_one_axis(site: Site) -> View | None:
    axis = site.call.attrs.axis
    return None if axis is None else site.rebuilt(axis=site.place(axis))


def _take(site: Site) -> View | None:
    indices = ir.tensor_info(site.call.args[1])
    return _along_one_axis(site) if indices and len(indices.shape) == 1 else None


def _reduction(site: Site) -> View | None:
    attrs = site.call.attrs
    if attrs.axis is None:
        return None
    single = ir.operator_name(site.call) in ("argmax", "argmin")
    places = sorted(map(site.place, [attrs.axis] if single else attrs.axis))
    result = site.rebuilt(axis=places[0] if single else places)
    if attrs.keepdims:
        return result
    kept = [axis for place, axis in enumerate(site.order) if place not in places]
    return View(result.tensor, tuple(map(sorted(kept).index, kept)))


def _norm(site: Site) -> View | None:
    attrs = site.call.attrs
    places = list(map(site.place, attrs.axes))
    if (name := ir.operator_name(site.call)) == "nn.instance_norm":
        places.sort()
    elif places != sorted(places):  # The scale and the bias may have these axes.
        if name == "nn.group_norm" or (name == "nn.layer_norm" and (attrs.scale or attrs.center)):
            return None
        data, *affine = site.arguments()
        moved = (relax.op.permute_dims(x, list(map(places.index, sorted(places)))) for x in affine)
        return site.rebuilt([data, *moved], axes=sorted(places))
    if not hasattr(attrs, "channel_axis"):
        return site.rebuilt(axes=places)
    return site.rebuilt(axes=places, channel_axis=site.place(attrs.channel_axis))


def _window(site: Site) -> View | None:
    attrs = site.call.attrs
    if not attrs.layout.isalpha() or getattr(attrs, "out_layout", attrs.layout) != attrs.layout:
        return None
    layout = "".join(attrs.layout[axis] for axis in site.order)
    if not re.fullmatch("NCD?H?W|ND?H?WC", layout):
        return None
    names = ("layout", "out_layout") if hasattr(attrs, "out_layout") else ("layout",)
    return site.rebuilt(None, **dict.fromkeys(names, layout))


def _pad(site: Site) -> View:
    widths = site.call.attrs.pad_width
    return site.rebuilt(pad_width=[widths[2 * axis + end] for axis in site.order for end in (0, 1)])


def _tile(site: Site) -> View | None:
    repeats = site.call.attrs.repeats
    if len(repeats) != len(site.order):
        return None
    return site.rebuilt(repeats=[repeats[axis] for axis in site.order])


def _slice(site: Site) -> View | None:
    data, axes, *bounds = site.arguments()
    if not isinstance(axes, relax.Tuple):
        return None
    places = [site.place(axis.value) for axis in axes.fields]
    return site.rebuilt([data, relax.utils.convert_to_expr(places), *bounds])


def _broadcast(site: Site) -> View | None:
    shape = ir.known_info(site.call).shape
    if len(shape) != len(site.order):
        return None
    wanted = relax.ShapeExpr([shape[axis] for axis in site.order])
    return site.rebuilt([site.arguments()[0], wanted])


def _te_kernel(site: Site) -> View | None:
    call, builder = site.call, site.views.builder
    operands = call.args[1].fields
    moved = [n for n, arg in enumerate(operands) if any(map(arg.same_as, site.images))]
    kernel = with_buffers_in(site.order, moved, builder.get()[call.args[0]])
    if kernel is None:
        return None
    name = builder.add_func(kernel, call.args[0].name_hint)
    arguments = [name, *site.arguments()[1:]]
    return View(relax.Call(call.op, arguments, call.attrs, [type_in(site.order, call)]), site.order)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_ELEMENTWISE.split(), Site.rebuilt),
    **dict.fromkeys(_ALONG_ONE_AXIS.split(), _along_one_axis),
    **dict.fromkeys(_REDUCTIONS.split(), _reduction),
    **dict.fromkeys(_NORMS.split(), _norm),
    "broadcast_to": _broadcast,
    "call_tir": _te_kernel,
    "nn.pad": _pad,
    "strided_slice": _slice,
    "take": _take,
    "tile": _tile,
}
