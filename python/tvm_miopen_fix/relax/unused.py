"""Removes the bindings that nothing reads, in time that is linear in their number."""

from tvm import relax

from ..tvm_compat.types import BlockBuilder, Expr, TvmObject


def sweep_unused(function: Expr, result_type: TvmObject, builder: BlockBuilder) -> Expr:
    """Does most of what TVM's `remove_all_unused` would, which takes the used times the unused."""
    body = builder.normalize(_swept(function.body))
    return relax.Function(function.params, body, result_type, function.is_pure, function.attrs)


def _swept(sequence: Expr) -> Expr:
    needed = set(relax.analysis.free_vars(sequence.body))
    blocks = []
    for block in reversed(sequence.blocks):
        kept = []
        for binding in reversed(block.bindings):
            # Any other binding may have an effect, or define a size.
            is_local = isinstance(binding, relax.VarBinding) and isinstance(
                binding.var, relax.DataflowVar
            )
            if binding.var in needed or not is_local:
                needed.update(relax.analysis.free_vars(binding.value))
                kept.append(binding)
        blocks.append(type(block)(kept[::-1]))
    return relax.SeqExpr(blocks[::-1], sequence.body)
