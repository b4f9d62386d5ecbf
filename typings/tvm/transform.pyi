from typing import Any

from tvm._typing import Returning

from tvm_miopen_fix.tvm_compat.types import Pass

PassContext: Any

def __getattr__(name: str) -> Returning[Pass]: ...
