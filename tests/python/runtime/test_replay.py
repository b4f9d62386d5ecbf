"""Sessions on today's TVM: HIP graphs, and memory at many sizes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tvm
from onnx.reference import ReferenceEvaluator

import tvm_miopen_fix
from support.onnx_models import parse_model, random_array
from support.processes import last_json, run_python
from support.relax_models import counted
from tvm_miopen_fix import sim
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.serving.session import Session

# MIOpen's convolution, our kernels and rocBLAS, for any size.
MODEL = parse_model(
    """(float[N, 2, H, W] x) => (float[N, 3] y) {
        features = Conv<pads = [1, 1, 1, 1]>(x, w)
        positive = Relu(features)
        pooled = GlobalAveragePool(positive)
        flat = Flatten(pooled)
        y = MatMul(flat, m)
    }""",
    w=random_array(4, 2, 3, 3),
    m=random_array(4, 3),
)
# For many sizes, which would each cost a search with a convolution.
PLAIN = parse_model(
    """(float[1, 3, H, W] x) => (float[1, 3, W, H] y) {
        wide = Concat<axis = 1>(x, x, x, x)
        pooled = MaxPool<kernel_shape = [1, 1]>(wide)
        turned = Transpose<perm = [0, 1, 3, 2]>(pooled)
        y = Slice(turned, start, end, axis)
    }""",
    start=np.array([3]),
    end=np.array([6]),
    axis=np.array([1]),
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "model.so"
    build_library(MODEL, path)
    return path


@pytest.fixture
def session(library):
    with Session(library, replay=True) as opened:
        yield opened


def modes(session, *sizes, model=MODEL):
    """Runs new inputs of these sizes, checks each result, and gives a letter for each mode."""
    letters = ""
    for seed, size in enumerate(sizes):
        x = random_array(1, 2, 4, size, seed=seed + session.status.replays)
        (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
        np.testing.assert_allclose(session.run({"x": x})["y"], expected, rtol=1e-4, atol=1e-5)
        letters += session.mode[0]
    return letters


def test_a_shape_seen_again_takes_one_launch_and_nothing_else(session):
    assert modes(session, 4) == "o"
    assert session.status.reason == "these shapes have no graph yet"
    assert modes(session, 4) == "g"
    before = sim.counters()
    assert modes(session, 4, 4, 4) == "ggg"
    moved = {name: count - before[name] for name, count in sim.counters().items()}
    assert (moved["graph_launches"], moved["synchronisations"]) == (3, 3)
    assert (moved["launches"], moved["gemms"], moved["allocations"]) == (0, 0, 0)
    assert (session.status.graphs, session.status.replays, session.status.reason) == (1, 4, "")


def test_any_thread_finds_the_graph(session):
    modes(session, 4, 4)
    with ThreadPoolExecutor(1) as pool:
        assert counted("launches", lambda: pool.submit(modes, session, 4).result()) == 0


def test_graphs_of_several_shapes_share_their_memory(session):
    assert modes(session, 6, 6) == "og"
    held = session.status.device_bytes
    assert modes(session, 4, 5, 4, 5, 6, 4, 5) == "ooggggg"
    assert (session.status.graphs, session.status.device_bytes) == (3, held)


def test_graphs_are_captured_again_when_their_memory_moves(session):
    assert modes(session, 4, 4, 6, 4, 4, 6, 4) == "ogooggg"


def test_a_changed_setting_reaches_a_session_that_replays(session):
    modes(session, 4, 4)
    tvm_miopen_fix.configure(workspace_limit=0)
    try:
        assert modes(session, 4, 4) == "og"
    finally:
        tvm_miopen_fix.configure(workspace_limit="none")


def test_graphs_are_bounded_and_a_frequent_shape_gets_its_turn(library):
    before = sim.counters()["graphs_in_use"]
    with Session(library, max_graphs=2, replay=True) as session:
        assert modes(session, *[6, 5, 4] * 3) == "oooggoggo"
        assert modes(session, *[4] * 31).endswith("ogg")
        assert modes(session, 5, 6) == "go"
        assert session.status.graphs == sim.counters()["graphs_in_use"] - before == 2


@pytest.mark.parametrize("options", [{"max_graphs": 0, "replay": True}, {"replay": False}])
def test_it_can_be_told_not_to_capture(library, options):
    with Session(library, **options) as session:
        assert modes(session, 4, 4) == "oo"
        assert counted("allocations", lambda: modes(session, 4)) == 0
        assert (session.status.reason, session.status.graphs) == ("graphs are turned off", 0)


def test_one_failed_capture_is_tried_again(session):
    with sim.fault("capture"):
        assert modes(session, 4, 4) == "oo"
    assert modes(session, 4) == "g"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("capture", "capture failed"), ("replay", "differed from an ordinary run")],
)
def test_a_faulty_hip_ends_in_ordinary_runs(session, capfd, fault, reason):
    with sim.fault(fault):
        assert modes(session, *[4] * 6) == "oooooo"
    assert modes(session, 4, 4) == "oo"
    assert reason in session.status.reason
    assert capfd.readouterr().err.count("goes on without HIP graphs") == 1


def test_a_model_that_reads_a_value_on_the_host_follows_each_request(tmp_path):
    model = parse_model(
        """(bool c, float[3] x) => (float[3] y) {
            y = If(c) <then_branch = up () => (float[3] a) { a = Relu(x) },
                       else_branch = down () => (float[3] b) { b = Neg(x) }>
        }"""
    )
    build_library(model, tmp_path / "model.so")
    x = np.array([-1, 2, 3], "float32")
    with Session(tmp_path / "model.so", replay=True) as session:
        for c in (True, True, True, False, True):
            y = session.run({"c": np.array(c), "x": x})["y"]
            assert y.tolist() == ([0, 2, 3] if c else [1, -2, -3])
        assert session.mode == "ordinary" and "computes on the host" in session.status.reason


def test_a_model_that_draws_random_numbers_gives_new_ones_each_time(tmp_path, capfd):
    graph = "(float[8] x) => (float[8] y) { y = RandomUniformLike(x) }"
    build_library(parse_model(graph), tmp_path / "model.so")
    with Session(tmp_path / "model.so", replay=True) as session:
        assert len({session.run({"x": random_array(8)})["y"].tobytes() for _ in range(5)}) == 5
        assert session.mode == "ordinary" and "differ from run to run" in session.status.reason
    assert "graph" not in capfd.readouterr().err


def test_sizes_that_depend_on_values_follow_each_request(tmp_path):
    graph = "(float[4] x) => (int64[1, n] y) { y = NonZero(x) }"
    build_library(parse_model(graph), tmp_path / "model.so")
    with Session(tmp_path / "model.so", replay=True) as session:
        for count in (2, 2, 2, 4, 0, 1):
            x = (np.arange(4) < count).astype("float32")
            assert session.run({"x": x})["y"].tolist() == [list(range(count))]


def test_a_request_that_meets_a_full_device_is_run_again(session):
    tvm.get_global_func("vm.builtin.memory_manager.clear")()
    sim.fail_allocation()
    assert modes(session, 4, 4) == "og"


def test_an_index_out_of_range_fails_only_its_own_request(tmp_path):
    graph = "(int64[2] i) => (float[2] y) { y = Gather(table, i) }"
    build_library(parse_model(graph, table=np.arange(4, dtype="float32")), tmp_path / "model.so")
    with Session(tmp_path / "model.so", replay=True) as session:
        for index in range(4):
            with pytest.raises(ValueError, match="The index 9 is out of range"):
                session.run({"i": np.array([index, 9])})
            assert session.run({"i": np.array([index, -1])})["y"].tolist() == [index, 3]
        assert session.mode == "graph"


def test_memory_at_500_sizes(tmp_path):
    """A block for each size would need more than the device has."""
    build_library(PLAIN, tmp_path / "model.so")
    source = """
        import json, sys, numpy as np
        from tvm_miopen_fix import sim
        from tvm_miopen_fix.serving.session import Session

        def peak(sizes):
            sim.reset_peak()
            with Session(sys.argv[1], replay=True) as session:
                for size in sizes:
                    x = np.random.default_rng(size).random((1, 3, size, 24), "float32")
                    assert (session.run({"x": x})["y"] == x.swapaxes(2, 3)).all()
            return sim.counters()["peak_bytes"]

        rising = list(range(1, 501))
        mixed = np.random.default_rng(0).permutation(rising[::40] * 3).tolist()
        print(json.dumps([peak([500]), peak(rising[::-1]), peak(rising[::20]), peak(mixed)]))
    """
    options = ["--interleave", "--memory", "256MiB"]
    largest, *peaks = last_json(run_python(source, tmp_path / "model.so", sim_options=options))
    assert max(peaks) <= 2 * largest


def test_memory_at_500_image_sizes_with_a_convolution(library):
    """Kernels are not run, so that the images can be large enough to test the limit."""
    source = """
        import json, sys, numpy as np
        from tvm_miopen_fix import Session, sim

        with Session(sys.argv[1]) as session:
            peaks = []
            for size in range(1200, 700, -1):
                session.run({"x": np.zeros((1, 2, size, size), "float32")})
                peaks.append(sim.counters()["peak_bytes"])
        print(json.dumps([peaks[0], peaks[-1], sim.counters()["bytes_in_use"]]))
    """
    options = ["--interleave", "--memory", "256MiB", "--no-launch"]
    largest, peak, after_closing = last_json(run_python(source, library, sim_options=options))
    assert 50 << 20 < largest <= peak <= 2 * largest
    assert after_closing == 0
