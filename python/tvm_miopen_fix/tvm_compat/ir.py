"""Reads the types and constants of Relax in the same way on TVM 0.25 and later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import ArrayLike
from tvm import relax

from ..support.arrays import Array
from .types import Expr, PrimFunc, Size, TvmObject

# 0.26 merged struct info into types, and 0.27 moved constants from Relax into the common IR.
_HAS_STRUCT_INFO = hasattr(relax, "TensorStructInfo")
_TENSOR_TYPE: type[TvmObject] = relax.TensorStructInfo if _HAS_STRUCT_INFO else relax.TensorType
ShapeType: type[TvmObject] = relax.ShapeStructInfo if _HAS_STRUCT_INFO else relax.ShapeType
TupleType: type[TvmObject] = relax.TupleStructInfo if _HAS_STRUCT_INFO else relax.TupleType
_CONSTANT: type[Expr]
_CONSTANT, _CONSTANT_FIELD = (
    (relax.Constant, "data") if hasattr(relax, "Constant") else (tvm.ir.GenericConst, "value")
)

FLOAT_DTYPES = ("float16", "bfloat16", "float32", "float64")
# Attributes of a kernel that say how TVM may fuse it. It fuses on only one side of a reduction.
FUSES_WITH_PRODUCERS = {"op_pattern": 3}  # kCommReduce
FUSES_WITH_CONSUMERS = {"op_pattern": 4}  # kOutEWiseFusable
NOT_FUSED = {"op_pattern": 8}  # kOpaque
_SHARED_DTYPES = ("float16", "float32", "float64", "int8", "uint8")


@dataclass(frozen=True)
class TensorInfo:
    """What is known of a tensor. A dimension is an int or a symbolic expression."""

    shape: tuple[Size, ...]
    dtype: str
    vdevice: TvmObject | None = None

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(str(size) for size in self.shape)}]"

    def as_type(self) -> TvmObject:
        return _TENSOR_TYPE(self.shape, self.dtype, self.vdevice)


def type_of(expr: Expr) -> TvmObject:
    type_: TvmObject = expr.struct_info if _HAS_STRUCT_INFO else expr.ty
    return type_


def name_of(variable: Expr) -> str:
    """TVM 0.27 renamed the field."""
    return str(variable.name_hint if hasattr(variable, "name_hint") else variable.name)


def tensor_type_of_rank(rank: int, dtype: str) -> TvmObject:
    """The type of a tensor whose sizes are not known."""
    return _TENSOR_TYPE(dtype=dtype, ndim=rank)


def tensor_info(expr: Expr) -> TensorInfo | None:
    """None unless `expr` is a tensor whose dtype and dimensions are known, if only as symbols."""
    type_ = type_of(expr)
    if not isinstance(type_, _TENSOR_TYPE) or not isinstance(type_.shape, relax.ShapeExpr):
        return None
    if type_.dtype is None or not str(type_.dtype):
        return None
    sizes = type_.shape.values  # A shape itself is several times slower to iterate over.
    shape = (size.value if isinstance(size, tvm.tirx.IntImm) else size for size in sizes)
    return TensorInfo(tuple(shape), str(type_.dtype), type_.vdevice)


def known_info(expr: Expr) -> TensorInfo:
    """Like `tensor_info`, for a tensor that must have a shape."""
    if (info := tensor_info(expr)) is None:
        raise TypeError(f"Expected a tensor of a known shape, but got {type_of(expr)}")
    return info


def same_sizes(left: Sequence[Size], right: Sequence[Size]) -> bool:
    return bool(tvm_ffi.structural_equal(list(left), list(right)))


def is_one(size: Size) -> bool:
    return isinstance(size, int) and size == 1


def is_constant(expr: object) -> bool:
    return isinstance(expr, _CONSTANT) and tensor_info(expr) is not None


def constant_array(expr: Expr) -> Array:
    """Read-only, since it is the constant's own memory if NumPy has its type."""
    tensor = getattr(expr, _CONSTANT_FIELD)
    is_shared = str(tensor.dtype) in _SHARED_DTYPES and tensor.device == tvm.cpu()
    array: Array = np.from_dlpack(tensor) if is_shared else tensor.numpy()
    array.flags.writeable = False
    return array


def constant(value: ArrayLike, dtype: str | None = None) -> Expr:
    """Like `relax.const`, which would narrow 64-bit types and copy twice."""
    return relax.const(tvm.runtime.tensor(np.asarray(value, dtype, order="C")))


def operator_name(expr: object) -> str | None:
    """Such as "nn.conv2d", when `expr` calls one of Relax's operators."""
    if isinstance(expr, relax.Call) and isinstance(expr.op, tvm.ir.Op):
        return str(expr.op.name).removeprefix("relax.")
    return None


def is_fused_group(function: Expr) -> bool:
    """Tells whether `FuseOps` has made this function, of the operators that become one kernel."""
    return isinstance(function, relax.Function) and "Primitive" in function.attrs


def permutation(call: Expr, rank: int) -> list[int]:
    """The axes of a call of `permute_dims`."""
    if call.attrs.axes is None:
        return list(reversed(range(rank)))
    return [int(axis) % rank for axis in call.attrs.axes]


def relayout(tensor: Expr, source: Sequence[str], destination: Sequence[str]) -> Expr:
    """`tensor` with its axes, which `source` names, in the order of `destination`."""
    if source == destination:
        return tensor
    axes = [source.index(axis) for axis in destination]
    if is_constant(tensor):
        return constant(constant_array(tensor).transpose(axes))
    return relax.op.permute_dims(tensor, axes)


def call_pure_packed(name: str, arguments: Sequence[Expr | str], result: TensorInfo) -> Expr:
    """Returns a call of a packed function that has no effect and gives a tensor."""
    keyword = "sinfo_args" if _HAS_STRUCT_INFO else "ty_args"
    return relax.call_pure_packed(name, *arguments, **{keyword: result.as_type()})


def view_of(tensor: Expr, shape: Sequence[int], dtype: str) -> Expr:
    """Returns a view that the virtual machine makes, which TVM cannot fold into a constant."""
    operands = [tensor, relax.ShapeExpr(shape)]
    return call_pure_packed("vm.builtin.reshape", operands, TensorInfo(tuple(shape), dtype))


def takes_sizes(function: PrimFunc | Expr) -> bool:
    """Tells whether a kernel has a separate list of sizes. Since TVM 0.26, they are operands."""
    return (
        _HAS_STRUCT_INFO
        and isinstance(function, tvm.tirx.PrimFunc)
        and len(function.params) > len(function.buffer_map)
    )


def kernel_call(value: Expr) -> tuple[Expr, list[Expr]] | None:
    """Returns the function and the operands of a call that `CallTIRRewrite` has made, or None."""
    if operator_name(value) == "vm.call_tir_dyn":  # TVM 0.25 passes the sizes as one shape.
        *tensors, sizes = value.args[1].fields
        return value.args[0], [*tensors, *map(relax.PrimValue, sizes.values)]
    if isinstance(value, relax.Call) and isinstance(value.op, tvm.ir.GlobalVar):
        return value.op, list(value.args)
    return None
