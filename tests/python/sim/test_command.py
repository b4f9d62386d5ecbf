"""`tvm-miopen sim` as people call it, and its installation."""

import sys

import pytest

from support.processes import TVM_MIOPEN, last_json, run, run_python

DESCRIBE_DEVICE = """
import ctypes, json
from tvm_miopen_fix.rocm.architectures import device_architecture
ctypes.CDLL("libMIOpen.so.1")
hip, count, lanes = ctypes.CDLL("libamdhip64.so"), ctypes.c_int(), ctypes.c_int()
hip.hipGetDeviceCount(ctypes.byref(count))
hip.hipDeviceGetAttribute(ctypes.byref(lanes), 87, 0)  # hipDeviceAttributeWarpSize
print(json.dumps([device_architecture(), count.value, lanes.value]))
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["gfx1102", 1, 32]),
        (["--arch", "GFX90A", "--devices", "3"], ["gfx90a", 3, 64]),
        (["--arch", "Instinct MI250X;RX 7600"], ["gfx90a", 2, 64]),
        (["--arch", "gfx942,gfx1100"], ["gfx942", 2, 64]),
        (["--devices", "0"], [None, 0, 0]),
    ],
)
def test_the_machine_is_the_one_asked_for(options, expected):
    assert last_json(run_python(DESCRIBE_DEVICE, sim_options=options)) == expected


def test_python_started_by_a_shell_is_covered():
    command = ["sh", "-c", '"$0" -I -c "$1"; true', sys.executable, DESCRIBE_DEVICE]
    assert last_json(run(command, sim_options=[], on_host=True)) == ["gfx1102", 1, 32]


def test_a_program_linked_with_miopen_is_covered(tmp_path):
    prefix = run([TVM_MIOPEN, "sim", "--prefix"]).stdout.strip()
    source = "#include <miopen/miopen.h>\nint main() { miopenHandle_t h; return miopenCreate(&h); }"
    flags = ["-D__HIP_PLATFORM_AMD__", f"-I{prefix}/include", f"-L{prefix}/lib", "-lMIOpen"]
    flags += ["-Wl,--allow-shlib-undefined", "-o", tmp_path / "program"]
    run(["g++", "-x", "c++", "-", *flags], input=source)
    assert run([tmp_path / "program"], check=False).returncode == 0
    assert run([tmp_path / "program"], check=False, on_host=True).returncode != 0


def test_arguments_and_exit_status_pass_through():
    words = ["two words", "--arch", "$HOME", "--", ""]
    source = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
    result = run_python(source, *words, sim_options=[], check=False)
    assert (last_json(result), result.returncode) == (words, 3)


def test_the_users_miopen_variables_stay(tmp_path):
    chosen = {"MIOPEN_USER_DB_PATH": str(tmp_path), "MIOPEN_DEBUG_CONV_FFT": "1"}
    source = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = last_json(run_python(source, env=chosen, sim_options=["--arch", "gfx942"]))
    assert {name: seen[name] for name in chosen} == chosen
    assert "gfx942" in seen["MIOPEN_CUSTOM_CACHE_DIR"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No command"),
        (["--", "no-such-program"], "'no-such-program' is not an executable"),
        (["--arch", "rtx4090", "--", "true"], "such as gfx90a"),
        (["--devices", "-1", "--", "true"], "from 0 to 16"),
        (["--arch", "gfx90a,gfx942", "--devices", "1", "--", "true"], "names 2 GPUs"),
        (["--fault", "fire", "--", "true"], "one of gemm, direct"),
        (["--rocm", "5.7", "--", "true"], "serves ROCm 7.2 and 6.4, not '5.7'"),
        (["--arch", "gfx90a", "--arch", "gfx942", "--", "true"], "give --arch gfx90a,gfx942"),
        (["--arch", "gfx11-generic", "--", "true"], "a family of GPUs"),
        (["--memory", "lots", "--", "true"], "such as 512MiB"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    result = run([TVM_MIOPEN, "sim", *arguments], check=False)
    assert result.returncode == 1
    assert message in result.stderr
