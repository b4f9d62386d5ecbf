"""The memory of default virtual machines, on several streams, in graphs and at many sizes."""

import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
import tvm
from tvm import relax

import tvm_miopen_fix
from support import hip_calls
from support.processes import REPOSITORY, run
from support.relax_models import assert_close, counted, module, random, symbol
from support.streams import clear_pool, new_stream
from tvm_miopen_fix import sim

GPU = tvm.rocm()
WEIGHTS = random(8, 8)


def layers(x, multiply, add):
    """Three products on rocBLAS, with kernels between them."""
    for _ in range(3):
        x = add(multiply(x), x)
    return x


def expected(x):
    return layers(x, lambda x: x @ WEIGHTS, np.add)


@pytest.fixture(scope="module")
def executable():
    def body(x):
        return layers(x, lambda x: relax.op.matmul(x, relax.const(WEIGHTS)), relax.op.add)

    return tvm.compile(module(body, (symbol("n"), 8)), tvm_miopen_fix.target()).jit()


@pytest.fixture
def main(executable):
    clear_pool()
    return relax.VirtualMachine(executable, GPU)["main"]


def on_gpu(rows, seed=0):
    return tvm.runtime.tensor(random(rows, 8, seed=seed), GPU)


def test_two_machines_on_two_streams_share_no_memory(executable):
    machines = [relax.VirtualMachine(executable, GPU)["main"] for _ in range(2)]
    inputs = [on_gpu(4, seed) for seed in range(2)]
    with new_stream(GPU) as first, new_stream(GPU) as second:
        for _ in range(3):  # The first round waits at each first call.
            results = []
            for stream, main, x in zip((first, second), machines, inputs, strict=True):
                GPU.set_raw_stream(stream)
                results.append(main(x))
            GPU.sync(second)
            GPU.sync(first)
            for x, result in zip(inputs, results, strict=True):
                assert_close(result.numpy(), expected(x.numpy()))


def test_the_same_with_streams_that_take_turns():
    test = f"{__file__}::{test_two_machines_on_two_streams_share_no_memory.__name__}"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    assert "1 passed" in run(command, sim_options=["--interleave"], cwd=REPOSITORY).stdout


def test_a_result_that_another_stream_still_reads_is_not_reused(executable, main):
    consumer = relax.VirtualMachine(executable, GPU)["main"]
    x, other = on_gpu(4), on_gpu(4, seed=1)
    with new_stream(GPU) as reading, new_stream(GPU) as writing:
        for _ in range(3):
            handed_over = main(x)
            GPU.sync(writing)
            GPU.set_raw_stream(reading)
            result = consumer(handed_over)
            GPU.set_raw_stream(writing)
            del handed_over
            main(other), main(other)
            GPU.sync(writing)
            GPU.sync(reading)
            assert_close(result.numpy(), expected(expected(x.numpy())), 1e-3)


def capture(stream, work):
    graph = c_void_p()
    hip_calls.call("hipStreamBeginCapture", c_void_p(stream), 0)
    result = work()
    hip_calls.call("hipStreamEndCapture", c_void_p(stream), byref(graph))
    launchable = hip_calls.create("hipGraphInstantiate", graph, None, None, c_size_t(0))
    return result, lambda: hip_calls.call("hipGraphLaunch", launchable, c_void_p(stream))


def test_a_replay_overwrites_no_live_tensor(main):
    inputs = [on_gpu(4, seed) for seed in range(8)]
    with new_stream(GPU) as stream:
        tvm_miopen_fix.warm_up(main, inputs[0])
        first, replay_first = capture(stream, lambda: main(inputs[0]))
        second, replay_second = capture(stream, lambda: main(inputs[1]))
        clear_pool()
        later = [main(x) for x in inputs[2:]]
        inputs[0].copyfrom(random(4, 8, seed=9))
        replay_second()
        replay_first()
        for x, result in zip(inputs, [first, second, *later], strict=True):
            assert_close(result.numpy(), expected(x.numpy()))


@pytest.mark.parametrize("order", [reversed, list, np.random.default_rng(0).permutation])
def test_memory_stays_within_twice_that_of_the_largest_size(main, order):
    def bytes_after(rows):
        main(on_gpu(int(rows)))
        return sim.counters()["bytes_in_use"] - before

    with new_stream(GPU):
        before = sim.counters()["bytes_in_use"]
        largest = max(bytes_after(800) for _ in range(2))
    with new_stream(GPU):
        assert max(map(bytes_after, order(range(8, 801, 8)))) <= 2 * largest
        x = on_gpu(300)
        main(x), main(x)
        assert counted("allocations", lambda: main(x)) == 0


def test_kept_results_do_not_tie_up_large_blocks(main):
    with new_stream(GPU):
        large, small = on_gpu(2048), on_gpu(1)
        largest = counted("bytes_in_use", lambda: (main(large), main(large)))
        kept = []
        for _ in range(20):
            largest -= counted("bytes_in_use", lambda: (main(large), kept.append(main(small))))
        assert largest > 0


def test_unused_blocks_make_way_when_the_device_is_full(main):
    main(on_gpu(64))
    x = on_gpu(512)
    sim.fail_allocation()
    assert_close(main(x).numpy(), expected(x.numpy()))


def test_a_freed_stream_gives_its_memory_back(main):
    x = on_gpu(64)

    def run_on_a_new_stream():
        with new_stream(GPU):
            main(x)

    run_on_a_new_stream()
    assert counted("bytes_in_use", run_on_a_new_stream) == 0
