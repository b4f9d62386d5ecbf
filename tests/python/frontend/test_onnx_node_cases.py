"""ONNX's own node tests. NODE_CASES=all runs them all, and not a sample."""

import os
from collections import Counter

import numpy as np
import pytest

from operators import node_cases, refused_node_cases
from operators.manual import documented_operators
from support import miopen_log
from support.onnx_deployment import compile_and_run
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

ON_RELAY = installed_generation() is RELAY
STRIDE = 1 if os.environ.get("NODE_CASES") == "all" else 12
# The stored results are one draw of random numbers, or the inputs are no tensors.
NOT_COMPARABLE = {"Bernoulli", "Optional", "OptionalGetElement", "OptionalHasElement"}


@pytest.fixture(scope="module")
def cases():
    operators = {
        name
        for (domain, name), on_relay in documented_operators().items()
        if not domain and (on_relay or not ON_RELAY)
    }
    return node_cases.collect(operators - NOT_COMPARABLE)


def test_all_are_right_but_those_that_may_be_refused(cases, tmp_path):
    sample = cases[::STRIDE]
    verdicts = node_cases.verdicts(sample, tmp_path)
    ordinary = Counter(verdicts[case.name][0] for case in sample if case.has_ordinary_types)
    print(f"Of ordinary types: {ordinary}. In all: {Counter(v for v, _ in verdicts.values())}")
    assert {name: v for name, v in verdicts.items() if v[0] in ("wrong", "unclear")} == {}
    refused = {c.name for c in sample if c.has_ordinary_types and verdicts[c.name][0] == "refused"}
    assert refused <= (refused_node_cases.ON_RELAY if ON_RELAY else refused_node_cases.ON_RELAX)
    assert ordinary["right"] > 40


def test_miopen_runs_every_convolution(cases, tmp_path):
    chosen = [case for case in cases if case.operator in ("Conv", "ConvTranspose")]
    deployed = compile_and_run(*node_cases.side_by_side(chosen), tmp_path)
    for case in chosen:
        actual = deployed.outputs[case.model.graph.output[0].name]
        np.testing.assert_allclose(actual, case.expected[0], rtol=1e-5, strict=True)
    assert len(chosen) >= 17
    assert [decision.reason for decision in deployed.decisions] == [None] * len(chosen)
    assert miopen_log.convolutions(deployed.log) == len(chosen)
