"""Starts HIP after TVM, where their LLVMs may clash. Runs in a process of its own."""

import ctypes

from ..generation import installed_generation
from ..rocm.libraries import open_hip

if __name__ == "__main__":
    installed_generation()
    open_hip().functions.hipFree(ctypes.c_void_p())
