from typing import Any

from tvm._typing import Returning

from tvm_miopen_fix.tvm_compat.types import Expr, TvmObject

analysis: Any
build: Any
frontend: Any
op: Any
transform: Any
TupleWrapper: Any
TensorType: Returning[TvmObject]

class ExprMutator:
    def visit(self, expr: Expr) -> Expr: ...
    def visit_call(self, call: Expr) -> Expr: ...

class Call(Expr): ...
class Constant(Expr): ...
class Function(Expr): ...
class Tuple(Expr): ...

def __getattr__(name: str) -> Returning[Expr]: ...
