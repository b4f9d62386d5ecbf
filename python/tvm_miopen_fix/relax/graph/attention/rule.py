"""Replaces the calls of attention with one function, whose formula has them all.

The formula is the plain one, which also folds constants. The kernel generator knows its stages.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import tvm_ffi
from tvm import relax, te, tirx

from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr, PrimExpr, Size
from ...kernels.attention.parts import ATTENTION, AttentionNote
from ...kernels.attention.softmax import weights_of
from ...libraries.matmul import is_product
from ...numerics.index_checks import INDICES_ARE_CHECKED
from ...rewriting import Rewriter
from ..inlining import Formulas, Place, Step, broadcast_index
from ..shapes import regrouped
from .heads import Destination, Source, destination_of, source_of
from .projections import merge_projections
from .scores import Scores, scores_of

_Read = Callable[[Expr, list[PrimExpr]], PrimExpr]


class AttentionRule:
    """A rule for `rewrite`. It finds attention at the second product, and replaces its end."""

    def __init__(self, contested: bool) -> None:
        self._contested = contested
        self._found: dict[Expr, _Found] = {}
        self._ends: set[Expr] = set()

    def __call__(self, call: Expr, rewriter: Rewriter) -> Expr | None:
        if is_product(call) and (found := _find(call, rewriter, self._ends)):
            self._ends.add(found.destination.tensor)
            self._found[rewriter.definition(found.destination.tensor)] = found
        found = self._found.pop(call, None)
        return _emit(found, self._contested, rewriter) if found else None


@dataclass(frozen=True)
class _Found:
    weighing: Expr  # The variable of the second product.
    operands: Sequence[Expr]  # Of the products: queries, transposed keys, weights and values.
    scores: Scores
    sources: Sequence[Source]  # Of the queries, the keys and the values.
    destination: Destination
    dtype: str  # In which the products take their operands.

    @property
    def keys(self) -> Size:
        return ir.known_info(self.operands[3]).shape[-2]

    @property
    def depth(self) -> Size:
        return ir.known_info(self.operands[0]).shape[-1]

    def index_in(self, operand: Expr, formulas: Formulas, at: Sequence[PrimExpr]) -> list[PrimExpr]:
        """Returns the index in an operand of the second product, for the destination's batch."""
        batch = list(map(formulas.size, self.destination.shape[:-2]))
        own = regrouped(at[:-2], batch, formulas.shape(self.weighing)[:-2])
        return [*broadcast_index(own, ir.known_info(operand).shape[:-2]), *at[-2:]]

    def logit(self, formulas: Formulas, at: Sequence[PrimExpr]) -> PrimExpr:
        return formulas.at(self.operands[2], self.index_in(self.operands[2], formulas, at))

    def scores_read(
        self, symbols: Mapping[PrimExpr, PrimExpr], at: Sequence[PrimExpr]
    ) -> list[list[PrimExpr]]:
        """Returns the indices at which one logit reads the first product."""
        indices = []

        def read(tensor: Expr, index: list[PrimExpr]) -> PrimExpr:
            if tensor.same_as(self.scores.product):
                indices.append(index)
            return tirx.Var("element", ir.known_info(tensor).dtype)

        self.logit(Formulas(self.scores.steps, read, symbols), at)
        return indices


def _find(call: Expr, rewriter: Rewriter, ends: Collection[Expr]) -> _Found | None:
    if (scores := scores_of(call.args[0], rewriter)) is None:
        return None
    weighing = rewriter.variable(call)
    operands = [*rewriter.definition(scores.product).args, *call.args]
    q, k, p, v = (ir.known_info(operand).shape for operand in operands)
    if not all(isinstance(size, int) for size in (q[-1], k[-2], v[-1])):
        return None
    if 0 in (n for n in (*q, *k, *v) if isinstance(n, int)) or not ir.same_sizes(p[-1:], v[-2:-1]):
        return None
    destination = destination_of(weighing, rewriter)
    # The weights take the operands' type, so that must not be coarser than the result's.
    results = {ir.known_info(x).dtype for x in (weighing, *destination.steps)}
    for widens in (True, False):
        sources = [
            source_of(operands[k], rewriter, ends, scales=k < 2, widens=widens) for k in (0, 1, 3)
        ]
        dtypes = {ir.known_info(source.tensor).dtype for source in sources}
        if is_uniform := len(dtypes) == 1 and dtypes <= results:
            break
    dtype = dtypes.pop() if is_uniform else "float32"
    found = _Found(weighing, operands, scores, sources, destination, dtype)
    return found if _has_whole_rows(found) else None


def _has_whole_rows(found: _Found) -> bool:
    """Tells whether each logit has one score, of a query and a key that go with its own."""
    *_, query, key = at = [tirx.Var("at", "int64") for _ in found.destination.shape]
    first, *others = found.scores_read({}, at)

    def uses(index: Sequence[PrimExpr], variable: PrimExpr) -> bool:
        return any(node.same_as(variable) for each in index for node in tir.find(each))

    if not all(tvm_ffi.structural_equal(first, other) for other in others):
        return False
    return not uses(first[:-1], key) and not uses([*first[:-2], first[-1]], query)


