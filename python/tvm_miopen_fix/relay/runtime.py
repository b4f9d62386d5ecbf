"""Puts our packed functions in the place of TVM's."""

import ctypes

import tvm

from ..offload.convolution import CONV_FUNCTION
from ..support.paths import LIBRARY_DIR


def install() -> None:
    # A TVM built with our CMake module has them already, along with the one copy of the core.
    if tvm.get_global_func(CONV_FUNCTION, allow_missing=True) is not None:
        return
    library = ctypes.CDLL(str(LIBRARY_DIR / "libtvm_miopen_relay.so"))
    tvm._ffi.base.check_call(library.tvm_miopen_relay_register())
