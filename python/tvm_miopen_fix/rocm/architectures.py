"""AMD GPU architectures: their names, their wavefronts, and the one in this machine."""

import contextlib
import ctypes
import os
import re
from collections.abc import Container
from pathlib import Path

from .libraries import HIP_STEM, HIP_VERSIONS, device_properties, file_names, search_folders

# The major version, then one hexadecimal digit each for the minor version and the stepping.
_NAME = re.compile(r"gfx(?:[6-9]|1\d)[0-9a-f]{2}")
_FIRST_RDNA_MAJOR = 10


def normalise(arch: str) -> str:
    """The bare name, also from what `rocminfo` prints, such as `gfx90a:sramecc+:xnack-`."""
    name = arch.strip().lower().removeprefix("amdgcn-amd-amdhsa--").partition(":")[0]
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{arch!r} is not an AMD GPU architecture. Give a name such as gfx90a, gfx942, "
            "gfx1030 or gfx1102; `tvm-miopen doctor` prints that of your GPU."
        )
    return name


def wavefront_size(arch: str, features: Container[str] = ()) -> int:
    """The lanes in a wavefront: 64 on GCN and CDNA, 32 on RDNA unless LLVM's `features` ask."""
    major = int(normalise(arch)[len("gfx") : -2])
    return 32 if major >= _FIRST_RDNA_MAJOR and "+wavefrontsize64" not in features else 64


def device_architecture() -> str | None:
    """The architecture of the first GPU, or None without HIP or without a GPU."""
    hip = _open_hip()
    if hip is None:
        return None
    properties = device_properties(hip, 0)
    found = _NAME.search(properties.rest) if properties.status == 0 else None
    return found[0] if found else None


def _open_hip() -> ctypes.CDLL | None:
    """Like the runtime, prefers one that is loaded already."""
    for folder, mode in [(Path(), os.RTLD_NOLOAD), *((folder, 0) for folder in search_folders())]:
        for name in file_names(HIP_STEM, HIP_VERSIONS):
            with contextlib.suppress(OSError):
                return ctypes.CDLL(str(folder / name), mode)
    return None