def _emit(found: _Found, contested: bool, rewriter: Rewriter) -> Expr:
    builder, destination, sources = rewriter.builder_, found.destination, found.sources
    # For each tensor that the formula reads: the function's operand, and its first column there.
    places = merge_projections([source.tensor for source in sources], rewriter)
    for tensor in (source.tensor for source in sources):
        places.setdefault(tensor, (rewriter.current(tensor), 0))
    widened = functools.cache(lambda x: builder.emit(relax.op.astype(x, found.dtype)))
    places = {
        tensor: (x if ir.known_info(x).dtype == found.dtype else widened(x), column)
        for tensor, (x, column) in places.items()
    }
    steps = found.scores.steps
    for tensor in (operand for step in steps.values() for operand in step.operands):
        if tensor not in steps and not tensor.same_as(found.scores.product):
            places.setdefault(tensor, (rewriter.current(tensor), 0))
    given = list(dict.fromkeys(operand for operand, _ in places.values()))
    symbols = _symbols_in(found)

    def attention(tensors: list[te.Tensor], own: list[PrimExpr]) -> te.Tensor:
        by_operand = dict(zip(given, tensors, strict=True))

        def read(tensor: Expr, index: list[PrimExpr]) -> PrimExpr:
            operand, column = places[tensor]
            return by_operand[operand](*index[:-1], *(at + column for at in index[-1:]))

        return _formula(found, read, dict(zip(symbols, own, strict=True)))

    *batch, queries, width = destination.shape
    q, v = ((*batch, queries, found.depth), (*batch, found.keys, width))
    description = f"{ir.TensorInfo(q, found.dtype)} on {ir.TensorInfo(v, found.dtype)}"
    note = AttentionNote(destination.order, found.scores.guard, description, contested)
    attributes = {ATTENTION: str(note), INDICES_ARE_CHECKED: True, **ir.NOT_FUSED}
    result = builder.emit_te(
        attention, given, symbols, primfunc_name_hint="attention", primfunc_attrs=attributes
    )
    shape = ir.known_info(destination.tensor).shape
    is_whole = ir.same_sizes(shape, ir.known_info(result).shape)
    return result if is_whole else relax.op.reshape(result, relax.ShapeExpr(shape))


def _symbols_in(found: _Found) -> list[PrimExpr]:
    steps: dict[Expr, Step] = {**found.scores.steps, **found.destination.steps}
    for source in found.sources:
        steps |= source.steps
    tensors = [found.weighing, *found.operands, *steps]
    tensors += (operand for step in steps.values() for operand in step.operands)
    sizes = [size for tensor in tensors for size in ir.known_info(tensor).shape]
    sizes += (size for step in steps.values() for size in step.sizes)
    nodes = (node for size in sizes if not isinstance(size, int) for node in tir.find(size))
    return list(dict.fromkeys(node for node in nodes if tir.kind(node) == "Var"))


def _formula(found: _Found, read: _Read, symbols: Mapping[PrimExpr, PrimExpr]) -> te.Tensor:
    destination, zero, plain = found.destination, tir.int64(0), Formulas({}, read, symbols)
    *batch, queries, width = (tir.int64(plain.size(size)) for size in destination.shape)
    keys, depth = (tir.int64(plain.size(size)) for size in (found.keys, found.depth))
    of_q, of_k, of_v = (Formulas(source.steps, read, symbols) for source in found.sources)

    def factor(formulas: Formulas, side: int, *at: PrimExpr) -> PrimExpr:
        """Returns a feature of a query or a key."""
        *head, position, feature = at
        pair = [zero, position] if side else [position, zero]
        *matrix, row, column = found.scores_read(symbols, [*head, *pair])[0]
        operand = found.operands[side]
        matrix = broadcast_index(matrix, ir.known_info(operand).shape[:-2])
        return formulas.at(operand, [*matrix, *([feature, column] if side else [row, feature])])

    def value(*at: PrimExpr) -> PrimExpr:
        return of_v.at(found.operands[3], found.index_in(found.operands[3], of_v, at))

    q = te.compute([*batch, queries, depth], lambda *at: factor(of_q, 0, *at), "queries")
    k = te.compute([*batch, keys, depth], lambda *at: factor(of_k, 1, *at), "keys")
    v = te.compute([*batch, keys, width], value, "values")
    feature, key = te.reduce_axis((0, depth), "feature"), te.reduce_axis((0, keys), "key")
    scores = te.compute(
        [*batch, queries, keys],
        lambda *at: te.sum(q(*at[:-1], feature) * k(*at[:-2], at[-1], feature), feature),
        "scores",
    )
    scale = found.scores.scale * found.sources[0].scale * found.sources[1].scale

    def logit(*at: PrimExpr) -> PrimExpr:
        def read_score(tensor: Expr, index: list[PrimExpr]) -> PrimExpr:
            is_score = tensor.same_as(found.scores.product)
            return scores(*at) * tirx.const(scale, "float32") if is_score else read(tensor, index)

        return found.logit(Formulas(found.scores.steps, read_score, symbols), at)

    weights = weights_of(te.compute(scores.shape, logit, "logits"), found.scores.guard)
    attended = te.compute(
        [*batch, queries, width],
        lambda *at: te.sum(weights(*at[:-1], key) * v(*at[:-2], key, at[-1]), key),
        "attended",
    )
    shape = [attended.shape[axis] for axis in destination.order]

    def result(*at: PrimExpr) -> PrimExpr:
        element = attended(*(at[destination.order.index(axis)] for axis in range(len(at))))
        formulas = Formulas(destination.steps, lambda *_: element, symbols)
        finished = formulas.element(destination.tensor, Place(at, shape))
        return finished.astype(ir.known_info(destination.tensor).dtype)

    return te.compute(shape, result, "result")
