"""What the CMake module decides before anything is compiled, in a skeleton of TVM's tree."""

import pytest

from support.processes import REPOSITORY, run

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(tvm NONE)
set(CMAKE_SYSTEM_PREFIX_PATH ${{CMAKE_SOURCE_DIR}}/usr)
set(USE_ROCM {use_rocm})
include("{module}")
message(FATAL_ERROR "accepted ${{USE_ROCM}}")
"""


def configure(folder, use_rocm="ON", version="0.14.0", rocm_path=None):
    """What CMake says, on one line."""
    write(folder / "include/tvm/runtime/c_runtime_api.h", f'#define TVM_VERSION "{version}"\n')
    module = REPOSITORY / "cmake/TVMMIOpenFix.cmake"
    write(folder / "CMakeLists.txt", PROJECT.format(use_rocm=use_rocm, module=module))
    command = ["cmake", "-S", folder, "-B", folder / "build"]
    result = run(command, env={"ROCM_PATH": rocm_path}, on_host=True, check=False)
    return " ".join(result.stderr.split())


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def install_hip(folder):
    write(folder / "include/hip/hip_runtime_api.h")
    return folder


@pytest.mark.parametrize("version", ["0.14.0", "0.14.dev0", "0.19.0"])
def test_supported_versions_take_rocm_path(tmp_path, version):
    rocm = install_hip(tmp_path / "my rocm")
    assert f"accepted {rocm}" in configure(tmp_path, version=version, rocm_path=rocm)


def test_the_distributions_folders_are_searched(tmp_path):
    usr = install_hip(tmp_path / "usr")
    said = configure(tmp_path)
    assert f"accepted {usr}" in said or "accepted /opt/rocm" in said


@pytest.mark.parametrize("version", ["0.13.0", "0.2.0", "0.20.dev0"])
def test_other_versions_are_refused(tmp_path, version):
    assert f"TVM 0.14 to 0.19, and this TVM is {version}" in configure(tmp_path, version=version)


def test_rocm_switched_off_is_refused(tmp_path):
    assert "USE_ROCM is off" in configure(tmp_path, use_rocm="OFF")


def test_a_missing_rocm_names_where_it_was_sought(tmp_path):
    said = configure(tmp_path, use_rocm=tmp_path / "nowhere")
    assert f"found no ROCm: include/hip/hip_runtime_api.h is not under {tmp_path}/nowhere" in said
