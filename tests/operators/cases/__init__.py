from . import (  # noqa: F401
    detection,
    elementwise,
    indexing,
    layers,
    normalization,
    pooling,
    quantization,
    reductions,
    resizing,
    sampling,
    sequences,
)
