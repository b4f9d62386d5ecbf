"""Sessions with default settings, on both TVM versions."""

import gc
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import psutil
import pytest
import tvm
from onnx.reference import ReferenceEvaluator

from support import hip_calls
from support.onnx_models import parse_model, random_array, two_layer_model
from support.processes import REPOSITORY, run
from tvm_miopen_fix import sim
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.serving.session import Session
from tvm_miopen_fix.tvm_compat import tensors
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

NAME, FEATURES, SCORES = "serving/image:0", "/head/[red]features", "file"
WEIGHT_BYTES = 1 << 20
HELD = ("bytes_in_use", "streams_in_use", "graphs_in_use", "events_in_use", "modules_in_use")


def image(seed=0):
    return random_array(1, 3, 8, 8, seed=seed)


def assert_right(outputs, x):
    assert list(outputs) == [FEATURES, SCORES]
    expected = ReferenceEvaluator(two_layer_model()).run(None, {NAME: x})
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)


def heavy_model(seed):
    """A convolution and a product, whose weights dwarf all else. Gives the model and its result."""
    weights = {"w": random_array(4, 4, 1, 1, seed=seed), "m": random_array(16, 16384, seed=seed)}
    model = parse_model(
        """(float[1, 4, 2, 2] x) => (float[1, 16384] y) {
            features = Conv(x, w)
            flat = Flatten(features)
            y = MatMul(flat, m)
        }""",
        **weights,
    )
    return model, ReferenceEvaluator(model).run(None, HEAVY_INPUT)[0]


HEAVY_INPUT = {"x": random_array(1, 4, 2, 2)}


def assert_gives(session, expected):
    np.testing.assert_allclose(session.run(HEAVY_INPUT)["y"], expected, rtol=1e-3, atol=1e-4)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("session") / "model.so"
    build_library(two_layer_model(), path)
    return path


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    """Two libraries with their results."""
    folder, built = tmp_path_factory.mktemp("heavy"), []
    for seed in range(2):
        model, expected = heavy_model(seed)
        build_library(model, folder / f"{seed}.so")
        built.append((folder / f"{seed}.so", expected))
    return built


@pytest.fixture(params=[None] if installed_generation() is RELAY else [None, True])
def session(library, request):
    with Session(library, replay=request.param) as opened:
        yield opened


def on_gpu(array, device=0):
    return tensors.to_device(array, tvm.rocm(device))


def test_it_runs_by_name_and_results_are_the_callers(session):
    assert [str(spec) for spec in session.inputs] == [f"'{NAME}' float32 [1, 3, 8, 8]"]
    assert [spec.name for spec in session.outputs] == [FEATURES, SCORES]
    results = [session.run({NAME: image(seed)}) for seed in range(4)]
    session.close()
    for seed, outputs in enumerate(results):
        assert_right(outputs, image(seed))
        assert outputs[SCORES].flags.writeable


def test_arrays_may_lie_in_memory_in_any_way(session):
    x = image()
    spread = np.repeat(x, 2, axis=-1)[..., ::2]
    read_only = np.frombuffer(x.tobytes(), "float32").reshape(x.shape)
    on_cpu = tensors.to_device(x, tvm.cpu())
    for given in (np.asfortranarray(x), spread, x.astype(">f4"), read_only, on_cpu):
        assert_right(session.run({NAME: given}), x)


