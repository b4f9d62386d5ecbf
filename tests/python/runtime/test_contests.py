"""Contests between a layer's tilings and the real MIOpen, each in a process that has had none."""

import json
import os
import re
import struct
import textwrap
import zlib
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p
from pathlib import Path

import numpy as np
import onnx
import pytest
import tvm

import tvm_miopen_fix as fix
from support import hip_calls as hip
from support import miopen_log
from support.hand_layers import NAME, TILINGS, HandLayer
from support.installations import rocm_without_miopen
from support.onnx_models import parse_model
from support.processes import TVM_MIOPEN, cold_miopen, run, run_python, run_with_no_hip_loaded
from support.rpc import rpc_server
from support.streams import new_stream
from tvm_miopen_fix import Session, sim
from tvm_miopen_fix.serving.machines import RemoteMachine

LAYERS = {
    "conv": HandLayer(),
    "product": HandLayer("matmul", dtype="float16", step=True),
    "plain": HandLayer("matmul"),
    "wrong": HandLayer(fault="value"),
    "wrong-product": HandLayer("matmul", step=True, fault="value"),
    "unwritten": HandLayer(dtype="float16", fault="unwritten"),
    "beyond": HandLayer("matmul", fault="beyond", spare_rows=2),
    "wide": HandLayer(channels=1024, filters=1024),
}
LOGGING = {"MIOPEN_ENABLE_LOGGING": 1}
LIBRARIES = "CONTEST_TEST_LIBRARIES"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contests")
    for name, layer in LAYERS.items():
        layer.export(folder / f"{name}.so")
    return folder


@pytest.fixture
def afresh(folder):
    """Calls a function of this module in a new process, and returns that process's stderr."""

    def call(function, *arguments, env=None, **options):
        source = f"from runtime.test_contests import *; {function.__name__}(*{arguments!r})"
        return run_python(source, env={LIBRARIES: folder, **(env or {})}, **options).stderr

    return call


class Model(Session):
    def __init__(self, name, **options):
        super().__init__(Path(os.environ[LIBRARIES], f"{name}.so"), **options)
        self.layer = LAYERS[name]

    def check(self, length):
        """Runs a request, and returns the kernels and matrix products that it queued."""
        x, before = self.layer.input(length), sim.counters()
        np.testing.assert_array_equal(self.run({"x": x})["y"], self.layer.expected(x))
        return tuple(sim.counters()[name] - before[name] for name in ("launches", "gemms"))

    def warm(self, length):
        return self.warm_up({"x": self.layer.input(length)})

    def runs_on_ours(self, length):
        self.check(length)
        return self.check(length) == (1, 0)


def winners():
    return [contest["winner"] for contest in fix.stats()["contests"]]


def miopen_is_open():
    return "libMIOpen" in Path("/proc/self/maps").read_text()


def win(winner):
    for name, library in (("conv", "MIOpen"), ("product", "rocBLAS")):
        assert Model(name).runs_on_ours(9) == (winner != "library")
        contest = fix.stats()["contests"][-1]
        assert contest["winner"] == (library if winner == "library" else winner)
        times = {row["name"]: row["time_ms"] for row in contest["candidates"]}
        assert list(times) == [*TILINGS, library]
        assert times[contest["winner"]] == min(filter(None, times.values()))
        assert (contest["name"], contest["calls"], contest["loaded"]) == (NAME, 2, False)
    assert contest["sizes"] == [[5, 4], [2, 4, 9]]
    stats = fix.stats()
    assert (stats["finds"], stats["contests_held"], stats["checks_failed"]) == (1, 2, 0)
    assert stats["layers"][0]["calls"] == (2 if winner == "library" else 0)


@pytest.mark.parametrize(
    ("options", "winner"),
    [([], "library"), (["--winner", "own"], "first"), (["--winner", "2"], "third")],
)
def test_each_side_can_win(afresh, options, winner):
    log = afresh(win, winner, sim_options=options, env=LOGGING | {"TVM_MIOPEN_SIM_WINNER": None})
    assert "tvm-miopen: warning" not in log
    assert miopen_log.convolutions(log) == (2 if winner == "library" else 0)


def pass_over_wrong_candidates():
    with sim.winner("own"):
        for name in ("wrong", "wrong-product", "unwritten"):
            model = Model(name)
            model.run({"x": np.full((2, 4, 9), np.nan, model.layer.dtype)})  # It shows no fault.
            assert model.runs_on_ours(9) and model.runs_on_ours(20)
    with sim.fault("gemm"), sim.winner("library"):
        assert Model("plain").runs_on_ours(9)
    assert winners() == ["second", "second", "second", "first"]
    assert fix.stats()["contests"][2]["candidates"][0]["note"] == "output 8 is not written"


