"""Links a library for this machine's processor, with no compiler and no start files."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import compile_tools


def require_host_linker() -> Path:
    """Returns ld.lld, which the GPU's code needs anyway. The system's ld does for the rest."""
    if lld := compile_tools.find_linker(5):
        return lld
    return Path(shutil.which("ld") or compile_tools.require_linker(5))


def link_library(library: Path, objects: Sequence[Path]) -> None:
    """Links the objects, whose sections keep this order.

    The library names no other. What it calls of libm and libgcc is in every process that has TVM,
    so it asks for no version of them either.
    """
    linker = require_host_linker()
    options = ["-shared", "--eh-frame-hdr", "-z", "noexecstack"]
    if "lld" in linker.name:
        options.append("--no-mmap-output-file")  # Or a full disk would kill it without a word.
    finished = subprocess.run(
        [linker, *options, *objects, "-o", library], capture_output=True, errors="replace"
    )
    if finished.returncode != 0:
        raise RuntimeError(f"{linker} ended with status {finished.returncode}:\n{finished.stderr}")
