"""Finds where the heads of attention come from and go to, so that nothing has to move them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ....offload import checks
from ....offload.products import LONGEST_CHAIN
from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr, PrimExpr, Size
from ...rewriting import Rewriter
from ..inlining import Formulas, Place, Step, only_store, step_of, unchanged
from ..shapes import RESHAPES
from .calls import factor_of, is_float_cast


@dataclass
class Source:
    """With these steps, an operand times `scale` consists of elements of `tensor`."""

    tensor: Expr
    scale: float = 1.0
    steps: dict[Expr, Step] = field(default_factory=dict)


def source_of(
    operand: Expr, rewriter: Rewriter, ends: Collection[Expr], *, scales: bool, widens: bool
) -> Source:
    """Looks back through moves, and if asked, through constant factors and casts to float32.

    It stops at the `ends` of other attention, whose own moves are gone.
    """
    source = Source(operand)
    while len(source.steps) < LONGEST_CHAIN and (tensor := source.tensor) not in ends:
        if (step := step_of(tensor, rewriter)) is None:
            break
        factors = ((x, factor_of(tensor, x, rewriter)) for x in step.operands if scales)
        earlier, factor = next(((x, f) for x, f in factors if f), (step.operands[0], None))
        is_wide = ir.known_info(tensor).dtype == "float32"
        if factor or (widens and is_wide and is_float_cast(tensor, rewriter)):
            step = unchanged(earlier)
        elif not step.moves:
            break
        source.tensor, source.steps[tensor] = earlier, step
        source.scale *= factor or 1
    return source


@dataclass
class Destination:
    """The heads are stored as `shape` with its axes in `order`, which `tensor` is a reshape of."""

    tensor: Expr
    shape: tuple[Size, ...]  # It ends with the queries and the features.
    order: list[int]
    steps: dict[Expr, Step] = field(default_factory=dict)  # They give the values, not the places.


def destination_of(product: Expr, rewriter: Rewriter) -> Destination:
    """Follows the result through reshapes, one transpose, casts and a check for overflow."""
    shape = ir.known_info(product).shape
    found, is_transposed = Destination(product, shape, list(range(len(shape)))), False
    while rewriter.has_one_user(tensor := found.tensor):
        (user,), given = rewriter.users(tensor), ir.known_info(tensor).shape
        call = rewriter.definition(user)
        name, step = ir.operator_name(call), unchanged(tensor)
        if name == "permute_dims" and not is_transposed and ir.same_sizes(given[-2:], shape[-2:]):
            found.shape, found.order, is_transposed = given, ir.permutation(call, len(given)), True
        elif is_float_cast(user, rewriter):
            step = _rounding(tensor, ir.known_info(user).dtype)
        elif text := overflow_text(user, rewriter):
            step = _checking(tensor, text)
        elif name not in RESHAPES or ir.tensor_info(call) is None:
            break
        found.tensor, found.steps[user] = user, step
    return found


def overflow_text(tensor: Expr, rewriter: Rewriter) -> str | None:
    """Returns the text of the check, if the tensor is another one that has passed a check."""
    call = rewriter.definition(tensor)
    if ir.operator_name(call) != "call_tir":
        return None
    store = only_store(rewriter.kernel(call))
    if store is None or checks.kind_of(check := store.value) is not checks.OVERFLOW:
        return None
    return str(checks.flag_of(check)) if tir.kind(check.args[0]) == "BufferLoad" else None


def _checking(tensor: Expr, text: str) -> Step:
    def element(formulas: Formulas, place: Place) -> PrimExpr:
        return checks.reporting_overflow(formulas.element(tensor, place), text)

    return Step([tensor], element)


def _rounding(tensor: Expr, dtype: str) -> Step:
    def element(formulas: Formulas, place: Place) -> PrimExpr:
        return formulas.element(tensor, place).astype(dtype).astype("float32")

    return Step([tensor], element)
