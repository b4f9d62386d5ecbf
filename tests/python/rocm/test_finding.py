"""Which ROCm is loaded, among folders that are laid out like real installations.

The libraries here only have the right names and dependencies. test_hazards.py runs real ones.
"""

import re
import shutil
import sys

import pytest

from support.processes import last_json, run, run_python

HIP_SOURCE = """
int hipRuntimeGetVersion(int* version) { *version = 70200000; return 0; }
int hipGetDeviceCount(int* count) { return 100; }
const char* hipGetErrorName(int status) { return "hipErrorNoDevice"; }
"""
USER_SOURCE = """
int hipRuntimeGetVersion(int*);
int miopenGetVersion(int* major) { return hipRuntimeGetVersion(major); }
"""
REPORT = """
import ctypes, json, pathlib, re, sys
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.rocm import compile_tools, libraries

root, before, after = sys.argv[1:]
libraries._SYSTEM_ROOT = pathlib.Path(root)
if before:
    ctypes.CDLL(before)
try:
    found = {"source": libraries.open_hip().source, "miopen": str(libraries.open_miopen())}
except SetupError as error:
    found = {"error": str(error)}
if after:
    ctypes.CDLL(after)
maps = pathlib.Path("/proc/self/maps").read_text()
found["hips"] = sorted(set(re.findall(r" (/.*libamdhip64.*)", maps)))
found["bitcode"] = str(compile_tools.find_bitcode())
print(json.dumps(found).replace(root + "/", ""))
"""

# HIP, MIOpen and the device bitcode of each kind of installation, in order of preference.
LAYOUTS = {
    "PyTorch's": ("site/torch/lib/libamdhip64.so", "site/torch/lib/libMIOpen.so", None),
    "ROCM_PATH": (
        "my rocm/lib64/libamdhip64.so.6",
        "my rocm/lib64/libMIOpen.so.1",
        "my rocm/amdgcn/bitcode/ocml.bc",
    ),
    "pip": (
        "site/_rocm_sdk_core/lib/libamdhip64.so.7",
        "site/_rocm_sdk_libraries_gfx110X_all/lib/libMIOpen.so.1",
        "site/_rocm_sdk_core/lib/llvm/amdgcn/bitcode/ocml.bc",
    ),
    "LD_LIBRARY_PATH": (
        "module/lib/libamdhip64.so.5",
        "module/lib/libMIOpen.so.1",
        "module/amdgcn/bitcode/ocml.bc",
    ),
    "/opt/rocm": (
        "opt/rocm/core/lib/libamdhip64.so.7",
        "opt/rocm/core/lib/libMIOpen.so.1",
        "opt/rocm/core/lib/llvm/amdgcn/bitcode/ocml.bc",
    ),
}


def build(library, source, *options):
    library.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", library, *options]
    run(command, input=source, on_host=True)
    return library


def build_user_of(hip, library):
    return build(library, USER_SOURCE, hip, f"-Wl,-rpath,{hip.parent}")


@pytest.fixture
def machine(tmp_path):
    for hip, miopen, bitcode in LAYOUTS.values():
        soname = f"-Wl,-soname,{hip.rpartition('/')[2]}"
        build_user_of(build(tmp_path / hip, HIP_SOURCE, soname), tmp_path / miopen)
        if bitcode:
            (tmp_path / bitcode).parent.mkdir(parents=True)
            (tmp_path / bitcode).touch()
    return tmp_path


def environment(machine):
    return {
        "PYTHONPATH": machine / "site",
        "ROCM_PATH": machine / "my rocm",
        "LD_LIBRARY_PATH": machine / "module/lib",
        "TVM_MIOPEN_CACHE_DIR": machine / "cache",
        "CONDA_PREFIX": None,
    }


def report(machine, before="", after="", **env):
    options = {"env": environment(machine) | env, "on_host": True}
    return last_json(run_python(REPORT, machine, before, after, **options))


def doctor(machine):
    command = [sys.executable, "-m", "tvm_miopen_fix.tools.doctor.rocm"]
    return run(command, env=environment(machine), on_host=True).stdout


def test_each_installation_is_used_once_those_before_it_are_gone(machine):
    for source, (hip, miopen, bitcode) in LAYOUTS.items():
        bitcode = bitcode or LAYOUTS["ROCM_PATH"][2]  # PyTorch has no compile tools.
        expected = {"source": source, "hips": [hip], "miopen": miopen, "bitcode": bitcode}
        assert report(machine) == expected
        if source != "/opt/rocm":  # `doctor` looks at the real one.
            findings = doctor(machine)
            assert f"7.2, {machine / hip} ({source})" in findings and miopen in findings
            assert ("is not used to run models" in findings) == (source != "ROCM_PATH")
        shutil.rmtree(machine / re.match(r"site/[^/]+|[^/]+", hip)[0])


def test_a_copy_that_is_loaded_already_wins(machine):
    hip, miopen, _ = LAYOUTS["pip"]
    found = report(machine, before=machine / hip)
    assert (found["source"], found["hips"], found["miopen"]) == ("already loaded", [hip], miopen)


@pytest.mark.parametrize("uses", ["PyTorch's", "pip", "/opt/rocm"])
def test_a_pytorch_that_is_imported_later_brings_no_second_hip(machine, uses):
    """Its own builds carry a copy, AMD's use the wheels, and one from source an installed ROCm."""
    hip, miopen, _ = LAYOUTS[uses]
    if uses != "PyTorch's":
        shutil.rmtree(machine / "site/torch/lib")
    if uses == "pip":
        (machine / "site/torch/_rocm_init.py").touch()
    torch = build_user_of(machine / hip, machine / "site/torch/lib/libc10_hip.so")
    found = report(machine, after=torch)
    assert (found["source"], found["hips"], found["miopen"]) == ("PyTorch's", [hip], miopen)


def test_a_pytorch_without_rocm_is_passed_over_and_hides_one_behind_it(machine):
    (machine / "first/torch/lib").mkdir(parents=True)
    found = report(machine, PYTHONPATH=f"{machine / 'first'}:{machine / 'site'}")
    assert found["source"] == "ROCM_PATH"


def test_a_broken_or_partial_installation_is_an_error_not_a_mixture(machine):
    (machine / LAYOUTS["PyTorch's"][0]).write_text("cut short")
    found = report(machine)
    assert "could not be loaded from site/torch/lib" in found["error"] and found["hips"] == []

    for folder in ("torch", "_rocm_sdk_libraries_gfx110X_all"):
        shutil.rmtree(machine / "site" / folder)
    found = report(machine, ROCM_PATH=None)
    assert "pip install 'rocm[libraries,device-gfx1100]'" in found["error"]
    assert found["hips"] == [LAYOUTS["pip"][0]]