def test_scalars_other_types_and_outputs_that_are_inputs(tmp_path):
    model = parse_model(
        """(float16[2] h, int64 n, bool[2] b, float[2] p0)
           => (float16[2] same, int64 twice, bool[2] opposite, bfloat16[2] brain) {
            same = Identity(h)
            twice = Add(n, n)
            opposite = Not(b)
            brain = Cast<to = 16>(h)
        }"""
    )
    build_library(model, tmp_path / "model.so")
    with Session(tmp_path / "model.so") as session:
        for n in range(4):
            h, b = np.array([n, 1.5], "float16"), np.array([n % 2, 0], bool)
            got = session.run({"h": h, "n": np.int64(n), "b": b, "p0": random_array(2)})
            assert (got["same"].tolist(), got["opposite"].tolist()) == (h.tolist(), (~b).tolist())
            assert (got["twice"].shape, got["twice"]) == ((), 2 * n)
            assert (got["brain"].dtype, got["brain"].tolist()) == (ml_dtypes.bfloat16, h.tolist())


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        (lambda: {"x": image()}, ValueError, f"no input 'x'. It takes '{NAME}' float32"),
        (lambda: {}, ValueError, f"No array was given for input '{NAME}'"),
        (lambda: {NAME: image()[0]}, ValueError, "[3, 8, 8], but the model takes [1, 3, 8, 8]"),
        (
            lambda: {NAME: np.zeros((1, 3, 8, 8))},
            ValueError,
            "float64, but the model takes float32",
        ),
        (lambda: {NAME: on_gpu(image().astype("float16"))}, ValueError, "is float16, but"),
        (lambda: {NAME: on_gpu(image(), 1)}, ValueError, "is not on the session's GPU, rocm:0"),
        (lambda: {NAME: image().tolist()}, TypeError, "is a list. Give a NumPy array"),
        (image, TypeError, f"by name, as in run({{'{NAME}': array}})"),
    ],
)
def test_wrong_inputs_are_named(session, inputs, error, message):
    with pytest.raises(error) as raised:
        session.run(inputs())
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": 7}, "There is no GPU 7"),
        ({"device": "rocm:0"}, "device must be a whole number"),
        ({"max_graphs": -1}, "max_graphs must be a whole number"),
        ({"replay": "yes"}, "replay must be None, True or False"),
        ({"plans": "missing.plans"}, "missing.plans does not exist"),
    ],
)
def test_wrong_options_are_named(library, options, message):
    with pytest.raises(ValueError, match=message):
        Session(library, **options)


def test_gpu_tensors_never_pass_through_the_host(session):
    session.run({NAME: image()}), session.run({NAME: image()})
    inputs = [on_gpu(image(seed)) for seed in range(3)]
    before = sim.counters()["host_bytes_copied"]
    results = [session.run({NAME: x}, on_device=True) for x in inputs]
    assert sim.counters()["host_bytes_copied"] == before
    session.close()
    for seed, outputs in enumerate(results):
        assert outputs[SCORES].__dlpack_device__() == (10, 0)
        assert_right({name: tensor.numpy() for name, tensor in outputs.items()}, image(seed))


def test_outputs_go_to_the_callers_tensors(session):
    scores = on_gpu(np.zeros((1, 32), "float32"))
    for seed in range(3):
        outputs = session.run({NAME: image(seed)}, out={SCORES: scores})
        assert outputs[SCORES] is scores
        assert_right(outputs | {SCORES: scores.numpy()}, image(seed))
    with pytest.raises(
        ValueError, match=r"is float32 \[1, 32\], but the model gives float32 \[1, 4"
    ):
        session.run({NAME: image()}, out={FEATURES: scores})
    with pytest.raises(ValueError, match="no output 'y'"):
        session.run({NAME: image()}, out={"y": scores})
    assert_right(session.run({NAME: image()}), image())


class Produced:
    """A tensor of another library, still being written on that library's own stream."""

    def __init__(self, array):
        self.tensor = on_gpu(np.zeros_like(array))
        self.source = on_gpu(array)
        self.stream = hip_calls.create("hipStreamCreateWithFlags", hip_calls.NON_BLOCKING)
        ends = (hip_calls.c_void_p(address_of(tensor)) for tensor in (self.tensor, self.source))
        hip_calls.call("hipMemcpyAsync", *ends, hip_calls.c_size_t(array.nbytes), 3, self.stream)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream):
        written = hip_calls.create("hipEventCreate")
        hip_calls.call("hipEventRecord", written, self.stream)
        hip_calls.call("hipStreamWaitEvent", hip_calls.c_void_p(stream), written, 0)
        return self.tensor.__dlpack__()


def address_of(tensor):
    if installed_generation() is not RELAY:
        return tvm.get_global_func("tvm_miopen_fix.session.address")(tensor)
    return tensor.handle.contents.data


def set_stream(stream):
    on_relay = installed_generation() is RELAY
    tvm.rocm().set_raw_stream(stream if on_relay else stream.value or 0)


def test_an_input_is_read_after_its_producers_stream(session):
    for seed in range(4):
        assert_right(session.run({NAME: Produced(image(seed))}), image(seed))


