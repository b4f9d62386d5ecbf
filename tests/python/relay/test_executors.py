"""Each of Relay's executors, after export and reload in a new process."""

import numpy as np
import pytest
import tvm
from tvm import relay

import tvm_miopen_fix  # noqa: F401
from support.processes import last_json, run_python
from support.relay_models import PLAIN_TARGET, build, random, run_on_cpu, small_network

PROGRAM = """
    import json
    from pathlib import Path
    import tvm
    from tvm.contrib.graph_executor import GraphModule
    from tvm.runtime.vm import Executable, VirtualMachine
    import tvm_miopen_fix
    from support.relay_models import random

    device = tvm.rocm()
    graph = GraphModule(tvm.runtime.load_module("graph.so")["default"](device))
    graph.run(x=random(1, 3, 8, 8))
    results = {"graph": graph.get_output(0).numpy().tolist()}
    results["seconds"] = graph.module.time_evaluator("run", device, number=3)().mean
    results["finds_by_graph"] = tvm_miopen_fix.stats()["finds"]

    code = bytearray(Path("vm.code").read_bytes())
    machine = VirtualMachine(Executable.load_exec(code, tvm.runtime.load_module("vm.so")), device)
    results["vm"] = [machine.run(random(batch, 3, 8, 8)).numpy().tolist() for batch in (1, 3, 1)]
    results["finds"] = tvm_miopen_fix.stats()["finds"]
    print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    build(small_network()).export_library(folder / "graph.so")
    any_batch = tvm.IRModule.from_expr(small_network(relay.Any()))
    code, library = relay.vm.compile(any_batch, PLAIN_TARGET).save()
    library.export_library(folder / "vm.so")
    (folder / "vm.code").write_bytes(code)
    return last_json(run_python(PROGRAM, cwd=folder))


def expected(batch):
    return run_on_cpu(small_network(batch), random(batch, 3, 8, 8))


def test_graph_executor(results):
    np.testing.assert_allclose(results["graph"], expected(1), rtol=1e-4, atol=1e-6)


def test_time_evaluator_adds_no_find(results):
    assert results["seconds"] > 0
    assert results["finds_by_graph"] == 2


def test_virtual_machine_with_any_batch(results):
    for y, batch in zip(results["vm"], (1, 3, 1), strict=True):
        np.testing.assert_allclose(y, expected(batch), rtol=1e-4, atol=1e-6)
    assert results["finds"] == 4
