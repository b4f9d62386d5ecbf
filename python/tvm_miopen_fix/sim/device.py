"""Looks at this process's simulated GPU and makes it fail. Mirrors hipsim.h."""

import ctypes

from ..errors import SetupError
from .environment import active

_COUNTERS = (
    "launches",
    "gemms",
    "compiles",
    "module_loads",
    "synchronisations",
    "allocations",
    "bytes_in_use",
    "peak_bytes",
    "bytes_copied",
)


def counters() -> dict[str, int]:
    """What the process has asked of its devices so far."""
    values = (ctypes.c_int64 * len(_COUNTERS))()
    _hip().hipsim_get_counters(values)
    return dict(zip(_COUNTERS, values, strict=True))


def fail_allocation(nth: int = 1) -> None:
    """Makes the nth device allocation from now fail, once. 0 cancels."""
    _hip().hipsim_fail_allocation(ctypes.c_int64(nth))


def _hip() -> ctypes.CDLL:
    if not active():
        raise SetupError("This needs the simulated GPU. Run `tvm-miopen sim -- COMMAND`.")
    return ctypes.CDLL("libamdhip64.so.6")
