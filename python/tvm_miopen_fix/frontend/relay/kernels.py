"""Registers an operator for each kernel of a converter, since Relay has no way to hold a kernel."""

import itertools
from collections.abc import Callable, Sequence

from tvm import relay, te
from tvm.target import generic_func

from ...offload.checks import checks_in
from ...relay.hooks import Tensors
from ...tvm_compat.types import Expr, TvmObject

_numbers = itertools.count()


def kernel_call(
    op_type: str,
    stages: Callable[[Tensors], list[te.Tensor]],
    operands: Sequence[Expr],
    samples: Tensors,
    *,
    is_stateful: bool = False,
) -> Expr:
    """Returns a call whose results, which are like `samples`, are computed by `stages`."""
    types = [relay.TensorType(sample.shape, sample.dtype) for sample in samples]
    result: TvmObject = types[0] if len(types) == 1 else relay.TupleType(types)
    name = f"onnx.{op_type}_{next(_numbers)}"
    relay.op.op.register(name)
    operator = relay.op.get(name)
    operator.set_num_inputs(len(operands))
    operator.add_type_rel(name, lambda *_: result)
    relay.op.register_compute(name, lambda _, given, __: stages(given))
    stage, patterns = samples[0].op, relay.op.OpPattern
    if isinstance(stage, te.ExternOp):
        relay.op.op.register_schedule(name, generic_func(_as_written))
    else:
        relay.op.op.register_injective_schedule(name)
    fuses = stage.tag == "injective"
    relay.op.register_pattern(name, patterns.INJECTIVE if fuses else patterns.OPAQUE)
    # Folding a kernel would drop its checks.
    has_checks = isinstance(stage, te.ComputeOp) and bool(checks_in(stage.body[0]))
    relay.op.op.register_stateful(name, is_stateful or has_checks)
    return relay.Call(operator, list(operands))


def _as_written(_attrs: TvmObject, outs: Tensors, _target: TvmObject) -> object:
    return te.create_schedule([out.op for out in outs])
