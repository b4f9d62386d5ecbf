"""A new environment with one `pip install` compiles and runs whole networks."""

import re
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from networks import photograph, resnet50, yolov5s
from support import several_gpus
from support.processes import REPOSITORY, last_json, run

EM_AMDGPU = 224
EF_AMDGPU_MACH_GFX1102 = 0x47

# It must not import tvm_miopen_fix.
ONLY_TVM = """
import sys
import numpy as np
import tvm
from tvm import relax

machine = relax.VirtualMachine(tvm.runtime.load_module(sys.argv[1]), tvm.rocm())
image = tvm.runtime.tensor(np.load(sys.argv[2])["x"], tvm.rocm())
np.save(sys.argv[3], machine["main"](image).numpy())
"""

# As a program for ONNX Runtime, which this environment lacks, with one name changed.
DROP_IN = """
import json, os, sys
import numpy as np

os.environ["TVM_MIOPEN_MODEL_CACHE"] = sys.argv[3]
from tvm_miopen_fix import InferenceSession

session = InferenceSession(sys.argv[1], providers=["ROCMExecutionProvider"])
(y,) = session.run(None, {session.get_inputs()[0].name: np.load(sys.argv[2])})
print(json.dumps({"y": y.tolist(), "compiled": "tvm_miopen_fix.compiler.builds" in sys.modules}))
"""


@dataclass
class Network:
    model: Path
    convolutions: int
    inputs: dict[str, Path]
    expected: dict[str, np.ndarray]


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    (wheel,) = (REPOSITORY / "build/wheel").glob("*.whl")
    return install(wheel.as_uri(), tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """What is committed, built by pip in isolation. Before 24, pip wants a host in every URL."""
    url = REPOSITORY.as_uri().replace("file://", "git+file://localhost")
    return install(url, tmp_path_factory.mktemp("git"))


def install(url, folder):
    """Gives a way to run the new environment's programs, outside the checkout and the simulator."""
    assert REPOSITORY not in folder.parents

    def call(program, *arguments):
        command = [folder / "bin" / program, *arguments]
        return run(command, env={"PYTHONPATH": None}, cwd=folder, on_host=True)

    run([sys.executable, "-m", "venv", folder], on_host=True)
    call("pip", "install", "--no-compile", f"tvm-miopen-fix[tvm,onnx] @ {url}")
    return call


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    return {
        "resnet50": saved(resnet50, 224, tmp_path_factory.mktemp("resnet50")),
        "yolov5s": saved(yolov5s, 128, tmp_path_factory.mktemp("yolov5s")),
    }


def saved(builder, size, folder):
    model = builder(size)
    convolutions = sum(node.op_type == "Conv" for node in model.graph.node)
    network = Network(folder / "model.onnx", convolutions, {}, {})
    onnx.save(model, network.model)
    session = onnxruntime.InferenceSession(network.model)
    for name in ("coffee", "chelsea"):
        image = photograph(name, size)
        network.inputs[name] = folder / f"{name}.npz"
        np.savez(network.inputs[name], x=image)
        (network.expected[name],) = session.run(None, {"x": image})
    return network


def agree(actual, expected):
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-3, atol=1e-3)


def on_own_simulator(installed, program, *arguments):
    """Through the new environment's `tvm-miopen sim`, not the one that runs these tests."""
    return installed("tvm-miopen", "sim", "--", f"bin/{program}", *arguments)


@pytest.mark.parametrize("name", ["resnet50", "yolov5s"])
@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_matches_onnx_runtime_in_a_process_with_only_tvm(request, way, networks, name, tmp_path):
    installed = request.getfixturevalue(way)
    network, library, result = networks[name], tmp_path / "model.so", tmp_path / "result.npy"
    report = on_own_simulator(
        installed, "tvm-miopen", "compile", network.model, "--arch", "gfx1102", "-o", library
    )
    layers = network.convolutions + (name == "resnet50")  # It ends in a product.
    assert f"compete with MIOpen or rocBLAS for {layers} layers" in report.stdout

    on_own_simulator(installed, "python", "-c", ONLY_TVM, library, network.inputs["coffee"], result)
    actual = np.load(result)
    assert agree(actual, network.expected["coffee"]), abs(actual - network.expected["coffee"]).max()
    assert not agree(actual, network.expected["chelsea"])


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_inference_session_compiles_once_and_is_right(request, way, tmp_path):
    installed = request.getfixturevalue(way)
    onnx.save(several_gpus.model(), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", several_gpus.IMAGE)
    paths = [tmp_path / name for name in ("model.onnx", "x.npy", "cache")]
    for is_first in (True, False):
        seen = last_json(on_own_simulator(installed, "python", "-c", DROP_IN, *paths))
        assert seen["compiled"] == is_first
        several_gpus.assert_right(seen["y"])


def test_outside_the_simulator_the_library_holds_gfx1102_code(from_wheel, networks, tmp_path):
    library = tmp_path / "model.so"
    from_wheel("tvm-miopen", "setup")
    model = networks["resnet50"].model
    from_wheel("tvm-miopen", "compile", model, "--arch", "gfx1102", "-o", library)

    content = library.read_bytes()
    headers = [
        struct.unpack_from("<18xH28xB", content, found.start())
        for found in re.finditer(b"\x7fELF\x02\x01\x01", content)
    ]
    assert {flags for machine, flags in headers if machine == EM_AMDGPU} == {EF_AMDGPU_MACH_GFX1102}
