"""The simulator's place in the user's cache: a folder for each ROCm release."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError
from ..support.paths import cache_dir
from . import stand_ins
from .releases import RELEASE_VARIABLE, RELEASES, Release

_HERE = Path(__file__).parent
_NATIVE = stand_ins.SOURCE_DIR
_SECONDS_BETWEEN_ATTEMPTS = 24 * 3600


@dataclass(frozen=True)
class Installation:
    """A folder laid out like ROCm's, on top of the Debian packages unpacked in `debian_root`."""

    release: Release
    folder: Path
    debian_root: Path

    @property
    def library_dir(self) -> Path:
        return self.folder / "lib"

    @property
    def debian_library_dir(self) -> Path:
        return self.debian_root / stand_ins.DEBIAN_LIBRARIES

    @property
    def loader(self) -> Path:
        return self.debian_library_dir / "ld-linux-x86-64.so.2"

    @property
    def library_path(self) -> str:
        return f"{self.library_dir}:{self.debian_library_dir}"

    @property
    def miopen_state(self) -> Path:
        """Where MIOpen keeps its searches and kernels, which last as long as their compiler."""
        compiler = [_HERE / "kernels/code_object.py", _HERE / "kernels/miopen_source.py"]
        return self.folder / f"miopen-{_digest([*compiler, *_NATIVE.glob('kernel/*.h')])}"

    @property
    def is_downloaded(self) -> bool:
        return self.loader.exists()

    @property
    def miopen_version(self) -> str:
        return str(json.loads((self.debian_root / "versions.json").read_text())["libmiopen1"])

    def command(self, program: str, arguments: Sequence[str]) -> list[str]:
        """The command that runs the ELF file `program` on sid's loader, as enter.cc does."""
        search = ":".join(filter(None, [self.library_path, os.environ.get("LD_LIBRARY_PATH")]))
        options = ["--library-path", search, "--preload", "libhipsim_popen.so:libamdhip64.so"]
        return [str(self.loader), *options, "--argv0", arguments[0], program, *arguments[1:]]


def install(release: str | None = None) -> Installation:
    """Returns the simulator for a ROCm such as "7.2". The first call downloads and builds it.

    The default release is that of TVM_MIOPEN_SIM_ROCM, or else the newest that can be had.
    """
    if name := release or os.environ.get(RELEASE_VARIABLE, "").strip():
        if name not in RELEASES:
            raise ValueError(f"The simulator serves ROCm {' and '.join(RELEASES)}, not {name!r}.")
        return _install(_place(RELEASES[name]))
    return _install_newest()


def _install_newest() -> Installation:
    newest, older = map(_place, RELEASES.values())
    # Remembered, so that a machine with no network does not wait for it at every start.
    passed_over = older.debian_root.with_name("default")
    failed_at = passed_over.stat().st_mtime if passed_over.exists() else 0
    if time.time() - failed_at < _SECONDS_BETWEEN_ATTEMPTS and not _is_ready(newest):
        return _install(older)
    try:
        return _install(newest)
    except SetupError as failure:
        try:
            _install(older)
        except SetupError:
            raise failure from None
        passed_over.touch()
        choice = (
            f"using ROCm {older.release.name} for a day; `--rocm {newest.release.name}` retries"
        )
        print(f"tvm-miopen sim: {failure}\ntvm-miopen sim: {choice}", file=sys.stderr)
        return older


def _place(release: Release) -> Installation:
    home = cache_dir() / "sim" / release.name
    return Installation(release, home / f"build-{_stand_ins_digest()}", home / "debian")


def _is_ready(installation: Installation) -> bool:
    return (installation.folder / "finished").exists() and installation.is_downloaded


def _install(installation: Installation) -> Installation:
    if _is_ready(installation):
        return installation

    # Imported here, since every `tvm-miopen sim` comes past this module.
    from filelock import FileLock

    from . import packages

    release, root = installation.release, installation.debian_root
    _check_host(root.parent)
    root.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_name("install.lock")):
        is_new = not installation.is_downloaded
        if is_new:
            # A download that was killed has left its temporary folder.
            for outdated in (root, *root.parent.glob("build-*"), *root.parent.glob("tmp*")):
                shutil.rmtree(outdated, ignore_errors=True)
            packages.download(release, root)
        if not _is_ready(installation):
            print(f"tvm-miopen sim: building ROCm {release.name} (once)", file=sys.stderr)
            shutil.rmtree(installation.folder, ignore_errors=True)
            stand_ins.build(release, root, installation.folder)
            if reason := why_miopen_cannot_load(installation):
                version = installation.miopen_version
                if is_new:  # So that another mirror is asked. An old one may be the last copy.
                    shutil.rmtree(root)
                raise packages.cannot_serve(version, reason)
            (installation.folder / "finished").touch()
    return installation


def why_miopen_cannot_load(installation: Installation) -> str | None:
    """The loader's complaint, such as a HIP function that the stand-in lacks."""
    probe = [sys.executable, "-ISc", "import ctypes; ctypes.CDLL('libMIOpen.so.1')"]
    result = subprocess.run(
        installation.command(sys.executable, probe), capture_output=True, text=True
    )
    return (result.stderr.strip().splitlines() or ["it crashed"])[-1] if result.returncode else None


def _stand_ins_digest() -> str:
    sources = set(_NATIVE.rglob("*.*")) - set(_NATIVE.glob("kernel/**/*.h"))
    recipe = [_NATIVE / "kernel/abi.h", _HERE / "releases.py", _HERE / "stand_ins.py"]
    return _digest([*sources, *recipe])


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def _check_host(home: Path) -> None:
    on_x86_linux = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    if not on_x86_linux or "avx2" not in Path("/proc/cpuinfo").read_text():
        raise SetupError("The simulator runs on Linux with an x86-64 processor that has AVX2.")
    if not shutil.which("g++"):
        raise SetupError("The simulator compiles kernels for the CPU. Install g++ 12 or later.")
    if ":" in str(home):
        raise SetupError(
            f"The loader cannot search {home} for its colon. Set TVM_MIOPEN_CACHE_DIR."
        )
