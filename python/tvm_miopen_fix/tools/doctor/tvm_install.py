"""Checks TVM, and that this package is active in it. Runs in a process of its own."""

import importlib.util
import warnings
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from ...errors import SetupError
from ...offload.convolution import CONV_FUNCTION
from ...rocm import compile_tools
from ...rocm.libraries import native_rocm, open_hip
from ...tvm_compat import llvm
from ...tvm_compat.errors import summarise
from ...tvm_compat.llvm import INSTALL_AMDGPU, NO_AMDGPU, generates_amdgpu_code
from ...tvm_compat.releases import (
    INSTALL_ONNX,
    INSTALL_ONNX_FOR_RELAY,
    INSTALL_TVM,
    RELAX,
    RELAY,
    installed_generation,
    tvm_version,
)
from .findings import Finding, from_child, send_to_parent

_REINSTALL = f"Use TVM {RELAY.releases} or {RELAX.releases}, and reinstall tvm-miopen-fix."
_START_SECONDS = 60


def check() -> Iterator[Finding]:
    try:
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            import tvm

            relay = installed_generation().name == "relay"
    except Exception as error:  # A broken TVM fails in any way.
        yield Finding("FAIL", "TVM", summarise(error), INSTALL_TVM)
        return
    where = Path(tvm.__file__).parent
    yield Finding("ok", "TVM", f"{tvm_version()} ({'Relay' if relay else 'Relax'}), {where}")

    if _has(tvm, CONV_FUNCTION):
        yield _check_settings(tvm)
    else:
        said = [str(c.message) for c in complaints if "miopen" in str(c.message).lower()]
        yield Finding("FAIL", "MIOpen back end", "\n".join(["not loaded", *said]), _REINSTALL)

    if _has(tvm, "device_api.rocm"):
        yield Finding("ok", "ROCm runtime", "registered with TVM")
    else:
        fix = "Build TVM with USE_ROCM=ON." if relay else _REINSTALL
        yield Finding("FAIL", "ROCm runtime", "TVM has none", fix)

    if generates_amdgpu_code():
        yield Finding("ok", "Code generator", f"LLVM {llvm.major_version()}, with AMDGPU")
        yield from _check_bitcode()
    else:
        yield Finding("note", "Code generator", NO_AMDGPU, INSTALL_AMDGPU)
    yield _check_onnx(relay)
    yield from _check_llvm_symbols()


def _has(tvm: Any, function: str) -> bool:
    return tvm.get_global_func(function, allow_missing=True) is not None


def _check_settings(tvm: Any) -> Finding:
    try:
        tvm.get_global_func("tvm_miopen_fix.stats")()
    except Exception as error:
        return Finding("FAIL", "MIOpen back end", summarise(error), "Correct or unset it.")
    return Finding("ok", "MIOpen back end", "registered with TVM")


def _check_bitcode() -> Iterator[Finding]:
    try:
        if compile_tools.find_bitcode():
            compile_tools.require_bitcode(llvm.major_version())
    except SetupError as error:
        yield Finding("note", "Bitcode version", str(error))


def _check_llvm_symbols() -> Iterator[Finding]:
    try:
        hazard = native_rocm().clashing_llvm(open_hip().file)
    except SetupError:  # Another check reports it.
        return
    if hazard:
        crashed = list(from_child("hip_beside_tvm", "LLVM symbols", hazard.fix, _START_SECONDS))
        detail = "\n".join([hazard.problem, *(finding.detail for finding in crashed)])
        yield Finding("FAIL" if crashed else "note", "LLVM symbols", detail, hazard.fix)


def _check_onnx(relay: bool) -> Finding:
    fix = INSTALL_ONNX_FOR_RELAY if relay else INSTALL_ONNX
    try:
        version = metadata.version("onnx")
    except metadata.PackageNotFoundError:
        return Finding("note", "ONNX", "not installed; `compile` and the self-test need it", fix)
    if relay and importlib.util.find_spec("onnx.mapping") is None:
        return Finding("note", "ONNX", f"{version} is too new for Relay's importer", fix)
    return Finding("ok", "ONNX", version)


if __name__ == "__main__":
    send_to_parent(check())
