"""Builds the stand-in libraries in the user's cache, against the headers of sid's ROCm."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError
from ..paths import cache_dir

SOURCE_DIR = Path(__file__).parent / "native"


@dataclass(frozen=True)
class Installation:
    """A folder laid out like ROCm's, on top of the Debian packages unpacked in `debian_root`."""

    folder: Path
    debian_root: Path

    @property
    def library_dir(self) -> Path:
        return self.folder / "lib"

    @property
    def debian_library_dir(self) -> Path:
        return self.debian_root / "usr/lib/x86_64-linux-gnu"

    @property
    def loader(self) -> Path:
        return self.debian_library_dir / "ld-linux-x86-64.so.2"

    @property
    def library_path(self) -> str:
        return f"{self.library_dir}:{self.debian_library_dir}"

    def command(self, program: str, arguments: Sequence[str]) -> list[str]:
        """The command that runs the ELF file `program` on sid's loader, as enter.cc does."""
        search = ":".join(filter(None, [self.library_path, os.environ.get("LD_LIBRARY_PATH")]))
        options = ["--library-path", search, "--preload", "libhipsim_popen.so"]
        return [str(self.loader), *options, "--argv0", arguments[0], program, *arguments[1:]]


def install() -> Installation:
    """The simulator for this version of the package; the first call downloads and builds it."""
    home = cache_dir() / "sim"
    installation = Installation(home / f"rocm-{_source_digest()}", home / "debian")
    finished = installation.folder / "finished"
    if finished.exists() and installation.loader.exists():
        return installation

    # Imported here, since every `tvm-miopen sim` comes past this module.
    from filelock import FileLock

    from . import packages

    _check_host(home)
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "install.lock"):
        if not installation.loader.exists():
            shutil.rmtree(installation.debian_root, ignore_errors=True)
            packages.download(installation.debian_root)
            for outdated in home.glob("rocm-*"):
                shutil.rmtree(outdated)
        if not finished.exists():
            shutil.rmtree(installation.folder, ignore_errors=True)
            _lay_out(installation)
            _build(installation)
            if reason := why_miopen_cannot_load(installation):
                versions = json.loads((installation.debian_root / "versions.json").read_text())
                shutil.rmtree(installation.debian_root)  # So that another mirror is asked.
                raise packages.cannot_serve(versions["libmiopen1"], reason)
            finished.touch()
    return installation


def why_miopen_cannot_load(installation: Installation) -> str | None:
    """The loader's complaint, such as a HIP function that the stand-in lacks."""
    probe = [sys.executable, "-ISc", "import ctypes; ctypes.CDLL('libMIOpen.so.1')"]
    result = subprocess.run(
        installation.command(sys.executable, probe), capture_output=True, text=True
    )
    return (result.stderr.strip().splitlines() or ["it crashed"])[-1] if result.returncode else None


def _source_digest() -> str:
    digest = hashlib.sha256()
    kernels = Path(__file__).parent / "kernels"
    for file in sorted([*SOURCE_DIR.rglob("*.*"), *kernels.glob("*.py"), Path(__file__)]):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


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


def _lay_out(installation: Installation) -> None:
    include, lib = installation.folder / "include", installation.library_dir
    shutil.copytree(SOURCE_DIR / "include", include)
    for name in ("hip", "hsa", "miopen", "rocblas"):
        (include / name).symlink_to(installation.debian_root / "usr/include" / name)
    lib.mkdir()
    for name in ("libMIOpen.so", "libMIOpen.so.1"):
        (lib / name).symlink_to(installation.debian_library_dir / "libMIOpen.so.1")
    openblas = installation.debian_library_dir / "openblas-serial/libopenblas.so.0"
    (lib / openblas.name).symlink_to(openblas)


def _build(installation: Installation) -> None:
    print("tvm-miopen sim: building the simulated GPU (once)", file=sys.stderr)
    lib = installation.library_dir
    objects = installation.folder / "objects"
    objects.mkdir()
    flags = ["-std=c++17", "-O2", "-fPIC", "-mavx2", "-mf16c", "-D__HIP_PLATFORM_AMD__"]
    flags += [f"-I{installation.folder}/include"]
    # Of all the headers that sid has brought, only Boost's may hide the host's.
    (objects / "boost").symlink_to(installation.debian_root / "usr/include/boost")
    flags += ["-isystem", str(objects)]

    def compile_source(source: Path) -> None:
        _compile(*flags, "-c", source, "-o", objects / f"{source.stem}.o")

    def link(name: str, sources: str, *inputs: str | Path) -> None:
        parts = [objects / f"{source.stem}.o" for source in sorted(SOURCE_DIR.glob(sources))]
        options = ["-shared", f"-Wl,-soname,{name}", "-Wl,--as-needed"]
        _compile(*options, *parts, *inputs, "-o", lib / name)
        if not name.endswith(".so"):
            (lib / name).with_suffix("").symlink_to(name)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_source, SOURCE_DIR.rglob("*.cc")))
    fibres = next(installation.debian_library_dir.glob("libboost_context.so.*"))
    symbol_versions = ["-Xlinker", f"--version-script={SOURCE_DIR}/hip/versions.map"]
    never_unload = "-Wl,-z,nodelete"  # Queued work points into them.
    link("libhipsim_enter.so", "process/enter.cc")
    link("libhipsim_popen.so", "process/popen.cc")
    link("libhsa-runtime64.so.1", "hsa.cc")
    hip_needs = [lib / "libhipsim_popen.so", fibres]
    link("libamdhip64.so.6", "hip/*.cc", *hip_needs, *symbol_versions, never_unload)
    rocblas_needs = [lib / "libamdhip64.so.6", lib / "libopenblas.so.0"]
    link("librocblas.so.4", "rocblas.cc", *rocblas_needs, never_unload)
    shutil.rmtree(objects)


def _compile(*arguments: str | Path) -> None:
    result = subprocess.run(["g++", *arguments], capture_output=True, text=True)
    if result.returncode != 0:
        raise SetupError(
            "The simulator does not compile. It needs g++ 12 or later; if you have that, Debian "
            f"sid's ROCm headers have changed: update tvm-miopen-fix.\n{result.stderr[-2000:]}"
        )
