"""Reading and rewriting TIR, in the same way on every supported TVM version."""

from collections.abc import Callable, Collection
from typing import Any

import tvm

# TIR's nodes and functions. TVM renamed the module when it dropped Relay.
nodes = tvm.tirx if hasattr(tvm, "tirx") else tvm.tir
# TVM 0.27 replaced TIR's own visitors with those of tvm-ffi.
_VISITORS = getattr(nodes, "stmt_functor", None)

Kinds = tuple[type, ...]

LOADS: Any = (tvm.ir.expr.TensorLoad if _VISITORS is None else nodes.BufferLoad,)
if hasattr(nodes, "ProducerLoad"):  # A load in a tensor expression.
    LOADS += (nodes.ProducerLoad,)
CALL = tvm.ir.Call if hasattr(tvm.ir, "Call") else nodes.Call
BINDING = nodes.Bind if hasattr(nodes, "Bind") else nodes.LetStmt


def dtype_of(value: Any) -> str:
    """The type of an expression, or of a buffer's elements."""
    return str(value.dtype if hasattr(value, "dtype") else value.ty)


def buffer_of(access: Any) -> Any:
    """The buffer of a load, a store or a region."""
    field = next(name for name in ("buffer", "source", "producer") if hasattr(access, name))
    return getattr(access, field)


def is_call_of(expr: Any, names: Collection[str]) -> bool:
    """Whether `expr` calls one of TIR's operators, which are named without their prefix."""
    return isinstance(expr, CALL) and getattr(expr.op, "name", "").rpartition(".")[2] in names


def call_like(call: Any, dtype: str, arguments: list[Any]) -> Any:
    """A call of the same operator with other arguments."""
    return nodes.call_intrin(dtype, call.op.name, *arguments)


def find(root: Any, *kinds: type) -> list[Any]:
    """The nodes of these kinds in a statement or an expression, operands first."""
    found: list[Any] = []
    if _VISITORS is None:
        import tvm_ffi

        tvm_ffi.structural_walk(root, (kinds, found.append))
        return found
    _VISITORS.post_order_visit(root, found.append)
    return [node for node in found if isinstance(node, kinds)]


def rewrite(statement: Any, kinds: Kinds, replace: Callable[[Any], Any]) -> Any:
    """`statement` with each node of these kinds replaced, operands first."""
    if _VISITORS is None:
        import tvm_ffi

        return tvm_ffi.structural_map(statement, (kinds, replace))

    def visit(node: Any) -> Any:
        return replace(node) if isinstance(node, kinds) else None

    return _VISITORS.ir_transform(statement, None, visit)
