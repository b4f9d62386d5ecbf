"""Makes half-precision operators that accumulate, count or interpolate compute in float32."""

from collections.abc import Callable, Hashable

from tvm import relay

from ..offload import widening
from ..offload.widening import HALF_DTYPES
from ..tvm_compat.types import Expr, IRModule, Pass, Target
from .conv_call import CONVOLUTIONS, ConvCall
from .hooks import attributes
from .targets import uses_miopen

_SOFTMAXES = ("nn.softmax", "nn.log_softmax")
# These get float32 operands.
_OPERATORS = {
    *("sum", "mean", "variance", "prod", "einsum", "collapse_sum_like", "collapse_sum_to"),
    *("cumsum", "cumprod", "scatter_add", "nn.global_avg_pool2d"),
    *(f"nn.{kind}avg_pool{rank}d" for kind in ("", "adaptive_") for rank in (1, 2, 3)),
    *(*_SOFTMAXES, "nn.fast_softmax", "nn.lrn", "nn.correlation"),
    *("nn.cross_entropy", "nn.cross_entropy_with_logits", "nn.nll_loss"),
    *("image.grid_sample", "image.affine_grid", "image.crop_and_resize"),
    *("vision.roi_align", "vision.roi_pool"),
}
# These multiply their operands as they are, and accumulate in their `out_dtype`.
_PRODUCTS = {
    *("nn.dense", "nn.matmul", "nn.batch_matmul", "nn.deformable_conv2d"),
    *(f"nn.{name}" for name in CONVOLUTIONS),
}


def widen(mod: IRModule, target: Target) -> IRModule:
    """`mod` with casts to float32 and back, or as it is if it needs none."""
    if not _has_half_precision(mod):
        return mod
    typed: IRModule = relay.transform.InferType()(mod)
    typed = relay.transform.SimplifyInference()(typed)  # Norms become means and variances.
    widen_each: Pass = relay.transform.function_pass(
        lambda function, _mod, _context: _Widener(function, target).run(),
        opt_level=0,
        name="WidenHalfPrecision",
    )
    return widen_each(relay.transform.InferType()(typed))


def _has_half_precision(mod: IRModule) -> bool:
    """Tells whether any operator gives a tensor in half precision."""
    functions = relay.transform.InferType()(mod).functions.values()
    graphs = (item for item in functions if isinstance(item, relay.Function))
    return any(_half_dtype(call) for function in graphs for call in _calls(function))


def _expressions(function: Expr) -> list[Expr]:
    """Operands before their users, leaving out what other back ends have claimed."""
    claimed: set[Expr] = set()
    found: list[Expr] = []
    relay.analysis.post_order_visit(function.body, found.append)
    for inner in found:
        if isinstance(inner, relay.Function) and inner.attrs and _is_claimed(inner):
            relay.analysis.post_order_visit(inner.body, claimed.add)
    return [expr for expr in found if expr not in claimed]


def _is_claimed(function: Expr) -> bool:
    return any(key in function.attrs for key in ("Compiler", "Composite", "Primitive"))


def _calls(function: Expr) -> list[Expr]:
    return [expr for expr in _expressions(function) if _operator(expr)]


def _operator(expr: Expr) -> str | None:
    return getattr(expr.op, "name", None) if isinstance(expr, relay.Call) else None


def _half_dtype(expr: Expr) -> str | None:
    dtype = getattr(expr.checked_type, "dtype", None)
    return dtype if dtype in HALF_DTYPES else None


def _node(expr: Expr) -> widening.Node:
    operands: list[Hashable] = []
    for field in ("args", "fields"):
        operands += getattr(expr, field, [])
    if (name := _operator(expr)) is None:
        return widening.Node(widening.Role.OTHER, operands, "")
    role = widening.role_of(name, _half_dtype(expr))
    return widening.Node(role, operands, str(getattr(expr.checked_type, "shape", "")))


class _Widener(relay.ExprMutator):
    """Rewrites one function."""

    def __init__(self, function: Expr, target: Target) -> None:
        super().__init__()
        self._function = function
        self._target = target
        self._graph = {expr: _node(expr) for expr in _expressions(function)}
        self._wide = widening.choose_wide_values(self._graph)

    def run(self) -> Expr:
        for expr in filter(_operator, self._graph):
            self.visit(expr)  # In this order, a deep network needs no deep recursion.
        return self.visit(self._function)

    def visit_call(self, call: Expr) -> Expr:
        name = _operator(call)
        dtype = _half_dtype(call) if name and call in self._graph else None
        if dtype is None or self._goes_to_miopen(call):
            return super().visit_call(call)
        if name in _PRODUCTS:
            attrs = attributes(call.attrs, out_dtype="float32")
            return self._rounded(call, self.visit, attrs, dtype)
        if name in _OPERATORS or _scatters_sums(call):
            is_typed = call.attrs is not None and getattr(call.attrs, "dtype", "") in HALF_DTYPES
            attrs = attributes(call.attrs, dtype="float32") if is_typed else call.attrs
            return self._rounded(call, self._widened, attrs, dtype)
        if call in self._wide.computed_wide:
            return self._rounded(call, self._widened, call.attrs, dtype)
        return super().visit_call(call)

    def _rounded(
        self, call: Expr, convert: Callable[[Expr], Expr], attrs: object, dtype: str
    ) -> Expr:
        operands = [convert(operand) for operand in call.args]
        return relay.cast(relay.Call(call.op, operands, attrs, span=call.span), dtype)

    def _widened(self, operand: Expr) -> Expr:
        if isinstance(operand, relay.Tuple):
            return relay.Tuple([self._widened(field) for field in operand.fields])
        current = self.visit(operand)
        if operand in self._wide.passed_wide:
            return current.args[0]
        return relay.cast(current, "float32") if _half_dtype(operand) else current

    def _goes_to_miopen(self, call: Expr) -> bool:
        name = call.op.name.removeprefix("nn.")
        if name not in CONVOLUTIONS or not uses_miopen(self._target):
            return uses_miopen(self._target) and call.op.name in _SOFTMAXES
        types = (expr.checked_type for expr in (*call.args, call))
        return ConvCall.read(name, call.attrs, *types).with_whole_axes().why_unsupported() is None


def _scatters_sums(call: Expr) -> bool:
    if call.op.name == "scatter_elements":
        return call.attrs.reduction in ("add", "mul", "mean")
    return call.op.name == "scatter_nd" and call.attrs.mode in ("add", "mul")
