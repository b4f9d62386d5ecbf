"""Inputs for a check where the user gives none."""

from collections.abc import Sequence

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ...library.signature import Shapes, TensorSpec
from ...support.arrays import Array


def seeded_inputs(specs: Sequence[TensorSpec], shapes: Shapes, seed: int) -> dict[str, Array]:
    """Reals of both signs, bytes of any value, and 0 or 1 for what may be an index or a mask."""
    random = np.random.default_rng(seed)

    def draw(dtype: str, shape: Sequence[int]) -> Array:
        if "float" in dtype:
            return np.asarray(random.standard_normal(shape))
        return np.asarray(random.integers(256 if dtype in ("int8", "uint8") else 2, size=shape))

    return {spec.name: draw(spec.dtype, shapes[spec.name]).astype(spec.dtype) for spec in specs}
