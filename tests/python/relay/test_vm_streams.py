"""The memory pools of Relay's executors: on two streams, and at many sizes."""

import numpy as np
import pytest
import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule
from tvm.runtime.vm import VirtualMachine

from support import hip_calls
from support.processes import last_json, run_python
from support.relay_models import build
from tvm_miopen_fix import sim
from tvm_miopen_fix.relay import vm_streams

PROGRAM = """
    import json
    import numpy as np, tvm
    from tvm import relay
    from tvm.runtime.vm import VirtualMachine
    import tvm_miopen_fix
    from support import hip_calls
    from support.relay_models import random

    y = relay.var("x", shape=(8, 8))
    for _ in range(4):
        y = relay.annotation.stop_fusion(relay.transpose(y) + y)
    executable = relay.vm.compile(tvm.IRModule.from_expr(y), "rocm")
    gpu = tvm.rocm()
    arrays = [random(8, 8), random(8, 8) + 1]
    requests = [
        (VirtualMachine(executable, gpu), hip_calls.create("hipStreamCreate"), tvm.nd.array(x, gpu))
        for x in arrays
    ]
    right = []
    for _ in range(2):
        results = []
        for machine, stream, x in requests:
            gpu.set_raw_stream(stream)
            results.append(machine.run(x))
        gpu.sync(stream)
        right += [bool(np.allclose(y.numpy(), 8 * (x + x.T))) for x, y in zip(arrays, results)]
    print(json.dumps(right))
"""


def test_they_share_no_memory():
    assert last_json(run_python(PROGRAM, sim_options=["--interleave"])) == [True] * 4


def test_graph_executors_of_one_thread_share_no_scratch_memory():
    source = """
        import json
        import numpy as np, tvm
        from tvm import relay
        from tvm.contrib.graph_executor import GraphModule
        import tvm_miopen_fix
        from support import hip_calls
        from support.relay_models import build

        identity = relay.const(np.eye(64, dtype="float32"))
        library = build(relay.nn.relu(relay.nn.dense(relay.var("x", shape=(64, 64)), identity)))
        gpu, graphs, streams = tvm.rocm(), [], []
        for value in (1, 2):
            graphs.append(GraphModule(library["default"](gpu)))
            graphs[-1].set_input("x", np.full((64, 64), value, "float32"))
            streams.append(hip_calls.create("hipStreamCreate"))
        for _ in range(2):
            for graph, stream in zip(graphs, streams):
                gpu.set_raw_stream(stream)
                graph.run()
            for stream in streams:
                gpu.sync(stream)
        print(json.dumps([np.unique(graph.get_output(0).numpy()).tolist() for graph in graphs]))
    """
    assert last_json(run_python(source, sim_options=["--interleave"])) == [[1], [2]]


def test_a_stream_that_its_owner_has_destroyed_is_not_touched():
    gpu, stream = tvm.rocm(), hip_calls.create("hipStreamCreate")
    graph = GraphModule(build(-relay.var("x", shape=(2,)))["default"](gpu))
    gpu.set_raw_stream(stream)
    graph.run(x=np.ones(2, "float32"))
    hip_calls.call("hipStreamDestroy", stream)
    gpu.set_raw_stream(None)
    hip_calls.call("hipGetLastError")  # The simulator refuses such a handle.
    assert graph.get_output(0).numpy().tolist() == [-1, -1]


@pytest.fixture(scope="module")
def executable():
    y = relay.annotation.stop_fusion(-relay.var("x", shape=(relay.Any(),)))
    return relay.vm.compile(tvm.IRModule.from_expr(y + y), "rocm")


def double_and_negate(machine, size):
    assert (machine.run(np.ones(size, "float32")).numpy() == -2).all()


@pytest.mark.parametrize("can_empty_the_pool", [True, False])
def test_memory_stays_bounded_at_many_sizes(executable, monkeypatch, can_empty_the_pool):
    if not can_empty_the_pool:  # As in TVM 0.14.
        monkeypatch.setattr(vm_streams, "_CLEAR", "no such function")
    machine, largest = VirtualMachine(executable, tvm.rocm()), 100 * 1024
    before = sim.counters()["bytes_in_use"]
    sim.reset_peak()
    for size in range(1024, largest + 1, 1024):
        double_and_negate(machine, size)
    one_run = 3 * 4 * largest
    assert sim.counters()["peak_bytes"] - before <= 4 * one_run


def test_a_repeated_size_finds_its_blocks_in_the_pool(executable):
    machine, x = VirtualMachine(executable, tvm.rocm()), tvm.nd.array(np.ones(9, "f"), tvm.rocm())
    allocations = []
    for _ in range(20):
        machine.run(x)
        allocations.append(sim.counters()["allocations"])
    assert allocations[-1] == allocations[5]
