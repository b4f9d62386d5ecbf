"""The self-test's model of reductions, and its right results by NumPy.

Each spans several wavefronts, which meet in shared memory. The float16 data is such that a sum
kept in float16 would overflow.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...support.arrays import Array

MODEL = """<ir_version: 8, opset_import: ["" : 17]>
reductions (float[3, 1000] rows, float16[1, 2, 32, 32] image, float16[2, 1024] tokens) => (
    float[3, 1] sum, float[3, 1] max, float[3, 1000] running_sum, float[3, 1000] row_norm,
    float16[1, 2, 1, 1] pool, float16[1, 2, 32, 32] instance_norm, float16[2, 1024] layer_norm
) {
    sum = ReduceSum(rows, axes)
    max = ReduceMax<axes = [1]>(rows)
    running_sum = CumSum(rows, axis)
    row_norm = LayerNormalization(rows, row_scale)
    pool = GlobalAveragePool(image)
    instance_norm = InstanceNormalization(image, channel_scale, channel_bias)
    layer_norm = LayerNormalization(tokens, token_scale)
}"""
CONSTANTS: dict[str, Array] = {
    "axes": np.array([1], "int64"),
    "axis": np.array(1, "int64"),
    "row_scale": np.ones(1000, "float32"),
    "channel_scale": np.ones(2, "float16"),
    "channel_bias": np.zeros(2, "float16"),
    "token_scale": np.ones(1024, "float16"),
}


@dataclass(frozen=True)
class Reduction:
    topic: str
    input: str
    output: str
    reference: Callable[[Array], Array]


def seeded_inputs() -> dict[str, Array]:
    random = np.random.default_rng(0)
    return {
        "rows": random.normal(1, 1, (3, 1000)).astype("float32"),
        "image": random.normal(100, 30, (1, 2, 32, 32)).astype("float16"),
        "tokens": random.normal(100, 30, (2, 1024)).astype("float16"),
    }


def _normalised(x: Array, *axes: int) -> Array:
    centred = x - x.mean(axes, keepdims=True)
    return np.asarray(centred / np.sqrt(x.var(axes, keepdims=True) + 1e-5))


REDUCTIONS = (
    Reduction("sum", "rows", "sum", lambda x: x.sum(1, keepdims=True)),
    Reduction("maximum", "rows", "max", lambda x: x.max(1, keepdims=True)),
    Reduction("cumulative sum", "rows", "running_sum", lambda x: x.cumsum(1)),
    Reduction("layer norm", "rows", "row_norm", lambda x: _normalised(x, 1)),
    Reduction("float16 global pool", "image", "pool", lambda x: x.mean((2, 3), keepdims=True)),
    Reduction("float16 instance norm", "image", "instance_norm", lambda x: _normalised(x, 2, 3)),
    Reduction("float16 layer norm", "tokens", "layer_norm", lambda x: _normalised(x, 1)),
)
