"""ROCm's libraries, as the runtime finds them, and what HIP says of a GPU.

The rule is the core's (src/core/rocm/places.cc), so the runtime and the tools cannot disagree.
"""

import ctypes
import logging
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import SetupError

_log = logging.getLogger(__name__)
_IMPORT_PATH_VARIABLE = "TVM_MIOPEN_IMPORT_PATH"
_SYSTEM_ROOT = Path("/")


class Hip(NamedTuple):
    functions: ctypes.CDLL
    file: Path
    source: str  # Such as "pip" or "ROCM_PATH".


class DeviceProperties(NamedTuple):
    status: int  # HIP's. The others count only where this is 0.
    name: str
    architecture: str  # With its features, such as gfx90a:sramecc+:xnack-.


def native_rocm() -> Any:
    """The C++ extension. Loaded late, since most imports of the package have no use for it."""
    return import_module(".._rocm", __package__)


def share_import_path() -> None:
    """Tells the core where this Python would find PyTorch and ROCm's wheels. Loads nothing."""
    folders = (str(Path(folder).absolute()) for folder in sys.path if isinstance(folder, str))
    os.putenv(_IMPORT_PATH_VARIABLE, os.pathsep.join(folders))


def search_prefixes() -> list[Path]:
    """Returns the folders that may hold a ROCm, best first."""
    return [place.prefix for place in native_rocm().places(_SYSTEM_ROOT)]


def open_hip() -> Hip:
    """Loads the HIP that the runtime uses. Raises `SetupError` if there is none that loads."""
    try:
        file, source = native_rocm().open_hip(_SYSTEM_ROOT)
    except RuntimeError as error:
        raise SetupError(str(error)) from None
    _log.info("Using the HIP in %s (%s)", file, source)
    return Hip(ctypes.CDLL(str(file)), file, source)


def open_miopen() -> Path:
    """Like `open_hip`, for MIOpen. Returns its file."""
    open_hip()
    try:
        return Path(native_rocm().open_miopen())
    except RuntimeError as error:
        raise SetupError(str(error)) from None


def device_properties(hip: ctypes.CDLL, index: int) -> DeviceProperties:
    # The structure's layout changed in ROCm 6. Both start with 256 bytes of marketing name.
    query = getattr(hip, "hipGetDevicePropertiesR0600", None) or hip.hipGetDeviceProperties
    fields = ctypes.create_string_buffer(4096)
    status = query(fields, index)
    architecture = re.search(r"gfx[\w:+-]+", fields.raw[256:].decode("latin-1"), re.ASCII)
    name = fields.value.decode(errors="replace")
    return DeviceProperties(status, name, architecture[0] if architecture else "")