def test_a_wrong_winner_is_named_and_the_next_is_taken(afresh):
    log = afresh(pass_over_wrong_candidates)
    assert log.count("warning: the tiling first gives wrong results") == 3
    assert log.count("warning: rocBLAS gives wrong results") == 1


def test_a_contest_raises_no_flag_and_leaves_the_rest_of_a_result_alone(folder, capfd):
    layer, library = LAYERS["beyond"], tvm.runtime.load_module(folder / "beyond.so")
    x, before = layer.input(9), np.full((2, layer.rows, 9), 7, "float32")
    arrays = (np.zeros(2, "int64"), x, *layer.parameters(), before)
    flag, *_, y = tensors = [tvm.runtime.tensor(array, tvm.rocm()) for array in arrays]
    kernels = [library.get_function(name, True) for name in ("tiled_layer", "epilogue")]
    with sim.winner("own"):
        tvm.get_global_func("tvm_miopen_fix.layer")(layer.description(), *kernels, *tensors)
    assert "outside the layer's part" in capfd.readouterr().err
    np.testing.assert_array_equal(y.numpy(), np.hstack([layer.expected(x), before[:, -2:]]))
    assert not flag.numpy().any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"operator": "pooling"}, "Upgrade it"),
        ({"tilings": ["a", "a"]}, "a name of its own"),
        ({"operands": [1, 9]}, "Argument 9"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(change, message):
    description = json.dumps(json.loads(LAYERS["conv"].description()) | change)
    tensors = [tvm.runtime.empty((1, 1, 1), "float32", tvm.rocm())] * 5
    with pytest.raises(ValueError, match=message):
        tvm.get_global_func("tvm_miopen_fix.layer")(description, print, print, *tensors)


def follow_the_nearest_size():
    model = Model("conv")
    with sim.winner("library"):
        assert not model.runs_on_ours(8)
    with sim.winner("own"):
        assert not any(model.runs_on_ours(length) for length in (9, 100, 200))
        assert (fix.stats()["finds"], winners()) == (1, ["MIOpen"])
        assert (model.warm(200).contests, model.warm(200).contests) == (1, 0)
    assert winners() == ["MIOpen", "first"]
    assert [model.runs_on_ours(length) for length in (10, 150, 200)] == [False, True, True]
    assert not model.runs_on_ours(100)  # A size keeps what it had.
    model.check(0)
    assert (fix.stats()["finds"], fix.stats()["contests_held"]) == (2, 2)
    fix.configure(search="fast")
    assert not model.runs_on_ours(11)
    assert (fix.stats()["finds"], fix.stats()["contests_held"]) == (3, 2)


def test_new_sizes_follow_the_nearest_contest_and_run_no_find(afresh):
    assert miopen_log.finds(afresh(follow_the_nearest_size, env=LOGGING)) == 3


def leave_the_naive_solver():
    model = Model("conv")
    with sim.winner("library"):
        model.check(8)
        model.check(9)
    assert [(row["solver"], row["calls"]) for row in fix.stats()["layers"]] == [
        ("ConvDirectNaiveConvFwd", 1)
    ]


def test_at_a_new_size_our_kernel_replaces_the_naive_solver(afresh, tmp_path):
    env = cold_miopen(tmp_path) | {"MIOPEN_DEBUG_CONV_GEMM": 0}
    assert "warning" not in afresh(leave_the_naive_solver, env=env)


def convolve_much(finds, is_timed):
    with sim.winner("library"):
        Model("wide").run({"x": np.zeros((2, 1024, 2400), "float32")})  # 10.07 GFLOP.
    (contest,) = fix.stats()["contests"]
    assert fix.stats()["finds"] == finds
    assert contest["winner"] == ("MIOpen" if is_timed else "first")
    assert (contest["candidates"][-1]["time_ms"] is not None) == is_timed


@pytest.mark.parametrize(
    ("env", "finds", "is_timed"),
    [
        ({}, 0, True),
        ({"MIOPEN_DEBUG_CONV_GEMM": 0}, 0, False),
        ({"TVM_MIOPEN_SEARCH": "exhaustive"}, 1, True),
    ],
)
def test_a_large_convolution_waits_for_find_only_when_asked(afresh, tmp_path, env, finds, is_timed):
    env = env | cold_miopen(tmp_path) | {"MIOPEN_LOG_LEVEL": 5}
    log = afresh(convolve_much, finds, is_timed, env=env, sim_options=["--no-launch"])
    assert log.count("Find-db regenerating") == finds


def time_nothing():
    with sim.winner(2):
        assert Model("conv").runs_on_ours(9) and Model("wrong").runs_on_ours(9)
        assert Model("conv").warm(20).contests == 0
    assert winners() == ["first", "second"]
    assert fix.stats()["contests_held"] == 0 and not miopen_is_open()


@pytest.mark.parametrize("env", [{"TVM_MIOPEN_SEARCH": "none"}, {"TVM_MIOPEN_DETERMINISTIC": 1}])
def test_some_settings_take_the_first_right_tiling(afresh, env):
    afresh(time_nothing, env=env)


def do_without_libraries():
    with sim.winner("library"):
        for name in ("conv", "product"):
            Model(name).check(9)
    assert winners() == ["first", "first"]


def test_a_gpu_that_rocblas_lacks_runs_our_kernels_with_one_warning(afresh, tmp_path):
    log = afresh(do_without_libraries, env={"ROCBLAS_TENSILE_LIBPATH": tmp_path})
    assert log.count("warning") == 1
    assert "`--kernels own` needs only HIP" in log


@pytest.fixture
def only_hip(tmp_path):
    return rocm_without_miopen(tmp_path)


def test_layers_do_without_an_miopen_that_cannot_be_loaded(folder, only_hip):
    source = "import tvm; assert tvm.rocm().exist\n"  # Before the tests' own imports open a HIP.
    source += "from runtime.test_contests import *; do_without_libraries()"
    log = run_with_no_hip_loaded(source, env=only_hip | {LIBRARIES: folder}).stderr
    assert log.count("warning") == log.count("MIOpen could not be loaded") == 1


def test_a_library_with_only_our_kernels_needs_only_hip(only_hip, tmp_path):
    model = parse_model("(float[2, 4] x) => (float[2, 4] y) { y = Softmax(x) }")
    onnx.save(model, tmp_path / "own.onnx")
    fix.compile_onnx(model, tmp_path / "own.so")
    np.savez(tmp_path / "x.npz", x=np.ones((2, 4), "float32"))
    source = """
        import tvm_miopen_fix as fix
        from tvm_miopen_fix.cli import main
        from tvm_miopen_fix.tools.doctor import rocm

        for command in (
            "run own.so --inputs x.npz --outputs y.npz",
            "bench own.so --profile --replay",
            "verify own.onnx own.so",
        ):
            assert main(command.split()) == 0
        assert fix.stats()["handles"] == 0
        print(*rocm.check())
    """
    result = run_with_no_hip_loaded(textwrap.dedent(source), env=only_hip, cwd=tmp_path)
    assert "MIOpen" not in result.stderr
    assert re.search("'note', topic='MIOpen'.*`--kernels own`, which needs only HIP", result.stdout)


def run_out_of_memory():
    for length, nth in enumerate(range(1, 16), start=8):
        model = Model("product")
        model.check(400)  # The arena is then large enough.
        with sim.winner("library"):
            sim.fail_allocation(nth)
            model.warm(length)
            sim.fail_allocation(0)
        model.check(length)
    assert {"rocBLAS", "first"} == set(winners())
    assert fix.stats()["workspace_bytes"] == 0


def test_a_contest_survives_any_failed_allocation_and_keeps_no_memory(afresh):
    assert afresh(run_out_of_memory).count("rocBLAS cannot run") == 1


def use_plans(plans, winner):
    with sim.winner(1):
        model = Model("conv", plans=plans)
        assert model.runs_on_ours(8) == model.runs_on_ours(30) == (winner != "MIOpen")
        assert model.warm(30).contests == 0
    stats = fix.stats()
    assert winners() == [winner] * 2 and all(row["loaded"] for row in stats["contests"])
    assert stats["finds"] == stats["contests_held"] == sim.counters()["compiles"] == 0
    assert miopen_is_open() == (winner == "MIOpen")


@pytest.mark.parametrize(("option", "winner"), [("library", "MIOpen"), ("2", "third")])
def test_tune_stores_a_contest_for_each_size(afresh, folder, tmp_path, option, winner):
    plans = tmp_path / "conv.plans"
    shapes = ["--shape", "x=2x4x8", "--shape", "x=2x4x30"]
    command = [TVM_MIOPEN, "tune", folder / "conv.so", "-o", plans, *shapes]
    output = run(command, sim_options=["--winner", option]).stdout
    assert f"{4 if winner == 'MIOpen' else 2} plans" in output
    assert afresh(use_plans, str(plans), winner, env=cold_miopen(tmp_path)) == ""
    if winner != "MIOpen":
        afresh(use_plans, str(plans), winner, env={"TVM_MIOPEN_DETERMINISTIC": 1})


def test_tune_and_warm_up_hold_contests_over_rpc(afresh, folder, tmp_path):
    library, plans = folder / "conv.so", tmp_path / "conv.plans"
    with rpc_server({"TVM_MIOPEN_SIM_WINNER": 2}) as address:
        shapes = ["--shape", "x=2x4x8", "--shape", "x=2x4x30"]
        run([TVM_MIOPEN, "tune", library, "-o", plans, *shapes, "--rpc", address])
        host, port = address.split(":")
        model = Session.on_machine(library, RemoteMachine(host, int(port)), None)
        held = [model.warm_up({"x": LAYERS["conv"].input(n)}).contests for n in (8, 9, 8)]
        assert held == [1, 1, 0]
    afresh(use_plans, str(plans), "third")


def save_a_plain_convolution(plans):
    shapes = ((2, 4, 9), (5, 4, 1), (2, 5, 9))
    tensors = [tvm.runtime.empty(shape, "float32", tvm.rocm()) for shape in shapes]
    tvm.get_global_func("tvm_miopen_fix.conv.forward")(*tensors, 0, 0, 1, 1, 0, 1, 0)
    assert fix.save_plans(plans) == 1


def compete_with_a_loaded_solver():
    with sim.winner("library"):
        assert not Model("conv").runs_on_ours(9)
    stats = fix.stats()
    assert (stats["contests_held"], stats["finds"], sim.counters()["compiles"]) == (1, 0, 0)
    assert stats["layers"][0]["loaded"]


def test_with_a_plan_file_of_version_1_a_contest_runs_no_find(afresh, tmp_path):
    plans = tmp_path / "old.plans"
    afresh(save_a_plain_convolution, str(plans), env=cold_miopen(tmp_path / "first"))
    body = plans.read_bytes()[24:-4]  # Without the header and the empty list of contests.
    plans.write_bytes(b"TVMMIOPN" + struct.pack("<IIQ", 1, zlib.crc32(body), len(body)) + body)
    env = cold_miopen(tmp_path / "second") | {"TVM_MIOPEN_PLANS": plans}
    assert "warning" not in afresh(compete_with_a_loaded_solver, env=env)


def replay(winner):
    with sim.winner(winner), sim.fault("capture"):
        model = Model("conv")
        launches = [model.check(9) for _ in range(4)][-1]
    assert (launches == (0, 0)) == (model.mode == "graph") == (winner == "own")
    assert ("calls MIOpen" in model.status.reason) == (winner == "library")

    model = Model("conv", replay=True)
    assert [model.check(12) for _ in range(4)][-1] == (0, 0)
    with sim.winner(1):
        assert model.warm(12).contests == 1
    assert model.status.graphs == 0
    assert [model.check(12) for _ in range(4)][-1] == (0, 0)


@pytest.mark.parametrize("winner", ["own", "library"])
def test_a_model_whose_winners_are_ours_replays_with_no_capture(afresh, winner):
    afresh(replay, winner, env={"TVM_MIOPEN_SIM_HIP_VERSION": 71300000})


def meet_a_layer_together():
    models = [Model("conv", device=number % 2) for number in range(6)]
    with sim.winner(1), ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda model: model.check(9), models))
    assert [(row["winner"], row["calls"]) for row in fix.stats()["contests"]] == [("second", 6)]
    assert fix.stats()["finds"] == fix.stats()["contests_held"] == 1


