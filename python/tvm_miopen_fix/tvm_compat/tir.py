"""Reads and rewrites TIR in the same way on every supported release of TVM."""

import functools
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import tvm

from .types import Buffer, PrimExpr, PrimFunc, Size, Stmt, TvmObject

# TIR's nodes and functions. TVM renamed the module when it dropped Relay.
if TYPE_CHECKING:
    nodes = tvm.tirx
else:
    nodes = tvm.tirx if hasattr(tvm, "tirx") else tvm.tir
PREFIX = nodes.__name__.rpartition(".")[2]  # Of the names of its operators.
PURE = 1  # The highest of TVM's kinds of effect that touches no state.

# TVM 0.27 replaced TIR's own visitors with those of tvm-ffi.
_VISITORS = getattr(nodes, "stmt_functor", None)
_COMMON_NAMES = {"TensorLoad": "BufferLoad", "SizeVar": "Var"}
BINARY = (
    *("Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max"),
    *("EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or"),
    *("LShift", "RShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
)
_OPERANDS = {
    **dict.fromkeys(BINARY, ("a", "b")),
    **{"Not": ("a",), "BitwiseNot": ("a",), "Cast": ("value",)},
    "Select": ("condition", "true_value", "false_value"),
}

LOADS: tuple[type[PrimExpr], ...] = (
    tvm.ir.expr.TensorLoad if _VISITORS is None else nodes.BufferLoad,
)
if hasattr(nodes, "ProducerLoad"):  # A load in a tensor expression.
    LOADS += (nodes.ProducerLoad,)
CALL: type[PrimExpr] = tvm.ir.Call if hasattr(tvm.ir, "Call") else nodes.Call
TEXT: type[PrimExpr] = getattr(tvm.ir, "StringImm", None) or vars(nodes)["StringImm"]
BINDING: type[Stmt] = nodes.Bind if hasattr(nodes, "Bind") else nodes.LetStmt


def kind(node: object) -> str:
    """Returns the name of a node's class, such as "Add", "Var" or "BufferLoad"."""
    name = type(node).__name__
    return _COMMON_NAMES.get(name, name)


def operation(node: PrimExpr) -> tuple[str, list[PrimExpr]]:
    """Returns the name of an expression's class or intrinsic, and its operands."""
    name = kind(node)
    if name == "Call":
        return str(getattr(node.op, "name", name)), list(node.args)
    return name, [getattr(node, field) for field in _OPERANDS.get(name, ())]


def dtype_of(value: TvmObject) -> str:
    """Returns the type of an expression, or of a buffer's elements."""
    return str(value.dtype if hasattr(value, "dtype") else value.ty)


def buffer_of(access: TvmObject) -> Buffer:
    """Returns the buffer of a load, a store or a region."""
    field = next(name for name in ("buffer", "source", "producer") if hasattr(access, name))
    buffer: Buffer = getattr(access, field)
    return buffer


def parameter_buffer(function: PrimFunc, position: int) -> Buffer:
    """Returns the buffer of a function's parameter, which was only its handle before TVM 0.27."""
    parameter = function.params[position]
    buffer: Buffer = getattr(function, "buffer_map", {}).get(parameter, parameter)
    return buffer


def parameters(function: PrimFunc) -> list[Buffer | PrimExpr]:
    """Returns a buffer for each of a function's tensors, and a variable for each scalar."""
    return [parameter_buffer(function, k) for k in range(len(function.params))]


def is_buffer(parameter: Buffer | PrimExpr) -> bool:
    return hasattr(parameter, "elem_offset")


def with_parameters(function: PrimFunc, given: Sequence[Buffer | PrimExpr]) -> PrimFunc:
    kept = {name: getattr(function, name) for name in ("ret_type", "attrs")}
    changed: PrimFunc = nodes.PrimFunc(list(given), function.body, **kept)
    return changed


def is_call_of(expr: PrimExpr, names: Collection[str]) -> bool:
    """Tells whether `expr` calls one of TIR's operators, which are named without their prefix."""
    return isinstance(expr, CALL) and getattr(expr.op, "name", "").rpartition(".")[2] in names


def call_like(call: PrimExpr, dtype: str, arguments: Sequence[PrimExpr]) -> PrimExpr:
    """Returns a call of the same operator with other arguments."""
    return nodes.call_intrin(dtype, call.op.name, *arguments)


def reinterpret(dtype: str, value: PrimExpr) -> PrimExpr:
    return nodes.call_intrin(dtype, f"{PREFIX}.reinterpret", value)


def is_nan(value: PrimExpr) -> PrimExpr:
    """TVM's own test does not take bfloat16."""
    return nodes.isnan(value.astype("float32") if dtype_of(value) == "bfloat16" else value)


def int64(value: Size) -> PrimExpr:
    return nodes.const(value, "int64") if isinstance(value, int) else value.astype("int64")


def plain_size(size: Size) -> Size:
    """Returns a fixed size as an int, and a symbolic one as it is."""
    return int(size) if kind(size) == "IntImm" else size


def product(factors: Iterable[Any]) -> Any:
    factors = list(factors)
    return functools.reduce(operator.mul, factors) if factors else 1


def unflattened(position: PrimExpr, shape: Sequence[Size]) -> list[PrimExpr]:
    """Returns the index of the element at a row-major position."""
    index = []
    for size in reversed(shape[1:]):
        index.append(position % size)
        position = position // size
    return [position, *reversed(index)] if len(shape) else []


def size_symbol(name: str) -> PrimExpr:
    """Returns a new symbolic size. TVM 0.25 needs a class of its own to know it is not negative."""
    symbol: PrimExpr = getattr(nodes, "SizeVar", nodes.Var)(name, "int64")
    return symbol


def analysis() -> Any:
    """Returns TVM's module for symbolic arithmetic, which has the `Analyzer`."""
    return tvm.sym if hasattr(tvm, "sym") else tvm.arith  # Renamed in TVM 0.27.


def in_root_block(body: Stmt) -> Stmt:
    """Wraps a function's body in the block that the passes of TVM 0.25 and later expect."""
    module = _module_of_blocks()
    block: Stmt = module.SBlockRealize([], True, module.SBlock([], [], [], "root", body))
    return block


def blocks_in(body: Stmt) -> list[Stmt]:
    """Returns the blocks of a function for TVM 0.25 or later."""
    return find(body, _module_of_blocks().SBlock)


def _module_of_blocks() -> Any:
    return tvm.s_tir if hasattr(tvm.s_tir, "SBlock") else tvm.tirx


def find(root: Stmt | PrimExpr | PrimFunc, *classes: type) -> list[Any]:
    """Returns the nodes of these classes in `root`, operands first. With no class, all nodes."""
    found: list[TvmObject] = []
    if _VISITORS is None:
        import tvm_ffi

        tvm_ffi.structural_walk(root, (classes, found.append) if classes else found.append)
        return found
    _VISITORS.post_order_visit(root, found.append)
    return [node for node in found if isinstance(node, classes or object)]


def rewrite(root: Stmt, classes: tuple[type, ...], replace: Callable[..., TvmObject]) -> Stmt:
    """Returns `root` with each node of these classes replaced, operands first."""
    if _VISITORS is None:
        import tvm_ffi

        root = tvm_ffi.structural_map(root, (classes, replace))
    else:
        root = _VISITORS.ir_transform(
            root, None, lambda node: replace(node) if isinstance(node, classes) else None
        )
    return root


def rewrite_with_shapes(
    function: PrimFunc, classes: tuple[type, ...], replace: Callable[..., object]
) -> PrimFunc | None:
    """Like `rewrite`, also in buffers' shapes and in annotations. None before TVM 0.27."""
    if _VISITORS is not None:
        return None
    import tvm_ffi

    changed: PrimFunc = tvm_ffi.structural_map(function, (classes, replace))
    return changed