def test_an_input_is_read_after_tvms_current_stream(session):
    for seed in range(4):
        pending = Produced(image(seed))
        set_stream(pending.stream)
        try:
            assert_right(session.run({NAME: pending.tensor}), image(seed))
        finally:
            set_stream(hip_calls.c_void_p())


def serve(sessions, threads=8, requests=25):
    """Runs requests from all threads at once, half of them with GPU tensors, and checks each."""
    start = threading.Barrier(threads)

    def work(thread):
        device = thread % len(sessions)
        start.wait()
        inputs = [image(100 * thread + request) for request in range(requests)]
        given = (on_gpu(x, device) if i % 2 else x for i, x in enumerate(inputs))
        return [(sessions[device].run({NAME: y}), x) for x, y in zip(inputs, given, strict=True)]

    with ThreadPoolExecutor(threads) as pool:
        for results in list(pool.map(work, range(threads))):
            for outputs, x in results:
                assert_right(outputs, x)


def test_concurrent_threads_run_on_separate_streams(session):
    serve([session])
    assert 1 < session.status.streams <= 8


def test_concurrent_sessions_on_two_devices(library):
    with Session(library, 0) as first, Session(library, device=1) as second:
        serve([first, second], requests=6)


def test_concurrent_requests_share_one_copy_of_the_weights(heavy):
    library, expected = heavy[0]
    before = sim.counters()["bytes_in_use"]
    with Session(library) as session, ThreadPoolExecutor(8) as pool:
        for _ in range(50):  # On a busy machine, the threads may happen to take turns.
            list(pool.map(lambda _: assert_gives(session, expected), range(64)))
            if session.status.streams > 1:
                break
        assert session.status.streams > 1
        assert WEIGHT_BYTES <= sim.counters()["bytes_in_use"] - before < 2 * WEIGHT_BYTES


def test_concurrent_requests_finish_or_are_refused_when_it_closes(session):
    def work(seed):
        with pytest.raises(ValueError, match="The session is closed"):
            while True:
                assert_right(session.run({NAME: image(seed)}), image(seed))
                running.set()

    running = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, range(4))
        running.wait(60)
        session.close()
        list(results)
    assert session.status.streams == 0


def test_lifetime_of_200_sessions_leaves_memory_flat(heavy):
    def cycle(count):
        for _ in range(count):
            with Session(library, replay=True) as session:
                for _ in range(2):
                    assert_gives(session, expected)
            closed.append(session)
        process = psutil.Process()
        held = {name: sim.counters()[name] for name in HELD}
        return held | {"files": process.num_fds()}, process.memory_info().rss

    (library, expected), closed = heavy[0], []
    held, resident = cycle(10)
    held_later, resident_later = cycle(200)
    assert held_later == held
    assert resident_later - resident < 20 * WEIGHT_BYTES


def test_lifetime_of_a_session_that_nobody_closes(heavy):
    library, expected = heavy[0]
    assert_gives(Session(library), expected)
    gc.collect()
    before = sim.counters()
    assert_gives(Session(library), expected)
    gc.collect()
    assert [name for name in HELD if sim.counters()[name] != before[name]] == []


@pytest.mark.parametrize("in_place", [False, True])
def test_lifetime_of_a_file_that_is_replaced(heavy, tmp_path, in_place):
    (old, old_result), (new, new_result) = heavy
    path = shutil.copy(old, tmp_path / "model.so")
    with Session(path) as first, Session(path) as twin:
        shutil.copy(new, path if in_place else tmp_path / "draft.so")
        if not in_place:
            (tmp_path / "draft.so").replace(path)
        with Session(os.fspath(path)) as second:
            path.unlink()
            twin.close()
            assert_gives(second, new_result)
            assert_gives(first, old_result)


def test_no_code_is_loaded_from_a_disk_that_might_forbid_it(library):
    def code():
        return {m.path for m in psutil.Process().memory_maps(grouped=False) if "x" in m.perms}

    Session(library).close()  # Loads all that sessions import.
    gc.collect()
    before = code()
    with Session(library):
        assert [path.split()[0] for path in code() - before] == ["/memfd:tvm-miopen"]


def test_all_that_again_with_streams_that_take_turns():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    options = ["--interleave", "--devices", "2"]
    result = run([*command, "-k", "concurrent or lifetime"], sim_options=options, cwd=REPOSITORY)
    assert f"{8 if installed_generation() is RELAY else 10} passed" in result.stdout
