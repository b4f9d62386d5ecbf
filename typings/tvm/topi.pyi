from tvm._typing import Returning
from tvm.te import Tensor

def __getattr__(name: str) -> Returning[Tensor]: ...
