"""Where a session replays by default, and what its graphs mean for other threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_size_t

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support import hip_calls as hip
from support.onnx_models import parse_model, random_array
from support.processes import run_python
from tvm_miopen_fix import Session, sim
from tvm_miopen_fix.compiler.building import build_library

VERSION = "TVM_MIOPEN_SIM_HIP_VERSION"
ROCM_7_13 = "71300000"
SIGNATURE = "(float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y)"
MODELS = {
    "own kernels": parse_model(
        SIGNATURE + "{ a = Softmax(x) b = Softmax<axis=2>(a) y = Add(b, x)}"
    ),
    "MIOpen": parse_model(SIGNATURE + "{ y = Conv(x, w) }", w=random_array(1, 1, 1, 1)),
    "rocBLAS": parse_model(SIGNATURE + "{ y = MatMul(x, w) }", w=random_array(4, 4)),
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay_safety")
    paths = {name: folder / f"{name}.so" for name in MODELS}
    for name, model in MODELS.items():
        build_library(model, paths[name])
    return paths


def status_after_requests(libraries, name, **options):
    before = sim.counters()["graph_launches"]
    with Session(libraries[name], **options) as session:
        for seed in range(4):
            inputs = {"x": random_array(1, 1, 4, 4, seed=seed)}
            (expected,) = ReferenceEvaluator(MODELS[name]).run(None, inputs)
            np.testing.assert_allclose(session.run(inputs)["y"], expected, rtol=1e-4, atol=1e-5)
        assert (sim.counters()["graph_launches"] > before) == (session.mode == "graph")
        return session.status


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (60443484, "6.4"),
        (70051831, "7.0"),
        (70125424, "7.1"),
        (70253211, "7.2"),
        (71400000, "7.14"),
    ],
)
def test_other_releases_replay_only_when_asked(libraries, monkeypatch, version, name):
    monkeypatch.setenv(VERSION, str(version))
    assert status_after_requests(libraries, "own kernels").reason.startswith(f"HIP {name} may")
    assert status_after_requests(libraries, "own kernels", replay=True).mode == "graph"


@pytest.mark.parametrize("version", ["70152802", ROCM_7_13])
def test_releases_reported_good_replay_own_kernels_with_no_capture(libraries, monkeypatch, version):
    monkeypatch.setenv(VERSION, version)
    with sim.fault("capture"):
        assert status_after_requests(libraries, "own kernels").replays == 3


@pytest.mark.parametrize("name", ["MIOpen", "rocBLAS"])
def test_libraries_are_captured_only_when_asked(libraries, monkeypatch, name):
    monkeypatch.setenv(VERSION, ROCM_7_13)
    assert "calls MIOpen or rocBLAS" in status_after_requests(libraries, name).reason
    assert status_after_requests(libraries, name, replay=True).mode == "graph"


def test_another_librarys_calls_never_fail(libraries, monkeypatch):
    monkeypatch.setenv(VERSION, ROCM_7_13)
    data, done = hip.allocate(16), threading.Event()

    def copy():
        while not done.is_set():
            hip.call("hipMemcpy", data, bytes(16), c_size_t(16), hip.TO_DEVICE)
            hip.call("hipDeviceSynchronize")

    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(copy)
        try:
            for name in [*MODELS] * 5:
                status_after_requests(libraries, name)
        finally:
            done.set()
        copying.result()


def test_no_handle_is_made_during_a_capture(tmp_path):
    """A branch that is first taken by a later request needs handles. One made then would abort."""
    branches = """(bool c, float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) {
        y = If(c) <then_branch = a () => (float[1, 1, 4, 4] u) { t = Conv(x, w) u = MatMul(t, x) },
                   else_branch = b () => (float[1, 1, 4, 4] v) { v = Neg(x) }>
    }"""
    build_library(parse_model(branches, w=np.ones((1, 1, 1, 1), "float32")), tmp_path / "if.so")
    steps = " ".join(f"x{k + 1} = MatMul(x{k}, x0)" for k in range(100))
    long = parse_model(f"(float[2, 2] x0) => (float[2, 2] x100) {{ {steps} }}")
    build_library(long, tmp_path / "long.so")
    source = """
        import threading, numpy as np
        from tvm_miopen_fix import Session

        def capture():
            while not done.is_set():
                with Session("long.so", replay=True) as session:
                    for _ in range(2):
                        session.run({"x0": np.eye(2, dtype="float32")})
                    replays.append(session.status.replays)

        done, replays, x = threading.Event(), [], np.ones((1, 1, 4, 4), "float32")
        threading.Thread(target=capture).start()
        try:
            while sum(replays) < 60:
                with Session("if.so") as session:
                    for c, y in ((False, -1), (True, 4)):
                        assert (session.run({"c": np.array(c), "x": x})["y"] == y).all()
        finally:
            done.set()
    """
    run_python(source, cwd=tmp_path, timeout=300)
