from typing import Any

from tvm._typing import Returning

from tvm_miopen_fix.tvm_compat.types import PrimExpr, Size, TvmObject

schedule: Any
_ffi_api: Any
create_schedule: Any
comm_reducer: Returning[Returning[PrimExpr]]
compute: Returning[Tensor]
extern: Returning[Tensor]
placeholder: Returning[Tensor]

class Tensor(TvmObject):
    shape: tuple[PrimExpr, ...]
    def __call__(self, *index: Size) -> PrimExpr: ...
    def __getitem__(self, index: object) -> PrimExpr: ...

class ComputeOp(TvmObject): ...
class ExternOp(TvmObject): ...

def __getattr__(name: str) -> Returning[PrimExpr]: ...
