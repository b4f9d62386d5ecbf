"""Looks at this process's simulated GPU and makes it fail. Mirrors hipsim.h."""

import ctypes

from ..errors import SetupError
from ..rocm.stand_in import active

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
    """Reports what the process has asked of its devices so far.

    Returns:
        Each counter by name, such as "launches" and "bytes_in_use".

    Raises:
        SetupError: The process is not on the simulator.
    """
    values = (ctypes.c_int64 * len(_COUNTERS))()
    _hip().hipsim_get_counters(values)
    return dict(zip(_COUNTERS, values, strict=True))


def fail_allocation(nth: int = 1) -> None:
    """Makes one device allocation fail.

    Args:
        nth: Which one, counted from now. 0 cancels.

    Raises:
        SetupError: The process is not on the simulator.
    """
    _hip().hipsim_fail_allocation(ctypes.c_int64(nth))


def _hip() -> ctypes.CDLL:
    if not active():
        raise SetupError("This needs the simulated GPU. Run `tvm-miopen sim -- COMMAND`.")
    return ctypes.CDLL("libamdhip64.so.6")
