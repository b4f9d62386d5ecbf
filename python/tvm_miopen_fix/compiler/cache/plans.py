"""Gives the runtime a folder in the cache for the outcomes of contests and MIOpen's solvers."""

import json
import os

from ...control import native
from ...rocm import stand_in
from ...rocm.libraries import open_hip
from .folder import CacheFolder
from .keys import key_of

# These rule solvers out, or change how MIOpen chooses among them.
_SOLVER_VARIABLES = ("MIOPEN_DEBUG_", "MIOPEN_FIND_")
_LIBRARIES = ("libMIOpen.so*", "librocblas.so*")


def cache_plans_in(cache: CacheFolder | None) -> None:
    """Makes this process store its plans as it finds them, and look there before it searches.

    All models share the folder, as they share plans within a process.
    """
    folder = None if cache is None else cache.subfolder(f"{key_of(_rocm(), _variables())}.plans")
    native().cache_plans(os.fsencode(folder or ""))


def _rocm() -> list[tuple[str, int]]:
    """Tells ROCm's releases apart without loading MIOpen, which a model may never need."""
    hip = open_hip().file.resolve()
    beside = (file for pattern in _LIBRARIES for file in hip.parent.glob(pattern))
    return sorted((file.name, file.stat().st_size) for file in (hip, *beside) if file.is_file())


def _variables() -> dict[str, str]:
    """A stand-in's own settings change what is timed too."""
    added = json.loads(os.environ.get(stand_in.ADDED_VARIABLES, "{}"))
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_SOLVER_VARIABLES) or (name in added and name.startswith("TVM_MIOPEN_"))
    }
