"""Requests that do not wait, and tensors that behave as PyTorch's do on a GPU."""

import ctypes
import sys

import numpy as np
import pytest
import tvm

from support import hip_calls
from support.onnx_models import parse_model, random_array
from support.processes import REPOSITORY, run
from tvm_miopen_fix import Session, sim
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.tvm_compat import tensors
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

SHAPE = (2, 4, 2, 2)
WEIGHT = random_array(4, 4, 1, 1)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("queue") / "model.so"
    model = parse_model(
        """(float[2, 4, 2, 2] x, float[4, 4, 1, 1] w, int64[2] rows) => (float[2, 4, 2, 2] y) {
            mixed = Conv(x, w)
            y = Gather(mixed, rows)
        }"""
    )
    build_library(model, path)
    return path


def on_gpu(array, device=0):
    return tensors.to_device(np.asarray(array), tvm.rocm(device))


def zeros():
    return on_gpu(np.zeros(SHAPE, "float32"))


def expected(x, weight=WEIGHT):
    return np.einsum("nchw,oc->nohw", x, weight[..., 0, 0])[::-1]


def new_stream():
    return hip_calls.create("hipStreamCreateWithFlags", hip_calls.NON_BLOCKING).value


def queue_copy(source, target, stream):
    address_of = tvm.get_global_func("tvm_miopen_fix.session.address")
    ends = (ctypes.c_void_p(address_of(tensor)) for tensor in (target, source))
    size = ctypes.c_size_t(4 * int(np.prod(source.shape)))
    hip_calls.call("hipMemcpyAsync", *ends, size, 3, ctypes.c_void_p(stream))


def wait_for(stream):
    hip_calls.call("hipStreamSynchronize", ctypes.c_void_p(stream))


class Served:
    """A session whose searches are over, and whose graph is recorded if it gets one."""

    def __init__(self, library, replay):
        self.session = Session(library, replay=replay)
        self.weight, self.rows = on_gpu(WEIGHT), on_gpu([1, 0])
        x, y = zeros(), zeros()
        for _ in range(3):
            self.queue(x, y, 0)
        wait_for(0)

    def queue(self, x, y, stream, rows=None, weight=None):
        inputs = {"x": x, "rows": rows or self.rows}
        self.session.queue(inputs, {"y": y}, stream, weights={"w": weight or self.weight})


class OfPyTorch:
    """PyTorch gives out a GPU tensor only while its GPU is the thread's current one."""

    def __init__(self, tensor):
        self.tensor, self.__dlpack_device__ = tensor, tensor.__dlpack_device__

    def __dlpack__(self, *, stream):
        if current_device() != self.__dlpack_device__()[1]:
            raise BufferError("Can't export tensors on a different CUDA device index.")
        return self.tensor.__dlpack__()


def current_device():
    device = ctypes.c_int()
    hip_calls.call("hipGetDevice", ctypes.byref(device))
    return device.value


if installed_generation() is RELAY:

    def test_relay_says_that_it_cannot_queue(library):
        with Session(library) as session, pytest.raises(ValueError, match=r"TVM 0\.25 or later"):
            session.queue({}, {}, 0)

