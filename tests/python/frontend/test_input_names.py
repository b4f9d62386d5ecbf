"""Inputs may have any name that ONNX allows."""

import numpy as np
import pytest

from support.onnx_models import parse_model, random_array, rename
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions

# Relay's names for weights and kernels, names that become one identifier, and awkward text.
NAMES = ["p1", "p0", "p0_", "tvmgen_default_fused_add", "a.b", "a_b", "0", "n", 'é "x"\\ \t/:图']


@pytest.mark.parametrize("unread", [[], ["p2"]])
def test_each_input_reaches_its_own_operator(unread, tmp_path):
    count = len(NAMES)
    inputs = ", ".join(f"float[n, 3] x{i}" for i in range(len(unread) + count))
    outputs = ", ".join(f"float[n, 3] y{i}" for i in range(count))
    nodes = " ".join(f"y{i} = Add(x{i + len(unread)}, w{i})" for i in range(count))
    weights = {f"w{i}": random_array(3, seed=i) for i in range(count)}
    model = parse_model(f"({inputs}) => ({outputs}) {{ {nodes} }}", **weights)
    rename(model, **{f"x{i}": name for i, name in enumerate(unread + NAMES)})
    build_library(model, tmp_path / "model.so", CompileOptions(device="cpu"))

    feeds = {name: random_array(1, 3, seed=i) for i, name in enumerate(unread + NAMES)}
    results = Session(tmp_path / "model.so").run(feeds)
    for i, name in enumerate(NAMES):
        np.testing.assert_array_equal(results[f"y{i}"], feeds[name] + weights[f"w{i}"])
