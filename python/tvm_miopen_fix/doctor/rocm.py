"""Checks HIP, MIOpen, rocBLAS and the devices. Runs in a process of its own."""

import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..rocm.libraries import HIP_STEM, HIP_VERSIONS, device_properties, file_names, search_folders
from .findings import Finding, send_to_parent

_OLDEST_HIP = (5, 7)
_INSTALL = "Install ROCm 5.7 or later with {}, and set ROCM_PATH if it is not in /opt/rocm."
_WITHOUT_GPU = "Without a GPU, use `tvm-miopen sim -- COMMAND`."


def check() -> Iterator[Finding]:
    for topic, stem, versions, describe in (
        ("HIP", HIP_STEM, HIP_VERSIONS, _describe_hip),
        ("MIOpen", "libMIOpen", (1,), _describe_miopen),
        ("rocBLAS", "librocblas", (5, 4, 3), _describe_rocblas),
    ):
        try:
            library = _open(stem, versions)
        except OSError as error:
            fix = _INSTALL.format(topic) + (f" {_WITHOUT_GPU}" if topic == "HIP" else "")
            yield Finding("FAIL", topic, str(error), fix)
        else:
            yield from describe(library, _loaded_from(stem))


def _open(stem: str, versions: tuple[int, ...]) -> ctypes.CDLL:
    problem = f"{stem}.so was not found"
    for folder in search_folders():
        for name in file_names(stem, versions):
            try:
                return ctypes.CDLL(str(folder / name))
            except OSError as error:
                # A library that is there but lacks one of its own says more than "not found".
                if not str(error).startswith(f"{folder / name}: cannot open shared object"):
                    problem = f"{name} does not load: {error}"
    raise OSError(problem)


def _loaded_from(stem: str) -> str:
    found = re.search(rf" (/.*/{stem}\.so.*)", Path("/proc/self/maps").read_text())
    return found[1] if found else stem


def _describe_hip(hip: ctypes.CDLL, path: str) -> Iterator[Finding]:
    number = ctypes.c_int()
    hip.hipRuntimeGetVersion(ctypes.byref(number))
    version = (number.value // 10_000_000, number.value // 100_000 % 100)
    detail = f"{version[0]}.{version[1]}, {path}" if number.value else path
    if number.value and version < _OLDEST_HIP:
        yield Finding("FAIL", "HIP", f"{detail} is too old", _INSTALL.format("HIP"))
    else:
        yield Finding("ok", "HIP", detail)
    yield from _describe_devices(hip)


def _describe_devices(hip: ctypes.CDLL) -> Iterator[Finding]:
    count = ctypes.c_int()
    status = hip.hipGetDeviceCount(ctypes.byref(count))
    if status != 0 or count.value == 0:
        hip.hipGetErrorName.restype = ctypes.c_char_p
        hiding = " and ".join(name for name in os.environ if name.endswith("_VISIBLE_DEVICES"))
        fix = f"Check {hiding}, which may hide it." if hiding else "Fix /dev/kfd, above."
        detail = f"HIP finds none ({hip.hipGetErrorName(status).decode()})"
        yield Finding("FAIL", "GPU", detail, f"{fix} {_WITHOUT_GPU}")
        return
    for index in range(count.value):
        properties = device_properties(hip, index)
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        status = (
            properties.status
            or hip.hipSetDevice(index)
            or hip.hipMemGetInfo(ctypes.byref(free), ctypes.byref(total))
        )
        arch = re.search(r"gfx[\w:+-]+", properties.rest)
        if status != 0 or arch is None:
            fix = "Look at `dmesg`, or hide this GPU with ROCR_VISIBLE_DEVICES."
            yield Finding("FAIL", f"GPU {index}", f"does not answer (HIP error {status})", fix)
            continue
        memory = f"{free.value / 2**30:.1f} of {total.value / 2**30:.1f} GiB free"
        yield Finding("ok", f"GPU {index}", f"{arch[0]}, {properties.name}, {memory}")


def _describe_miopen(miopen: ctypes.CDLL, path: str) -> Iterator[Finding]:
    parts = [ctypes.c_size_t() for _ in range(3)]
    miopen.miopenGetVersion(*map(ctypes.byref, parts))
    yield Finding("ok", "MIOpen", f"{'.'.join(str(part.value) for part in parts)}, {path}")


def _describe_rocblas(rocblas: ctypes.CDLL, path: str) -> Iterator[Finding]:
    yield Finding("ok", "rocBLAS", path)


if __name__ == "__main__":
    send_to_parent(check())
