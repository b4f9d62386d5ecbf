"""A model whose library differs between architectures, and the check of its results."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from .onnx_models import parse_model, random_array


def _waves(step, *shape):
    """By a formula, since a stored library has these weights, and NumPy's generators may change."""
    return (np.sin(step * np.arange(np.prod(shape)) ** 2) / 8).astype("float32").reshape(shape)


IMAGE = random_array(2, 8, 6, 6)
WEIGHTS = {
    "filters": _waves(1, 16, 8, 3, 3),
    "bias": _waves(0.7, 16),
    "matrix": _waves(0.3, 256, 8),
}


def model():
    """gfx942 runs its convolution channels-last, and its softmax takes waves of 64 lanes."""
    graph = """(float[2, 8, 6, 6] x) => (float[2, 8] y) {
        sums = Conv(x, filters, bias)
        features = Relu(sums)
        flat = Flatten(features)
        scores = MatMul(flat, matrix)
        y = Softmax(scores)
    }"""
    return parse_model(graph, **WEIGHTS)


def assert_right(y):
    (expected,) = ReferenceEvaluator(model()).run(None, {"x": IMAGE})
    np.testing.assert_allclose(np.reshape(y, expected.shape), expected, rtol=1e-4, atol=1e-6)
