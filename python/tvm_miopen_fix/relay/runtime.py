"""Puts our packed functions in the place of TVM's."""

import ctypes

import tvm

from ..errors import SetupError
from ..offload.convolution import CONV_FUNCTION
from ..support.paths import LIBRARY_DIR

# The newest of our packed functions, by which a TVM with an older module is recognised.
RAISE_FUNCTION = "tvm_miopen_fix.raise_fault"


def install() -> None:
    if tvm.get_global_func(CONV_FUNCTION, allow_missing=True) is None:
        library = ctypes.CDLL(str(LIBRARY_DIR / "libtvm_miopen_relay.so"))
        tvm._ffi.base.check_call(library.tvm_miopen_relay_register())
    # A TVM built with our CMake module has them already, along with the one copy of the core.
    elif tvm.get_global_func(RAISE_FUNCTION, allow_missing=True) is None:
        raise SetupError(
            "this TVM was built with the CMake module of an older tvm-miopen-fix. Build it again "
            "with the module of this release."
        )
