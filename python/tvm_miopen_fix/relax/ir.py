"""Reading and rewriting Relax, in the same way on TVM 0.25, 0.26 and 0.27."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray
from tvm import relax

from .unused import sweep_unused

# 0.26 merged struct info into types, and 0.27 moved constants from Relax into the common IR.
_HAS_STRUCT_INFO = hasattr(relax, "TensorStructInfo")
_TENSOR_TYPE = relax.TensorStructInfo if _HAS_STRUCT_INFO else relax.TensorType
ShapeType = relax.ShapeStructInfo if _HAS_STRUCT_INFO else relax.ShapeType
TupleType = relax.TupleStructInfo if _HAS_STRUCT_INFO else relax.TupleType
_CONSTANT, _CONSTANT_FIELD = (
    (relax.Constant, "data") if hasattr(relax, "Constant") else (tvm.ir.GenericConst, "value")
)

FLOAT_DTYPES = ("float16", "bfloat16", "float32", "float64")
_SHARED_DTYPES = ("float16", "float32", "float64", "int8", "uint8")


@dataclass(frozen=True)
class TensorInfo:
    """What is known of a tensor. A dimension is an int or a symbolic expression."""

    shape: tuple[Any, ...]
    dtype: str
    vdevice: Any = None

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(str(size) for size in self.shape)}]"

    def as_type(self) -> Any:
        return _TENSOR_TYPE(self.shape, self.dtype, self.vdevice)


def type_of(expr: Any) -> Any:
    return expr.struct_info if _HAS_STRUCT_INFO else expr.ty


def tensor_type_of_rank(rank: int, dtype: str) -> Any:
    """The type of a tensor whose sizes are not known."""
    return _TENSOR_TYPE(dtype=dtype, ndim=rank)


def tensor_info(expr: Any) -> TensorInfo | None:
    """None unless `expr` is a tensor whose dtype and dimensions are known, if only as symbols."""
    type_ = type_of(expr)
    if not isinstance(type_, _TENSOR_TYPE) or not isinstance(type_.shape, relax.ShapeExpr):
        return None
    if type_.dtype is None or not str(type_.dtype):
        return None
    shape = (int(size) if isinstance(size, tvm.tirx.IntImm) else size for size in type_.shape)
    return TensorInfo(tuple(shape), str(type_.dtype), type_.vdevice)


def same_sizes(left: Sequence[Any], right: Sequence[Any]) -> bool:
    return bool(tvm_ffi.structural_equal(list(left), list(right)))


def is_constant(expr: Any) -> bool:
    return isinstance(expr, _CONSTANT) and tensor_info(expr) is not None


def constant_array(expr: Any) -> NDArray[Any]:
    """Read-only, since it is the constant's own memory if NumPy has its type."""
    tensor = getattr(expr, _CONSTANT_FIELD)
    is_shared = str(tensor.dtype) in _SHARED_DTYPES and tensor.device == tvm.cpu()
    array: NDArray[Any] = np.from_dlpack(tensor) if is_shared else tensor.numpy()
    array.flags.writeable = False
    return array


def constant(value: Any, dtype: str | None = None) -> Any:
    """Like `relax.const`, which would narrow 64-bit types and copy twice."""
    return relax.const(tvm.runtime.tensor(np.asarray(value, dtype, order="C")))


def operator_name(expr: Any) -> str | None:
    """Such as "nn.conv2d", when `expr` calls one of Relax's operators."""
    if isinstance(expr, relax.Call) and isinstance(expr.op, tvm.ir.Op):
        return str(expr.op.name).removeprefix("relax.")
    return None


def permutation(call: Any, rank: int) -> list[int]:
    """The axes of a call of `permute_dims`."""
    if call.attrs.axes is None:
        return list(reversed(range(rank)))
    return [int(axis) % rank for axis in call.attrs.axes]


def relayout(tensor: Any, source: Sequence[str], destination: Sequence[str]) -> Any:
    """`tensor` with its axes, which `source` names, in the order of `destination`."""
    if source == destination:
        return tensor
    axes = [source.index(axis) for axis in destination]
    if is_constant(tensor):
        return constant(constant_array(tensor).transpose(axes))
    return relax.op.permute_dims(tensor, axes)


@relax.expr_functor.mutator
class Rewriter(relax.PyExprMutator):  # type: ignore[misc]
    """Offers each operator call to `rule`, which answers with a replacement or with None.

    The rule sees the function as it was; operands enter a replacement through `current`.
    """

    def __init__(self, rule: Callable[[Any, "Rewriter"], Any], mod: Any, function: Any) -> None:
        super().__init__(mod)
        self._rule = rule
        self._definitions = relax.analysis.get_var2val(function)
        self._users: Any = {}
        self.has_replaced = False

    def definition(self, expr: Any) -> Any:
        """The value bound to a variable; anything else as it is."""
        return self._definitions.get(expr, expr) if isinstance(expr, relax.Var) else expr

    def has_one_user(self, expr: Any) -> bool:
        return isinstance(expr, relax.DataflowVar) and len(self._users.get(expr, ())) == 1

    def current(self, expr: Any) -> Any:
        """What stands for `expr` after the rewrites so far: a constant, if it has become one."""
        expr = self.visit_expr(expr)
        value = self.lookup_binding(expr) if isinstance(expr, relax.Var) else None
        return value if is_constant(value) else expr

    def visit_dataflow_block_(self, block: Any) -> Any:
        self._users = relax.analysis.udchain(block)
        return super().visit_dataflow_block_(block)

    def visit_call_(self, call: Any) -> Any:
        replacement = self._rule(call, self) if operator_name(call) else None
        if replacement is None:
            return self.visit_expr_post_order(call)
        self.has_replaced = True
        return self.builder_.normalize(replacement)


def rewrite(mod: Any, rule: Callable[[Any, Rewriter], Any]) -> Any:
    """Applies `rule` throughout `mod`, except in functions that another back end has claimed."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and not is_claimed(function):
            rewriter = Rewriter(rule, mod, function)
            rewritten = rewriter.visit_expr(function)
            if rewriter.has_replaced:
                rewritten = sweep_unused(rewritten, type_of(rewritten).ret, rewriter.builder_)
            mod = rewriter.builder_.get()  # With any kernels that the rule has added.
            mod[name] = relax.analysis.remove_all_unused(rewritten)
    return mod


def is_claimed(function: Any) -> bool:
    return any(key in function.attrs for key in ("Codegen", "Composite", "Primitive"))
