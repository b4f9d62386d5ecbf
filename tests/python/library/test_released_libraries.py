"""Libraries that released versions compiled under their simulator still open and are right."""

import numpy as np
import onnx.parser
import pytest
import tvm
from onnx.reference import ReferenceEvaluator

import tvm_miopen_fix
from support.onnx_models import random_array
from support.released import RELEASED, released_library
from tvm_miopen_fix.tools.profiling.profile import profile_calls
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    file = tmp_path_factory.mktemp("released") / "model.so"
    file.write_bytes(released_library(installed_generation().name))
    return file


def random_inputs(seed):
    return {"x": random_array(2, 2, 10, 10, seed=seed), "m": random_array(3, 4, seed=seed)}


def assert_right(outputs, inputs):
    model = onnx.parser.parse_model((RELEASED / "model.onnxtxt").read_text())
    for actual, expected in zip(outputs, ReferenceEvaluator(model).run(None, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_in_a_session(library):
    with tvm_miopen_fix.Session(library, replay=True) as session:
        for inputs in map(random_inputs, range(4)):  # Enough for a graph to be replayed.
            outputs = session.run(inputs)
            assert list(outputs) == ["features", "scores"]
            assert_right(outputs.values(), inputs)


@pytest.mark.skipif(installed_generation() is RELAY, reason="It is a Relax library")
def test_one_from_the_oldest_tvm_that_has_relax(tmp_path):
    (tmp_path / "model.so").write_bytes(released_library("relax_0_25"))
    with tvm_miopen_fix.Session(tmp_path / "model.so") as session:
        assert_right(session.run(random_inputs(0)).values(), random_inputs(0))


def test_in_a_profile(library):
    with tvm_miopen_fix.Session(library) as session:
        calls = profile_calls(session, {k: v.shape for k, v in random_inputs(0).items()}, 1)
    assert {"convolution", "kernel"} <= {call.kind for call in calls}
    assert not any(call.nodes or call.launches or call.flop for call in calls)


def test_with_tvms_own_loader(library):
    module, device, inputs = tvm.runtime.load_module(str(library)), tvm.rocm(), random_inputs(0)
    if installed_generation() is RELAY:
        from tvm.contrib.graph_executor import GraphModule

        graph = GraphModule(module["default"](device))
        graph.run(**inputs)
        outputs = map(graph.get_output, range(graph.get_num_outputs()))
    else:
        from tvm.runtime.vm import VirtualMachine

        tensors = [tvm.runtime.tensor(array, device) for array in inputs.values()]
        outputs = VirtualMachine(module, device)["main"](*tensors)
    assert_right([output.numpy() for output in outputs], inputs)
