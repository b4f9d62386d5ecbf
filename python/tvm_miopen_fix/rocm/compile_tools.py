"""The linker and the device bitcode that turn TVM's kernels into AMDGPU code objects."""

import asyncio
import functools
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import SetupError
from ..support.full_disk import DiskFullError, naming_full_disk
from ..support.paths import cache_dir
from .architectures import is_generic
from .bitcode import why_unreadable
from .libraries import search_prefixes

_log = logging.getLogger(__name__)
# The first lld that links each version of the code object format.
OLDEST_LINKER = {5: 15, 6: 19}

_CHANNEL = "conda-forge"
_LINKER_PACKAGE = "lld >=19"
# Newer releases are written by an LLVM that may be newer than TVM's, which could not read them.
_BITCODE_PACKAGE = "rocm-device-libs >=5.7,<7"

_LINKER_FOLDERS = ("llvm/bin", "lib/llvm/bin", "bin")
_BITCODE_PATTERNS = (
    "amdgcn/bitcode",  # ROCm
    "lib/amdgcn/bitcode",  # conda-forge
    "lib/llvm/amdgcn/bitcode",  # ROCm's own wheels and archives
    "lib*/*/amdgcn/bitcode",  # Debian 12, Ubuntu
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",  # Debian 13
    "lib*/clang/*/amdgcn/bitcode",  # Fedora
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",  # Fedora 42
)


def code_object_version(arch: str | None = None) -> int:
    """The oldest that `arch` allows unless told otherwise: version 6 needs ROCm 6.3 to load."""
    oldest = 6 if arch is not None and is_generic(arch) else 5
    chosen = os.environ.get("TVM_MIOPEN_CODE_OBJECT_VERSION", "").strip().lower() or str(oldest)
    if chosen.removeprefix("v") not in map(str, OLDEST_LINKER):
        raise ValueError(f"TVM_MIOPEN_CODE_OBJECT_VERSION is {chosen!r}; it must be 5 or 6.")
    version = int(chosen.removeprefix("v"))
    if version < oldest:
        raise ValueError(
            f"{arch} needs version {oldest} of the code object format, but "
            f"TVM_MIOPEN_CODE_OBJECT_VERSION is {version}. Unset it, or compile for one GPU."
        )
    return version


def version_of(code_object: bytes) -> int:
    """The version of the format, from the ELF header's field for the ABI."""
    return 6 if code_object[8] >= 4 else 5


def tools_dir() -> Path:
    """Where `tvm-miopen setup` puts the tools."""
    return cache_dir() / "compile-tools"


def find_linker(version: int | None = None) -> Path | None:
    """One that can link this version of the code object format."""
    oldest = OLDEST_LINKER[version or code_object_version()]
    return next((path for path in _linkers() if _linker_version(path) >= oldest), None)


def find_bitcode() -> Path | None:
    """The device library of mathematical functions, ocml.bc."""
    return next(_bitcode_files(), None)


def require_linker(version: int | None = None) -> Path:
    oldest = OLDEST_LINKER[version or code_object_version()]
    path = find_linker(version)
    if path is None:
        raise _missing(f"the linker ld.lld, version {oldest} or newer")
    _log.info("Using %s", path)
    return path


def require_bitcode(llvm_version: int | None = None) -> Path:
    """Given the major version of TVM's LLVM, it passes over the files that this cannot read."""
    reasons = []
    for path in _bitcode_files():
        reason = why_unreadable(path, llvm_version) if llvm_version else None
        if reason is None:
            _log.info("Using %s", path)
            return path
        _log.info("Passing over device bitcode: %s", reason)
        reasons.append(reason)
    if reasons:
        raise SetupError(
            f"TVM cannot read ROCm's device bitcode: {'; '.join(reasons)}. Run `tvm-miopen setup "
            "--force` to download that of ROCm 6, or use a TVM with a newer LLVM."
        )
    raise _missing("ROCm's device bitcode, ocml.bc")


def download() -> None:
    """Puts both tools in `tools_dir()`. It appears whole or not at all."""
    from filelock import FileLock

    destination = tools_dir()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(destination.with_suffix(".lock")),
        tempfile.TemporaryDirectory(prefix="download-", dir=destination.parent) as folder,
    ):
        staging = Path(folder)
        try:
            with naming_full_disk(destination):
                asyncio.run(_install_packages(staging / "tools", staging / "packages"))
        except DiskFullError:
            raise
        except Exception as error:  # The client's errors have no common base.
            raise SetupError(
                f"Could not get the compile tools from {_CHANNEL}: {error}\nCheck the network, or "
                "install your distribution's lld and rocm-device-libs."
            ) from error
        if destination.exists():
            destination.rename(staging / "old")
        (staging / "tools").rename(destination)


async def _install_packages(prefix: Path, package_cache: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=package_cache)
    system = rattler.VirtualPackage.detect()
    linker, bitcode = [
        await rattler.solve([_CHANNEL], [package], gateway=gateway, virtual_packages=system)
        for package in (_LINKER_PACKAGE, _BITCODE_PACKAGE)
    ]
    # The bitcode is plain data, so the LLVM that its package depends on can stay away.
    data = [record for record in bitcode if record.name.normalized == "rocm-device-libs"]
    await rattler.install([*linker, *data], prefix, cache_dir=package_cache)


def _missing(what: str) -> SetupError:
    return SetupError(
        f"Compiling for an AMD GPU needs {what}, and none was found. Run `tvm-miopen setup` "
        "to download it without root, or set ROCM_PATH to a ROCm installation."
    )


def _prefixes() -> list[Path]:
    """The runtime's, between two that can have the tools without the rest of ROCm."""
    conda = os.environ.get("CONDA_PREFIX")
    return list(dict.fromkeys([tools_dir(), *search_prefixes(), *([Path(conda)] if conda else [])]))


def _bitcode_files() -> Iterator[Path]:
    for prefix in _prefixes():
        for pattern in _BITCODE_PATTERNS:
            yield from sorted(prefix.glob(f"{pattern}/ocml.bc"))


def _linkers() -> Iterator[Path]:
    folders = [prefix / sub for prefix in _prefixes() for sub in _LINKER_FOLDERS]
    for folder in (*folders, *map(Path, os.get_exec_path())):
        # Distributions add the version to the name.
        for path in (folder / "ld.lld", *sorted(folder.glob("ld.lld-[0-9]*"), reverse=True)):
            if shutil.which(path.absolute()):
                yield path.absolute()


def _linker_version(path: Path) -> int:
    """The major version, or 0 for a linker that does not run."""
    return _version_of_file(path, path.stat().st_ctime_ns)


@functools.cache  # A compile asks for each group of kernels.
def _version_of_file(path: Path, _changed_at: int) -> int:
    try:
        banner = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return 0
    found = re.search(r"LLD (\d+)", banner)
    return int(found[1]) if found else 0
