from typing import Any

from tvm._typing import Returning

from tvm_miopen_fix.tvm_compat import types

generic_func: Any

class Target(types.Target):
    current: Returning[types.Target]
    canon_target: Any
    canon_multi_target: Returning[list[types.Target] | None]
