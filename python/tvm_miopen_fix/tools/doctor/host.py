"""Checks that load no library: the driver, the variables, the folders and the compile tools."""

import grp
import os
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from ... import __version__
from ...rocm import compile_tools, stand_in
from ...support.paths import cache_dir
from ...tvm_compat.releases import has_relay_tvm
from .findings import Finding

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
_VARIABLES = re.compile(
    r"(TVM_MIOPEN_(?!SIM_|IMPORT_PATH)|MIOPEN_|ROCM_|ROCBLAS_|\w+_VISIBLE_DEVICES$)"
)


def check_package() -> Iterator[Finding]:
    system = f"Python {platform.python_version()}, {platform.platform()}"
    yield Finding("ok", "tvm-miopen-fix", f"{__version__}, {system}")
    if stand_in.active():
        yield Finding("note", "Simulator", "This report is about the simulator, not about a GPU.")


def check_driver(devices: Path = Path("/dev"), gpu_answers: bool = False) -> Iterator[Finding]:
    """The device nodes matter only as the reason why HIP sees no GPU."""
    for finding in _check_device_nodes(devices):
        if gpu_answers and finding.status == "FAIL":
            yield Finding("note", finding.topic, f"{finding.detail}, but HIP sees a GPU")
        else:
            yield finding


def _check_device_nodes(devices: Path) -> Iterator[Finding]:
    kfd = devices / "kfd"
    if not kfd.exists():
        if (devices / "dxg").exists():
            yield Finding("ok", str(kfd), "not needed: WSL reaches the GPU through /dev/dxg")
            return
        fix = (
            "Load the amdgpu driver (`sudo modprobe amdgpu`). "
            "Start a container with `--device /dev/kfd --device /dev/dri`."
        )
        yield Finding("FAIL", str(kfd), "missing", fix)
        return
    yield _access(kfd)
    render_nodes = [_access(node) for node in sorted(devices.glob("dri/renderD*"))]
    fix = "Start a container with `--device /dev/dri` too."
    usable = [finding for finding in render_nodes if finding.status == "ok"]
    yield (usable or render_nodes or [Finding("FAIL", "/dev/dri", "no render node", fix)])[0]


def _access(node: Path) -> Finding:
    if os.access(node, os.R_OK | os.W_OK):
        return Finding("ok", str(node), "readable and writable")
    number = node.stat().st_gid
    try:
        fix = f"Run `sudo usermod -aG {grp.getgrgid(number).gr_name} $USER` and log in again."
    except KeyError:  # The host's group, seen from a container.
        fix = f"Start the container with `--group-add {number}`."
    return Finding("FAIL", str(node), "no permission", fix)


def check_override(topology: Path = Path("/sys/class/kfd/kfd/topology")) -> Iterator[Finding]:
    value = os.environ.get(_OVERRIDE)
    if value is None:
        yield Finding("ok", _OVERRIDE, "not set")
        return
    version = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", value.strip())
    if version is None:
        fix = "Give three numbers, as in 11.0.0 for gfx1100, or unset it."
        yield Finding("FAIL", _OVERRIDE, f"{value!r} is not a version", fix)
        return
    major, minor, stepping = map(int, version.groups())
    arch = f"gfx{major}{minor:x}{stepping:x}"
    families = _gpu_families(topology)
    if families and major not in families:
        detail = f"{value} claims {arch}, but the GPU is of the gfx{families[0]} family"
        yield Finding("FAIL", _OVERRIDE, detail, "Unset it, or name a GPU of the same family.")
    else:
        detail = f"{value}: every GPU passes for a {arch}"
        yield Finding("note", _OVERRIDE, detail, f"Compile with `--arch {arch}` while it is set.")


def _gpu_families(topology: Path) -> list[int]:
    """The major versions according to the kernel, which the override does not reach."""
    families = []
    for properties in sorted(topology.glob("nodes/*/properties")):
        try:
            found = re.search(r"gfx_target_version ([1-9]\d*)", properties.read_text())
        except OSError:  # A container may not read about GPUs that it was not given.
            continue
        if found:
            families.append(int(found[1]) // 10000)
    return families


def check_variables() -> Iterator[Finding]:
    chosen = [
        f"{k}={v}" for k, v in sorted(stand_in.host_environment().items()) if _VARIABLES.match(k)
    ]
    yield Finding("ok", "Variables", "\n".join(chosen) or "none set")


def check_folders() -> Iterator[Finding]:
    home = Path(os.environ.get("HOME") or "/")
    for topic, variable, default in (
        ("MIOpen database", "MIOPEN_USER_DB_PATH", home / ".config/miopen"),
        ("MIOpen cache", "MIOPEN_CUSTOM_CACHE_DIR", home / ".cache/miopen"),
        ("Download cache", "TVM_MIOPEN_CACHE_DIR", None),
    ):
        folder = Path(os.environ.get(variable) or default) if default else cache_dir()
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
            yield Finding("ok", topic, str(folder))
        else:
            detail = f"{folder} cannot be written, so nothing is kept from one run to the next"
            yield Finding("note", topic, detail, f"Set {variable} to a folder that can be written.")


def check_compile_tools() -> Iterator[Finding]:
    setup = "Run `tvm-miopen setup`, or set ROCM_PATH."
    compiler = os.environ.get("CXX") or os.environ.get("CC")
    names = [compiler] if compiler else ["g++", "gcc", "clang++", "clang", "c++", "cc"]
    tools: list[tuple[str, object, str]] = [
        ("GPU linker", compile_tools.find_linker(), setup),
        ("Device bitcode", compile_tools.find_bitcode(), setup),
    ]
    if has_relay_tvm():  # Relax needs only the linker.
        path = next(filter(None, map(shutil.which, names)), None)
        tools.append(("C++ compiler", path, "Install g++."))
    for topic, found, fix in tools:
        if found:
            yield Finding("ok", topic, str(found))
        else:
            yield Finding("note", topic, "not found; only compiling needs it", fix)
