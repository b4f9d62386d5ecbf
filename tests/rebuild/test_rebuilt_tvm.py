"""TVM 0.19's runtime, built through its own CMakeLists.txt with our module, and C++ deployment."""

import json
import os
import shutil
import site
from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm import relay

import tvm_miopen_fix
from networks import photograph, resnet18
from support import miopen_log
from support.processes import REPOSITORY, TVM_MIOPEN, last_json, run, run_python
from support.relay_models import PLAIN_TARGET
from support.relay_models import run as run_library

TVM_SOURCE = Path(tvm.__file__).parent
BUILD = REPOSITORY / "build/rebuild"  # Kept, so that the next run builds only what changed.
RESNET18_WORKLOADS = 11


def cmake_build(source, folder, target, env=None, **definitions):
    flags = [f"-D{name}={value}" for name, value in definitions.items()]
    run(["cmake", "-S", source, "-B", folder, *flags], env=env, on_host=True)
    jobs = len(os.sched_getaffinity(0))
    run(["cmake", "--build", folder, "--target", target, "-j", jobs], on_host=True, timeout=3600)


def build_example(name, runtime, **definitions):
    cmake_build(
        REPOSITORY / "examples/deploy",
        BUILD / name,
        "run_model",
        TVM_HOME=TVM_SOURCE,
        TVM_RUNTIME=runtime,
        # The simulator's libraries resolve only under it.
        CMAKE_EXE_LINKER_FLAGS="-Wl,--allow-shlib-undefined -Wl,--no-as-needed",
        **definitions,
    )
    return BUILD / name / "run_model"


@pytest.fixture(scope="module")
def rebuilt():
    """The folder of the rebuilt libtvm_runtime.so."""
    folder, rocm = BUILD / "tvm", BUILD / "rocm"
    folder.mkdir(parents=True, exist_ok=True)
    rocm.unlink(missing_ok=True)  # The prefix moves whenever the simulator changes.
    rocm.symlink_to(run([TVM_MIOPEN, "sim", "--prefix"]).stdout.strip())
    shutil.copy2(Path(__file__).with_name("config.cmake"), folder)
    cmake_build(TVM_SOURCE, folder, "tvm_runtime", {"ROCM_PATH": rocm}, FIX_SOURCE_DIR=REPOSITORY)
    return folder


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A folder with ResNet-18, an input, and the CPU's result."""
    folder, x = tmp_path_factory.mktemp("resnet18"), photograph("coffee", 224)
    module, _ = relay.frontend.from_onnx(resnet18(), freeze_params=True)
    with tvm.transform.PassContext(opt_level=3):
        relay.build(module, target=PLAIN_TARGET).export_library(folder / "model.so")
    x.tofile(folder / "x.bin")
    run_library(relay.build(module, target="llvm"), x, tvm.cpu()).tofile(folder / "expected.bin")
    return folder


def check_output(folder):
    y, expected = (np.fromfile(folder / name, "float32") for name in ("y.bin", "expected.bin"))
    (folder / "y.bin").unlink()
    np.testing.assert_allclose(y, expected, atol=1e-3)


def check_example(program, folder):
    command = [program, "./model.so", "x", "x.bin", "y.bin"]
    result = run(command, cwd=folder, env={"MIOPEN_ENABLE_LOGGING": 1})
    check_output(folder)
    assert miopen_log.convolutions(result.stderr) == 20
    assert miopen_log.finds(result.stderr) == RESNET18_WORKLOADS
    assert json.loads(result.stdout)["workloads"] == RESNET18_WORKLOADS

    refused = run(command, cwd=folder, sim_options=["--arch", "gfx90a"], check=False)
    assert "compiled for gfx1102, but rocm:0 is a gfx90a" in refused.stderr


def test_cpp_on_the_rebuilt_tvm(rebuilt, exported):
    check_example(build_example("built-in", rebuilt / "libtvm_runtime.so"), exported)


def test_cpp_with_the_side_library_beside_tvms_own_module(exported):
    packages = Path(site.getsitepackages()[0])
    program = build_example(
        "side-library",
        f"{packages / 'libtvm_rocm.so'};{TVM_SOURCE / 'libtvm_runtime.so'}",
        SIDE_LIBRARY="ON",
        CMAKE_PREFIX_PATH=packages,
    )
    check_example(program, exported)


def test_python_needs_no_import_and_importing_keeps_one_state(rebuilt, exported):
    source = """
        import json, sys
        import numpy as np
        import tvm
        from tvm.contrib.graph_executor import GraphModule

        graph = GraphModule(tvm.runtime.load_module("./model.so")["default"](tvm.rocm()))
        graph.run(x=np.fromfile("x.bin", "float32").reshape(1, 3, 224, 224))
        graph.get_output(0).numpy().tofile("y.bin")
        assert not any(name.startswith("tvm_miopen_fix") for name in sys.modules)

        import tvm_miopen_fix
        graph.run()
        inside = json.loads(tvm.get_global_func("tvm_miopen_fix.stats")())
        print(json.dumps([inside, tvm_miopen_fix.stats()]))
    """
    env = {"TVM_LIBRARY_PATH": rebuilt, "TVM_USE_RUNTIME_LIB": 1}
    inside, from_package = last_json(run_python(source, cwd=exported, env=env))
    check_output(exported)
    assert inside == from_package
    assert inside["finds"] == RESNET18_WORKLOADS
    assert sum(layer["calls"] for layer in inside["layers"]) == 2 * 20


def test_the_installed_headers_serve_c(tmp_path):
    package = Path(tvm_miopen_fix.__file__).parent
    (tmp_path / "main.c").write_text(
        "#include <tvm_miopen.h>\n#include <tvm_miopen_relay.h>\n"
        'int main(void) { return tvm_miopen_configure("search", "thorough"); }\n'
    )
    paths = [f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib"]
    run(["cc", "main.c", *paths, "-ltvm_miopen_core"], cwd=tmp_path, on_host=True)
    assert run([tmp_path / "a.out"], on_host=True, check=False).returncode == 1
