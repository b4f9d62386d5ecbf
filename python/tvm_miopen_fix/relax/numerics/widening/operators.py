"""Makes half-precision operators that accumulate, count or interpolate compute in float32.

Each becomes one function with half-precision parameters, so the casts need no kernels of their own.
"""

from collections.abc import Callable
from typing import Any

from tvm import relax, te

from ....offload.widening import HALF_DTYPES, PRODUCTS, REDUCTIONS
from ....tvm_compat import ir
from ....tvm_compat.types import Expr
from ...rewriting import Rewriter
from .calls import call_in_float32

# Products and convolutions state their own result type, so `widen_kernel` takes them.
_OPERATORS = {
    *("einsum", "collapse_sum_to"),
    *(f"nn.{kind}avg_pool{rank}d" for kind in ("", "adaptive_") for rank in (1, 2, 3)),
    *(f"nn.{kind}_norm" for kind in ("batch", "layer", "group", "instance", "rms")),
    *("nn.softmax", "nn.log_softmax", "nn.attention", "nn.attention_bias"),
    *("nn.cross_entropy_with_logits", "nn.nll_loss"),
    *("image.grid_sample", "image.affine_grid", "vision.roi_align", "vision.roi_pool"),
}
_SCATTERS = ("scatter_elements", "scatter_nd")


def legalize_in_float32(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. It leaves all other calls to `LegalizeOps`."""
    name = ir.operator_name(call)
    # Batch norm has several results, all of its data's type.
    dtype = _dtype(call.args[0] if name == "nn.batch_norm" else call)
    if name in REDUCTIONS and _comes_from_half(call.args[0], rewriter):
        return _legalize_reduction(call, dtype, rewriter)
    if dtype not in HALF_DTYPES:
        return None
    if name == "astype" and rewriter.has_one_user(call.args[0]):
        source = rewriter.definition(call.args[0])
        if ir.operator_name(source) in REDUCTIONS and _dtype(source) == "float32":
            return _legalize_reduction(source, dtype, rewriter)
    if name in _SCATTERS and call.attrs.reduction in ("add", "mul", "mean"):
        return _scatter_in_float32(call, dtype, rewriter)
    if name not in _OPERATORS or (name != "einsum" and ir.tensor_info(call.args[0]) is None):
        return None
    return _legalize(rewriter.visit_expr_post_order(call), _WideningBuilder(rewriter, dtype, {}))


def _dtype(expr: Expr) -> str | None:
    info = ir.tensor_info(expr)
    return None if info is None else info.dtype


def _comes_from_half(operand: Expr, rewriter: Rewriter) -> bool:
    """Whether it is in half precision, or is a float32 copy or product of such a tensor."""
    source = rewriter.definition(operand)
    is_link = _dtype(operand) == "float32" and ir.operator_name(source) in ("astype", *PRODUCTS)
    return _dtype(operand) in HALF_DTYPES or (
        is_link and any(_comes_from_half(factor, rewriter) for factor in source.args)
    )


def _legalize_reduction(call: Expr, dtype: str | None, rewriter: Rewriter) -> Expr | None:
    """TVM fuses on only one side of a reduction, so the reduction takes in the casts itself."""
    data, source = call.args[0], rewriter.definition(call.args[0])
    info = ir.tensor_info(data)
    if (
        dtype is None
        or info is None
        or any(size == 0 for size in info.shape if isinstance(size, int))
    ):
        return None  # TVM has a rule of its own for an empty sum.
    is_cast = isinstance(data, relax.DataflowVar) and ir.operator_name(source) == "astype"
    if is_cast and _dtype(data) == "float32" and _dtype(source.args[0]) in HALF_DTYPES:
        data = source.args[0]
    takes_producers = ir.operator_name(source) in PRODUCTS or ir.operator_name(call) == "sum"
    builder = _WideningBuilder(rewriter, dtype, ir.FUSES_WITH_PRODUCERS if takes_producers else {})
    return _legalize(relax.Call(call.op, [rewriter.current(data)], call.attrs), builder)


def _legalize(call: Expr, builder: "_WideningBuilder") -> Expr:
    legalized: Expr = call.op.get_attr("FLegalize")(builder, builder.normalize(call))
    return legalized


def _scatter_in_float32(call: Expr, dtype: str, rewriter: Rewriter) -> Expr:
    """A scatter accumulates in its result, so the whole result must be wide."""
    data, indices, updates = map(rewriter.current, call.args)
    operands = [relax.op.astype(data, "float32"), indices, relax.op.astype(updates, "float32")]
    return relax.op.astype(relax.Call(call.op, operands, call.attrs), dtype)


class _WideningBuilder:
    """Stands in for the block builder in TVM's own rule for an operator.

    The rule then sees float32 tensors. That must happen before it runs, since it would refuse to
    write a count such as 65,536 in float16.
    """

    def __init__(self, rewriter: Rewriter, dtype: str, fusion: dict[str, int]) -> None:
        self._rewriter, self._dtype, self._fusion = rewriter, dtype, fusion

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rewriter.builder_, name)

    def call_te(self, compute: Callable[..., te.Tensor], *args: object, **options: object) -> Expr:
        name = str(options.pop("primfunc_name_hint", compute.__name__))
        dtype, fusion = self._dtype, self._fusion
        return call_in_float32(self._rewriter, name, compute, args, dtype, fusion, **options)
