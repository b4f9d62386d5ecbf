"""The places where Relay lets us decide about an operator."""

from collections.abc import Callable, Sequence
from functools import partial

import tvm
from tvm import relay, te, topi
from tvm.target import Target

from ..tvm_compat.types import Expr, IRModule, TvmObject
from .targets import uses_miopen

ABOVE_TVM = 11  # TVM registers its operators' attributes at level 10.
_REWRITE = "FMIOpenFixRewrite"
_INLINED = 2  # TVM's AttachType::kInline.

Strategy = TvmObject  # How Relay computes and schedules an operator.
Tensors = Sequence[te.Tensor]
Types = Sequence[TvmObject]
# (attrs, inputs, types) -> a replacement for the call, or None to keep it.
Legalizer = Callable[[TvmObject, Sequence[Expr], Types], Expr | None]
# (attrs, inputs, out_type, the strategy of TVM's own kernels) -> a strategy.
Chooser = Callable[[TvmObject, Tensors, TvmObject, Callable[[], Strategy]], Strategy]


def hook_legalize(operator: str, legalize: Legalizer) -> None:
    """`legalize` sees each call of nn.`operator` once, before constants are folded."""
    name = f"nn.{operator}"
    previous = relay.op.get(name).get_attr("FTVMLegalize")

    def dispatch(attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr | None:
        rule = legalize if uses_miopen(Target.current(allow_none=True)) else previous
        return rule(attrs, inputs, types) if rule else None

    tvm.ir.register_op_attr(name, "FTVMLegalize", dispatch, level=ABOVE_TVM)


def hook_rewrite(name: str, rewrite: Legalizer) -> None:
    """`rewrite` sees each call of an operator that is compiled for ROCm, at any `opt_level`."""
    tvm.ir.register_op_attr(name, _REWRITE, rewrite)


def rewritten(mod: IRModule) -> IRModule:
    """Applies the rules of `hook_rewrite`."""
    result: IRModule = relay.transform.Legalize(_REWRITE)(relay.transform.InferType()(mod))
    return result


def hook_strategy(operator: str, choose: Chooser) -> None:
    """`choose` says how to compute nn.`operator` on ROCm targets that name MIOpen."""
    name = f"{operator}_strategy"
    # TVM's ROCm strategies, where it has any, are its CUDA ones plus the libraries.
    without_libraries = getattr(relay.op.strategy.cuda, f"{name}_cuda")
    previous = getattr(relay.op.strategy.rocm, f"{name}_rocm", without_libraries)

    def dispatch(attrs: TvmObject, inputs: Tensors, out_type: TvmObject, target: Target) -> object:
        if not uses_miopen(target):
            return previous(attrs, inputs, out_type, target)
        tvm_kernels = partial(without_libraries, attrs, inputs, out_type, target)
        return choose(attrs, inputs, out_type, tvm_kernels)

    getattr(relay.op.strategy, name).register("rocm", dispatch, override=True)


def single_strategy(name: str, compute: Callable[[Tensors], te.Tensor]) -> Strategy:
    """A strategy with no rival, so that no tuning log can outvote it."""
    strategy: Strategy = relay.op.OpStrategy()
    strategy.add_implementation(
        lambda _attrs, inputs, _out_type: [compute(inputs)],
        relay.op.strategy.wrap_topi_schedule(_schedule),
        name=name,
    )
    return strategy


def _schedule(outs: Tensors) -> object:
    """Inlines all that is fused to the operator into one kernel, with a thread for each element."""
    schedule = te.create_schedule([out.op for out in outs])
    te.schedule.AutoInlineInjective(schedule)
    calls = [stage.op for stage in schedule.stages if isinstance(stage.op, te.ExternOp)]
    for call in calls:
        for tensor in call.input_tensors:
            schedule[tensor].compute_root()  # A library needs its inputs in memory.
    for stage in schedule.stages:
        if not isinstance(stage.op, te.ComputeOp) or stage.attach_type == _INLINED:
            continue
        # TVM launches a grid of no blocks as one block. A plain loop over nothing is removed.
        if 0 not in static_shape(stage.op.output(0)):
            topi.cuda.injective.schedule_injective_from_existing(schedule, stage.op.output(0))
    return schedule


def attributes(attrs: TvmObject, **changes: object) -> object:
    """A copy of an operator's attributes with some of them changed."""
    fields = {str(name): getattr(attrs, name) for name in attrs.keys()}  # noqa: SIM118 (not a dict)
    type_key = repr(attrs).partition("(")[0]
    return tvm.ir.make_node(type_key, **(fields | changes))


def describe(tensor: TvmObject) -> str:
    """Such as `float32[1, 3, 224, 224]`."""
    sizes = ("?" if size is None else str(size) for size in static_shape(tensor))
    return f"{tensor.dtype}[{', '.join(sizes)}]"


def static_shape(tensor: TvmObject) -> list[int | None]:
    """The sizes of a tensor or a tensor type, with None for those known only at run time."""
    return [int(size) if isinstance(size, tvm.tir.IntImm) else None for size in tensor.shape]
