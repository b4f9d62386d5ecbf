"""Whole networks at their usual sizes, after export and reload, against ONNX Runtime's CPU."""

import numpy as np
import onnxruntime
import pytest

import networks
from support import miopen_log
from support.onnx_deployment import compile_and_run

TOLERANCE = 1e-3


def error(actual, expected):
    return np.max(np.abs(actual - expected) / (1 + np.abs(expected)))


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_network(name, tmp_path):
    model = networks.NETWORKS[name]()
    size = model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value
    image, other_image = (networks.photograph(subject, size) for subject in ("coffee", "chelsea"))
    convolutions = networks.convolutions(model)

    decisions, outputs, log = compile_and_run(model, {"x": image}, tmp_path)

    (actual,) = outputs.values()
    cpu = onnxruntime.InferenceSession(model.SerializeToString())
    (expected,), (for_other_image,) = (cpu.run(None, {"x": x}) for x in (image, other_image))
    print(
        f"\n{name} at {size}x{size}: {miopen_log.convolutions(log)} convolutions on MIOpen, "
        f"{miopen_log.finds(log)} Finds, error {error(actual, expected):.0e}"
    )
    assert actual.shape == expected.shape
    assert error(actual, expected) < TOLERANCE
    assert error(actual, for_other_image) > 50 * TOLERANCE
    assert [decision.reason for decision in decisions] == [None] * len(convolutions)
    assert miopen_log.convolutions(log) == len(convolutions)
    assert miopen_log.finds(log) == len(set(convolutions))
