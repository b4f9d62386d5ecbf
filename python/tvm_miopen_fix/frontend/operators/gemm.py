"""What Gemm adds to a matrix product: a factor, and a scaled bias."""

from collections.abc import Callable

from ...tvm_compat.releases import RELAX
from .operation import Operation, Results
from .registry import converts
from .scalars import is_float
from .tensor import Tensor


def scaled_product(
    op: Operation, a: Tensor, b: Tensor, multiply: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Returns `alpha * multiply(a, b) + beta * c`. A `beta` of 0 ignores even a NaN in `c`."""
    alpha, beta = op.number("alpha", 1.0), op.number("beta", 1.0)
    # The sum may overflow half precision until it is scaled.
    result = multiply(a, b) if alpha == 1 else multiply(a.widened(), b.widened())
    if not (is_float(a.dtype) or (alpha.is_integer() and beta.is_integer())):
        result = result.astype("float64")
    result = _scaled(result if beta in (0, 1) else result.widened(), alpha)
    if op.has(2) and beta != 0:
        result = result + _scaled(op.input(2).astype(result.dtype), beta)
    return result.astype(a.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


@converts("Gemm", on=RELAX)
def _general_product(op: Operation) -> Results:
    def multiply(a: Tensor, b: Tensor) -> Tensor:
        return op.convert_with_tvm(a, b, None, alpha=1.0)[0]

    return scaled_product(op, op.input(0), op.input(1), multiply)
