"""Converts the checks of sizes that `compile_torch` adds to a model."""

from ....tvm_compat.releases import RELAX
from ...onnx.own_operators import CHECK_SIZES, DOMAIN
from ...relax.known import numbers_of
from ...relax.operation import RelaxOperation
from ..operation import Results
from ..registry import converts


@converts(CHECK_SIZES, domain=DOMAIN, on=RELAX)
def _check_sizes(op: RelaxOperation) -> Results:
    text = op.attribute("text")
    if (conditions := numbers_of(op.input(1))) is None:
        op.refuse(f"cannot check that {text}. Leave those axes out of dynamic_shapes.")
    op.require(conditions[0], f"has traced the module only for {text}")
    return op.input(0)
