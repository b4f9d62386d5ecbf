"""Opaque types for TVM's objects, whose real classes differ from release to release.

They are for annotations, so that mypy tells a graph's expression from a kernel's, a statement, a
module or a target. The stubs in `typings/` make TVM's functions return them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias


class _ForAnnotations(type):
    def __instancecheck__(cls, _: object) -> NoReturn:
        raise TypeError(f"{cls.__name__} is for annotations. Test for one of TVM's classes.")


class TvmObject(metaclass=_ForAnnotations):
    """Any object of TVM. A field that its type does not list is not checked."""

    def __init__(self, *args: object, **kwargs: object) -> None: ...

    def __getattr__(self, name: str) -> Any: ...


class Expr(TvmObject):
    """An expression in a graph of Relax or Relay, such as a call, a variable or a constant."""

    args: "Sequence[Expr]"
    fields: "Sequence[Expr]"
    __iter__: Callable[..., Iterator[Any]]  # The sizes of a shape, or the fields of a tuple.

    def _arithmetic(self, other: "Expr | int") -> "Expr":
        raise NotImplementedError

    __add__ = __sub__ = __mul__ = __truediv__ = __getitem__ = _arithmetic


class PrimExpr(TvmObject):
    """A scalar expression of TIR: a value or an index in a kernel, or a symbolic size."""

    astype: "Callable[[str], PrimExpr]"
    __int__: Callable[..., int]
    __neg__: "Callable[..., PrimExpr]"
    __invert__: "Callable[..., PrimExpr]"

    def _arithmetic(self, other: "PrimExpr | float") -> "PrimExpr":
        raise NotImplementedError

    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _arithmetic
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _arithmetic
    __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = _arithmetic
    __lshift__ = __rshift__ = _arithmetic


class Stmt(TvmObject):
    """A statement of TIR."""


class Buffer(TvmObject):
    """A tensor or a variable that TIR loads and stores."""


class PrimFunc(TvmObject):
    """A function of TIR, which becomes one or more kernels."""

    body: Stmt
    with_body: "Callable[[Stmt], PrimFunc]"
    with_attr: "Callable[..., PrimFunc]"


class IRModule(TvmObject):
    """The functions of a model while it is compiled."""

    clone: "Callable[[], IRModule]"
    __getitem__: Callable[..., Any]  # A `PrimFunc`, or a function that is an `Expr`.
    __setitem__: Callable[..., None]


class Pass(TvmObject):
    """A step of the compiler, from one `IRModule` to the next."""

    __call__: Callable[..., IRModule]


class BlockBuilder(TvmObject):
    """Adds expressions and kernels to a function of Relax."""

    emit: Callable[..., Expr]
    emit_te: Callable[..., Expr]
    call_te: Callable[..., Expr]
    normalize: Callable[[Expr], Expr]
    match_cast: Callable[..., Expr]
    get: Callable[[], IRModule]


class Target(TvmObject):
    """The kind of device to compile for, with its architecture and libraries."""

    __enter__: Callable[..., object]
    __exit__: Callable[..., None]


class RuntimeModule(TvmObject):
    """Compiled code, such as a loaded library. Indexing gives its packed functions."""

    __getitem__: Callable[..., "PackedFunction"]


class Device(TvmObject):
    """A GPU or the CPU, in this process or behind an RPC server."""


class DeviceTensor(TvmObject):
    """A tensor of TVM's runtime."""

    shape: tuple[int, ...]


PackedFunction: TypeAlias = Callable[..., Any]
Size: TypeAlias = int | PrimExpr  # A fixed size, or an int64 expression of symbols.
