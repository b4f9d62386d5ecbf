"""ONNX's own tests of Conv and ConvTranspose, side by side in one model."""

import importlib

import numpy as np
import onnx.compose
import pytest
from onnx import helper
from onnx.backend.test.case import node as node_cases

from support import miopen_log
from support.onnx_deployment import compile_and_run


def generate_cases():
    """Importing a generator runs it. `collect_testcases` would run those of all operators."""
    for operator in ("conv", "convtranspose"):
        importlib.import_module(f"{node_cases.__name__}.{operator}")
    return {case.name: case for case in node_cases._NodeTestCases}


CASES = generate_cases()


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    graph, inputs = helper.make_graph([], "cases", [], []), {}
    for name, case in CASES.items():
        part = onnx.compose.add_prefix_graph(case.model.graph, f"{name}.")
        graph.MergeFrom(part)
        ((arrays, _),) = case.data_sets
        inputs.update(zip((value.name for value in part.input), arrays, strict=True))
    model = helper.make_model(graph, opset_imports=case.model.opset_import)
    return compile_and_run(model, inputs, tmp_path_factory.mktemp("node_cases"))


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_onnxs(name, deployed):
    ((_, (expected,)),) = CASES[name].data_sets
    actual = deployed.outputs[f"{name}.{CASES[name].model.graph.output[0].name}"]
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_miopen_ran_them_all(deployed):
    assert len(CASES) >= 17
    assert [decision.reason for decision in deployed.decisions] == [None] * len(CASES)
    assert miopen_log.convolutions(deployed.log) == len(CASES)
