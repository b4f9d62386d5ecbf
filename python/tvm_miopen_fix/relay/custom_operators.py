"""Registers an operator for each kernel of ours, since Relay has no other way to hold a kernel."""

import itertools
from collections.abc import Callable, Sequence

from tvm import relay, te
from tvm.relay.op._tensor import elemwise_shape_func
from tvm.target import generic_func

from ..offload.checks import checks_in
from ..tvm_compat.types import Expr, PrimExpr, TvmObject
from .hooks import Tensors

Stages = Callable[[Tensors], list[te.Tensor]]

_numbers = itertools.count()


def kernel_call(
    name: str,
    stages: Stages,
    operands: Sequence[Expr],
    samples: Tensors,
    *,
    is_stateful: bool = False,
) -> Expr:
    """Returns a call whose results, which are like `samples`, are computed by `stages`."""
    stage, patterns = samples[0].op, relay.op.OpPattern
    # Folding would drop a check. Fusing would copy it for each use of its index, and so would take
    # minutes to compile where one lookup feeds the next.
    has_checks = isinstance(stage, te.ComputeOp) and bool(checks_in(stage.body[0]))
    pattern = patterns.INJECTIVE if stage.tag == "injective" and not has_checks else patterns.OPAQUE
    operator = _register(
        name, len(operands), stages, pattern, is_stateful=is_stateful or has_checks
    )
    types = [relay.TensorType(sample.shape, sample.dtype) for sample in samples]
    result: TvmObject = types[0] if len(types) == 1 else relay.TupleType(types)
    operator.add_type_rel(operator.name, lambda *_: result)
    if isinstance(stage, te.ExternOp):
        relay.op.op.register_schedule(operator.name, generic_func(_as_written))
    else:
        relay.op.op.register_injective_schedule(operator.name)
    return relay.Call(operator, list(operands))


def checking_call(tensor: Expr, element: Callable[..., PrimExpr], *others: Expr) -> Expr:
    """Returns `element(value, index, *others)` of each value. Any size may be `relay.Any()`."""

    def stages(inputs: Tensors) -> list[te.Tensor]:
        x, *rest = inputs
        return [te.compute(x.shape, lambda *at: element(x(*at), at, *rest), "check", "elemwise")]

    pattern = relay.op.OpPattern.OPAQUE if others else relay.op.OpPattern.ELEMWISE
    operator = _register("check", 1 + len(others), stages, pattern, is_stateful=True)
    operator.add_type_rel(operator.name, lambda types, _: types[0])
    relay.op.op.register_injective_schedule(operator.name)
    relay.op.op.register_shape_func(operator.name, False, elemwise_shape_func)
    return relay.Call(operator, [tensor, *others])


def _register(
    name: str, input_count: int, stages: Stages, pattern: int, *, is_stateful: bool
) -> TvmObject:
    name = f"tvm_miopen_fix.{name}_{next(_numbers)}"
    relay.op.op.register(name)
    operator: TvmObject = relay.op.get(name)
    operator.set_num_inputs(input_count)
    relay.op.register_compute(name, lambda _, given, __: stages(given))
    relay.op.register_pattern(name, pattern)
    relay.op.op.register_stateful(name, is_stateful)
    return operator


def _as_written(_attrs: TvmObject, outs: Tensors, _target: TvmObject) -> object:
    return te.create_schedule([out.op for out in outs])
