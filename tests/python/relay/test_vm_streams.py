"""Default virtual machines of Relay on two streams."""

from support.processes import last_json, run_python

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
