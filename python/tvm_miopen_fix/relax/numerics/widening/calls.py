"""Calls a tensor expression on float32 copies of its half-precision operands."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tvm import te, topi

from ....offload.widening import HALF_DTYPES
from ....tvm_compat.types import Expr
from ...rewriting import Rewriter


def call_in_float32(
    rewriter: Rewriter,
    name: str,
    compute: Callable[..., te.Tensor | Sequence[te.Tensor]],
    operands: Iterable[object],
    dtype: str,
    fusion: Mapping[str, int],
    **options: object,
) -> Expr:
    """Returns a call of one kernel with results of `dtype`. The casts are part of that kernel."""

    def rounded(result: te.Tensor) -> te.Tensor:
        return result if str(result.dtype) == dtype else topi.cast(result, dtype)

    def widened(*given: object, **named: object) -> te.Tensor | list[te.Tensor]:
        results = compute(*map(_widened, given), **{k: _widened(v) for k, v in named.items()})
        return rounded(results) if isinstance(results, te.Tensor) else list(map(rounded, results))

    return rewriter.builder_.call_te(
        widened, *operands, **options, primfunc_name_hint=name, primfunc_attrs=dict(fusion)
    )


def _widened(operand: object) -> object:
    is_half = isinstance(operand, te.Tensor) and str(operand.dtype) in HALF_DTYPES
    return topi.cast(operand, "float32") if is_half else operand
