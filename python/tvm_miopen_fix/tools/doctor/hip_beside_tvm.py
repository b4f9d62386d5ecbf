"""Starts HIP after TVM, where their LLVMs may clash. Runs in a process of its own."""

import ctypes

from ...rocm.libraries import open_hip
from ...tvm_compat.releases import installed_generation

if __name__ == "__main__":
    installed_generation()
    open_hip().functions.hipFree(ctypes.c_void_p())
