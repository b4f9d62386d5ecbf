"""Puts the weights of attention on the left of their product, where `rule` looks for them."""

from tvm import relax

from ....tvm_compat import ir
from ....tvm_compat.types import Expr
from ...libraries.matmul import is_product, transpose_source
from ...rewriting import Rewriter
from .scores import scores_of


def put_weights_first(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. Stable Diffusion's VAE multiplies the values by transposed weights."""
    weights = transpose_source(call.args[1], rewriter) if is_product(call) else None
    if weights is None or scores_of(weights, rewriter) is None:
        return None
    values, dtype = _transposed(rewriter.current(call.args[0])), ir.known_info(call).dtype
    product = relax.op.matmul(rewriter.current(weights), values, out_dtype=dtype)
    return _transposed(rewriter.builder_.emit(product))


def _transposed(matrices: Expr) -> Expr:
    rank = len(ir.known_info(matrices).shape)
    return relax.op.permute_dims(matrices, [*range(rank - 2), rank - 1, rank - 2])
