"""Where the package keeps its libraries, and the user their downloads."""

import os
from pathlib import Path

PACKAGE_DIR = Path(__file__).parents[1]
LIBRARY_DIR = PACKAGE_DIR / "lib"


def cache_dir() -> Path:
    """The folder for downloads and builds; everything in it can be made again."""
    if chosen := os.environ.get("TVM_MIOPEN_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tvm-miopen-fix"
