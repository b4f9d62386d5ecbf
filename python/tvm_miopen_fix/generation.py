"""Which of TVM's two generations is installed, what it can do, and how to get what is missing."""

import importlib.util
from dataclasses import dataclass

from .errors import SetupError

INSTALL_TVM = "Run `pip install 'tvm-miopen-fix[tvm]'`, or put your own TVM on PYTHONPATH."
NO_AMDGPU = "This TVM has no LLVM with AMDGPU, so it cannot compile for a real GPU."
INSTALL_AMDGPU = "Build TVM with an LLVM that has it, such as ROCm's or your distribution's."
INSTALL_ONNX = "Run `pip install 'tvm-miopen-fix[onnx]'`."
INSTALL_ONNX_FOR_RELAY = "Run `pip install onnx==1.17.0`."


@dataclass(frozen=True)
class Generation:
    NAME: str  # As the manifest has it.
    NEEDS_STATIC_SHAPES: bool


RELAX = Generation("relax", NEEDS_STATIC_SHAPES=False)
# The graph executor plans its memory when it is compiled.
RELAY = Generation("relay", NEEDS_STATIC_SHAPES=True)


def installed_generation() -> Generation:
    try:
        import tvm  # noqa: F401
    except Exception as error:
        raise SetupError(f"Cannot import TVM ({error}). {INSTALL_TVM}") from error
    return RELAY if importlib.util.find_spec("tvm.relay") else RELAX  # A Relay TVM has `relax` too.


def generates_amdgpu_code() -> bool:
    import tvm

    list_targets = tvm.get_global_func("target.llvm_get_targets", allow_missing=True)
    if list_targets is None:  # No LLVM, or a TVM from before this function.
        return tvm.get_global_func("target.build.rocm", allow_missing=True) is not None
    return any(str(name).startswith("amdg") for name in list_targets())


def require_onnx() -> None:
    if importlib.util.find_spec("onnx") is None:
        raise SetupError(f"Reading ONNX models needs the onnx package. {INSTALL_ONNX}")