def test_threads_and_gpus_of_one_model_share_one_contest(afresh):
    afresh(meet_a_layer_together, sim_options=["--devices", "2", "--interleave"])


def capture_calls():
    device, layer = tvm.rocm(), LAYERS["conv"]
    library = tvm.runtime.load_module(Path(os.environ[LIBRARIES], "conv.so"))
    model = tvm.relax.VirtualMachine(library, device)["main"]
    x = tvm.runtime.tensor(layer.input(9), device)
    with new_stream(device) as stream:
        with hip.capturing(c_void_p(stream)), pytest.raises(RuntimeError, match="A first call"):
            model(x)
        assert fix.warm_up(model, x).contests == 1
        with hip.capturing(c_void_p(stream)) as graph:
            y = model(x)
        hip.replay(graph, c_void_p(stream))
        np.testing.assert_array_equal(y.numpy(), layer.expected(layer.input(9)))


@pytest.mark.parametrize("winner", ["own", "library"])
def test_only_a_warm_layer_can_be_captured(afresh, winner):
    afresh(capture_calls, sim_options=["--winner", winner])


def test_bench_shows_the_candidates_and_profiles_the_layer(folder, tmp_path):
    report = tmp_path / "bench.json"
    command = [TVM_MIOPEN, "bench", folder / "product.so", "--shape", "x=2x4x9", "--profile"]
    output = run([*command, "--runs", "1", "--json", report], sim_options=["--winner", "1"]).stdout
    assert "Winner" in output and "rocBLAS 0.0" in output
    result = json.loads(report.read_text())
    (contest,), (call,) = result["contests"], result["profile"]
    assert (contest["winner"], contest["calls"]) == ("second", 1)
    assert (call["kind"], call["name"]) == ("matrix product", NAME)
    assert call["tensors"].startswith("float16[5, 4] float16[2, 4, 9]")
