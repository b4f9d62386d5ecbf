"""Resolves If while compiling, since the graph executor has no branches and no loops."""

from ....tvm_compat.releases import RELAY
from ...relay.operation import RelayOperation
from ..operation import Results
from ..registry import converts


@converts("If", on=RELAY)
def _choose(op: RelayOperation) -> Results:
    if (condition := op.input(0).array) is None:
        op.refuse("has a condition that depends on data. Use TVM 0.25 or later.")
    return op.convert_graph(op.attribute("then_branch" if condition.item() else "else_branch"), [])


@converts("Loop", "Scan", on=RELAY)
def _loop(op: RelayOperation) -> Results:
    op.refuse("is a loop, which this version of TVM cannot run. Use TVM 0.25 or later.")
