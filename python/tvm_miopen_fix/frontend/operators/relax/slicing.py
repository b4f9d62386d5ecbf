"""Converts the operators that cut tensors apart and join them."""

from tvm import relax

from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import Size
from ...relax.operation import RelaxOperation
from ...relax.sizes.expressions import complexity, equal, select
from ..operation import Results
from ..registry import converts
from ..slicing import Cuts, Cutter, cut_array, forward_bounds, joined, parts_to_join
from ..tensor import Tensor
from .filling import moved_ahead


class _SymbolicCutter(Cutter):
    op: RelaxOperation

    def simplify(self, size: Size) -> Size:
        return self.op.algebra.simplify(size)

    def as_size(self, size: Size) -> Size:
        return self.op.algebra.as_size(size)

    def from_start(self, index: Size, size: Size) -> Size:
        return self.simplify(select(self.op.algebra.decide(index < 0), index + size, index))

    def require_equal(self, first: Size, second: Size, need: str) -> None:
        self.op.require(equal(first, second), need)

    def with_tvm(self, cuts: Cuts) -> Tensor | None:
        op = self.op
        if known := moved_ahead(op, lambda array: cut_array(array, cuts)):
            return known
        bounds = forward_bounds(cuts)
        return op.apply("strided_slice", [op.input(0)], list(cuts), *bounds) if bounds else None


@converts("Slice", on=RELAX)
def _slice(op: RelaxOperation) -> Results:
    return _SymbolicCutter(op).slice()


@converts("Split", on=RELAX)
def _split(op: RelaxOperation) -> Results:
    return _SymbolicCutter(op).split()


@converts("Concat", on=RELAX)
def _concat(op: RelaxOperation) -> Results:
    parts, axis = parts_to_join(op)
    common = [min(sizes, key=complexity) for sizes in zip(*(x.shape for x in parts), strict=True)]
    parts = [op.restated(x, [*common[:axis], x.shape[axis], *common[axis + 1 :]]) for x in parts]
    return joined(parts, lambda exprs: op.tensor(relax.op.concat(exprs, axis)))