else:

    @pytest.fixture(params=[False, True], ids=["ordinary", "graph"])
    def served(library, request):
        opened = Served(library, request.param)
        assert (opened.session.mode == "graph") == request.param
        with opened.session:
            yield opened

    def test_requests_keep_their_order_on_each_stream_without_a_wait(served):
        """Each stream reuses its input and output at once, as PyTorch's allocator does."""
        arrays = [random_array(*SHAPE, seed=seed) for seed in range(6)]
        sources, results = list(map(on_gpu, arrays)), [zeros() for _ in arrays]
        lanes = [(stream, zeros(), zeros()) for stream in (0, new_stream(), new_stream())]
        before = sim.counters()
        for (stream, x, y), source, result in zip(lanes * 2, sources, results, strict=True):
            queue_copy(source, x, stream)
            served.queue(x, y, stream)
            queue_copy(y, result, stream)
        for name in ("synchronisations", "allocations", "host_bytes_copied"):
            assert sim.counters()[name] == before[name]
        for stream, *_ in lanes:
            wait_for(stream)
        for array, result in zip(arrays, results, strict=True):
            np.testing.assert_allclose(result.numpy(), expected(array), atol=1e-5)

    def test_weights_are_read_where_they_lie_and_in_order(served):
        array, stream = random_array(*SHAPE), new_stream()
        x, outputs, doubled = on_gpu(array), [zeros() for _ in range(3)], on_gpu(2 * WEIGHT)
        before = sim.counters()["bytes_copied"]
        served.queue(x, outputs[0], stream)
        assert sim.counters()["bytes_copied"] - before == 2 * array.nbytes + 16  # And the rows.
        queue_copy(doubled, served.weight, stream)
        served.queue(x, outputs[1], stream)
        elsewhere = on_gpu(3 * WEIGHT)
        served.queue(x, outputs[2], stream, weight=elsewhere)
        wait_for(stream)
        for factor, output in enumerate(outputs, 1):
            np.testing.assert_allclose(output.numpy(), factor * expected(array), atol=1e-5)

    def test_a_fault_is_raised_once_by_a_later_request(served):
        x, y, outside = zeros(), zeros(), on_gpu([0, 5])
        inputs = {"x": x, "w": served.weight, "rows": served.rows}
        for later in (lambda: served.queue(x, y, 0), lambda: served.session.run(inputs)):
            served.queue(x, y, 0, rows=outside)
            wait_for(0)
            with pytest.raises(ValueError, match=r"An earlier call .* index 5 is out of range"):
                later()
            later()

    def test_closing_finishes_the_requests_and_tells_of_their_faults(served, capfd):
        array, stream = random_array(*SHAPE), new_stream()
        x, y, unused, outside = on_gpu(array), zeros(), zeros(), on_gpu([0, 5])
        served.queue(x, y, stream)
        served.queue(x, unused, stream, rows=outside)
        served.session.close()
        assert "index 5 is out of range" in capfd.readouterr().err
        np.testing.assert_allclose(y.numpy(), expected(array), atol=1e-5)

    def test_what_cannot_be_queued_is_named(served):
        x, on_host = zeros(), tensors.to_device(np.zeros(SHAPE, "float32"), tvm.cpu())
        inputs, stream = {"x": x, "w": served.weight, "rows": served.rows}, new_stream()
        for arguments, message in [
            ((inputs, {}, 0), "No tensor was given for output 'y'"),
            ((inputs, {"y": on_host}, 0), "'y' is not on the session's GPU"),
            ((inputs | {"x": x.numpy()}, {"y": x}, 0), "'x' is not on the session's GPU"),
            ((inputs | {"x": served.weight}, {"y": x}, 0), "but the model takes"),
            ((inputs, {"y": x}, None), "stream must be the handle"),
        ]:
            with pytest.raises(ValueError, match=message):
                served.session.queue(*arguments)
        with (
            hip_calls.capturing(ctypes.c_void_p(stream)),
            pytest.raises(ValueError, match="cannot be captured"),
        ):
            served.session.queue(inputs, {"y": x}, stream)

    def test_tensors_may_be_on_a_gpu_that_is_not_current_or_pinned(library):
        class Pinned:
            def __init__(self, array):
                self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: (3, 0)

        arrays = {"x": random_array(*SHAPE), "w": WEIGHT, "rows": np.array([1, 0])}
        inputs = {name: OfPyTorch(on_gpu(array, 1)) for name, array in arrays.items()}
        outputs = [OfPyTorch(on_gpu(np.zeros(SHAPE, "float32"), 1)) for _ in range(2)]
        with Session(library, device=1) as session:
            session.run(inputs | {"w": Pinned(WEIGHT)}, out={"y": outputs[0]})
            session.queue(inputs, {"y": outputs[1]}, 0)
            assert current_device() == 0
        for output in outputs:
            np.testing.assert_allclose(output.tensor.numpy(), expected(arrays["x"]), atol=1e-5)

    def test_all_that_again_with_streams_that_take_turns():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        result = run([*command, "-k", "order"], sim_options=["--interleave"], cwd=REPOSITORY)
        assert "4 passed" in result.stdout
