"""A missing synchronisation gives wrong data, as it can on hardware."""

from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import pytest

from support import hip_calls as hip
from support.processes import last_json, run_python


@pytest.fixture(scope="module")
def add_one():
    return hip.kernel("add_one")


def zeros():
    return hip.upload(np.zeros(4, "float32"))


def new_stream(flags=hip.NON_BLOCKING):
    return hip.create("hipStreamCreateWithFlags", flags)


def test_a_result_is_stale_until_its_stream_is_awaited(add_one):
    data, stream = zeros(), new_stream()
    hip.launch(add_one, data, data, stream=stream)
    assert hip.download(data, 4).tolist() == [0] * 4
    hip.call("hipStreamSynchronize", stream)
    assert hip.download(data, 4).tolist() == [1] * 4


def test_a_copy_to_the_host_is_deferred_too():
    host, stream = np.full(4, 7, "float32"), new_stream()
    hip.call(
        "hipMemcpyAsync", c_void_p(host.ctypes.data), zeros(), c_size_t(16), hip.TO_HOST, stream
    )
    assert host.tolist() == [7] * 4
    hip.call("hipStreamSynchronize", stream)
    assert host.tolist() == [0] * 4


def test_the_null_stream_waits_for_blocking_streams(add_one):
    data = zeros()
    hip.launch(add_one, data, data, stream=new_stream(flags=0))
    assert hip.download(data, 4).tolist() == [1] * 4


@pytest.mark.parametrize(("waits", "expected"), [(False, 1), (True, 2)])
def test_only_an_event_orders_two_streams(add_one, waits, expected):
    middle, result, producer, consumer = zeros(), zeros(), new_stream(), new_stream()
    hip.launch(add_one, zeros(), middle, stream=producer)
    if waits:
        event = hip.create("hipEventCreate")
        hip.call("hipEventRecord", event, producer)
        hip.call("hipStreamWaitEvent", consumer, event, 0)
    hip.launch(add_one, middle, result, stream=consumer)
    hip.call("hipStreamSynchronize", consumer)
    assert hip.download(result, 4).tolist() == [expected] * 4


def test_interleaving_shows_a_buffer_that_two_streams_share():
    result = run_python(
        """
        import numpy as np
        from support import hip_calls as hip
        add_one, scratch = hip.kernel("add_one"), hip.allocate(16)
        jobs = [
            (hip.upload(np.full(4, value, "float32")), hip.create("hipStreamCreateWithFlags", 1))
            for value in (10, 20)
        ]
        for data, stream in jobs:
            hip.launch(add_one, data, scratch, stream=stream)
            hip.launch(add_one, scratch, data, stream=stream)
        hip.call("hipDeviceSynchronize")
        print([float(hip.download(data, 1)[0]) for data, _ in jobs])
        """,
        sim_options=["--interleave"],
    )
    assert last_json(result) == [22, 22]


def test_the_clock_is_modelled_and_needs_a_wait(add_one):
    def timed_launch():
        start, stop = hip.create("hipEventCreate"), hip.create("hipEventCreate")
        data, elapsed = zeros(), c_float()
        hip.call("hipEventRecord", start, None)
        hip.launch(add_one, data, data)
        hip.call("hipEventRecord", stop, None)
        with pytest.raises(hip.HipError, match="NotReady"):
            hip.call("hipEventElapsedTime", byref(elapsed), start, stop)
        hip.call("hipEventSynchronize", stop)
        hip.call("hipEventElapsedTime", byref(elapsed), start, stop)
        return elapsed.value

    assert timed_launch() == timed_launch() > 0
