from . import (  # noqa: F401
    detection,
    elementwise,
    indexing,
    layers,
    normalization,
    onnx_runtime,
    pooling,
    quantization,
    reductions,
    resizing,
    sampling,
    sequences,
)
