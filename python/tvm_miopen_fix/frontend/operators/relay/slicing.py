"""Converts the operators that cut tensors apart and join them."""

from tvm import relay

from ....tvm_compat.releases import RELAY
from ...relay.operation import RelayOperation
from ..operation import Results
from ..registry import converts
from ..slicing import Cuts, Cutter, cut_array, forward_bounds, joined, parts_to_join
from ..tensor import Tensor, replaced


class _FixedCutter(Cutter):
    def with_tvm(self, cuts: Cuts) -> Tensor | None:
        op, x = self.op, self.op.input(0)
        if (array := x.array) is not None:
            return op.constant(cut_array(array, cuts))
        bounds = forward_bounds(cuts)
        return op.apply("strided_slice", [x], *bounds, axes=list(cuts)) if bounds else None


@converts("Slice", on=RELAY)
def _slice(op: RelayOperation) -> Results:
    return _FixedCutter(op).slice()


@converts("Split", on=RELAY)
def _split(op: RelayOperation) -> Results:
    return _FixedCutter(op).split()


@converts("Concat", on=RELAY)
def _concat(op: RelayOperation) -> Results:
    parts, axis = parts_to_join(op)
    parts = [op.with_shape(x, replaced(parts[0].shape, axis, x.shape[axis])) for x in parts]
    return joined(parts, lambda exprs: op.tensor(relay.concatenate(exprs, axis)))
