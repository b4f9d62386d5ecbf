"""Where ROCm's libraries are sought, and what HIP says of a GPU. Needs no runtime."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HIP_STEM = "libamdhip64"
HIP_VERSIONS = (7, 6, 5)


class DeviceProperties(NamedTuple):
    status: int  # HIP's. The others count only where this is 0.
    name: str
    rest: str  # The other fields' bytes, in which the architecture is the first text.


def file_names(stem: str, versions: Sequence[int]) -> list[str]:
    return [f"{stem}.so.{version}" for version in versions]


def search_folders() -> list[Path]:
    """In the runtime's order. The first, empty one leaves the search to the loader."""
    roots = filter(None, (os.environ.get("ROCM_PATH"), "/opt/rocm"))
    return [Path(), *(Path(root, "lib") for root in roots)]


def device_properties(hip: ctypes.CDLL, index: int) -> DeviceProperties:
    # The structure's layout changed in ROCm 6. Both start with 256 bytes of marketing name.
    query = getattr(hip, "hipGetDevicePropertiesR0600", None) or hip.hipGetDeviceProperties
    fields = ctypes.create_string_buffer(4096)
    status = query(fields, index)
    name, rest = fields.value.decode(errors="replace"), fields.raw[256:].decode("latin-1")
    return DeviceProperties(status, name, rest)
