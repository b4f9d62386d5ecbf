"""ONNX's own node tests. NODE_CASES=all runs them all, and not a sample."""

import os
from collections import Counter
from fnmatch import fnmatch

import numpy as np
import onnx_ir
import pytest

from operators import node_cases, refused_node_cases
from operators.manual import documented_operators
from support import miopen_log
from support.onnx_deployment import compile_and_run
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

ON_RELAY = installed_generation() is RELAY
STRIDE = 1 if os.environ.get("NODE_CASES") == "all" else 17
SUPPORTED = {key for key, on_relay in documented_operators().items() if on_relay or not ON_RELAY}
MAY_BE_REFUSED = refused_node_cases.ON_RELAY if ON_RELAY else refused_node_cases.ON_RELAX


@pytest.fixture(scope="module")
def cases():
    return node_cases.collect()


def is_supported(case):
    nodes = onnx_ir.from_proto(case.model).graph.all_nodes()
    operators = {(node.domain, node.op_type) for node in nodes}
    return case.has_ordinary_types and operators <= SUPPORTED


def test_each_is_right_or_refused_by_name(cases, tmp_path, capfd):
    sample = cases[::STRIDE]
    verdicts = node_cases.verdicts(sample, tmp_path)
    supported = {case.name: verdicts[case.name] for case in sample if is_supported(case)}
    printed = capfd.readouterr().err
    for title, found in (("Supported", supported), ("All", verdicts)):
        print(f"{title}: {Counter(verdict for verdict, _ in found.values())}")
    assert {name: v for name, v in verdicts.items() if v[0] in ("wrong", "unclear")} == {}
    refused = {name: reason for name, (v, reason) in supported.items() if v == "refused"}
    for name, reason in refused.items():
        assert any(fnmatch(name, pattern) for pattern in MAY_BE_REFUSED), reason
    assert len(supported) - len(refused) > 40
    assert ".cc:" not in printed  # TVM's log names its source files.


def test_miopen_runs_every_convolution(cases, tmp_path):
    chosen = [case for case in cases if case.operator in ("Conv", "ConvTranspose")]
    deployed = compile_and_run(*node_cases.side_by_side(chosen), tmp_path)
    for case in chosen:
        actual = deployed.outputs[case.model.graph.output[0].name]
        np.testing.assert_allclose(actual, case.expected[0], rtol=1e-5, strict=True)
    assert len(chosen) >= 17
    assert [decision.reason for decision in deployed.decisions] == [None] * len(chosen)
    assert miopen_log.convolutions(deployed.log) == len(chosen)
