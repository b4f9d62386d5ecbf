"""HIP graphs: warm calls can be captured, and what a graph uses stays where it is."""

from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

import tvm_miopen_fix as fix
from core.driver import Conv, Tensor, hip, softmax_forward
from core.scenario import in_new_process


@contextmanager
def capture(stream):
    graph = c_void_p()
    hip().call("hipStreamBeginCapture", stream, 0)
    try:
        yield graph
    finally:
        hip().call("hipStreamEndCapture", stream, byref(graph))


def replay(graph, stream):
    executable = hip().create("hipGraphInstantiate", graph, None, None, c_size_t(0))
    hip().call("hipGraphLaunch", executable, stream)


def replay_after_everything_changed():
    conv, stream = Conv(), hip().create("hipStreamCreate")
    fix.warm_up(conv.run, stream)
    conv.check()
    with capture(stream) as graph:
        conv.run(stream)
    replay(graph, stream)
    conv.check()

    Conv(x=(1, 2, 10, 10)).run(stream).check()  # Outgrows the workspace.
    fix.configure(workspace_limit=0)  # Replaces the handle.
    Conv(x=(1, 2, 10, 10)).run(stream).check()
    replay(graph, stream)
    conv.check()
    return fix.stats()


def test_a_captured_call_keeps_its_workspace_and_kernels(tmp_path):
    stats = in_new_process(replay_after_everything_changed, home=tmp_path).value
    assert stats["workspace_bytes"] == stats["layers"][0]["workspace_bytes"] > 0
    assert stats["handles"] == 2


def test_a_cold_call_is_refused_and_the_capture_survives():
    warm, stream = Conv(), hip().create("hipStreamCreate")
    new_shape, scores = Conv(x=(1, 2, 6, 31)), Tensor((5, 3))
    warm.run(stream).check()
    with capture(stream) as graph:
        with pytest.raises(RuntimeError, match="Warm up before the capture"):
            new_shape.run(stream)
        with pytest.raises(RuntimeError, match="Warm up before the capture"):
            softmax_forward(scores, scores, 1, stream=stream)
        warm.run(stream)
    replay(graph, stream)
    warm.check()


def capture_a_product():
    import tvm  # Here, so that the other tests run without it.

    multiply = tvm.get_global_func("tvm_miopen_fix.matmul")
    a, y = (tvm.runtime.tensor(np.ones((2, 2), "float32"), tvm.rocm()) for _ in range(2))
    stream = hip().create("hipStreamCreate")
    tvm.rocm().set_raw_stream(stream.value)
    with capture(stream), pytest.raises(RuntimeError, match="Warm up before the capture"):
        multiply(a, a, y, 0, 0)
    multiply(a, a, y, 0, 0)
    with capture(stream) as graph:
        multiply(y, y, a, 0, 0)
    replay(graph, stream)
    return a.numpy().tolist()


def test_only_a_warm_matrix_product_can_be_captured(tmp_path):
    assert in_new_process(capture_a_product, home=tmp_path).value == [[8, 8], [8, 8]]
