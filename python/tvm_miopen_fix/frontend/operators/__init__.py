"""Our converters of ONNX operators, one module for each family.

A converter is written once, against `Operation` and `Tensor`. `on_relax` and `on_relay` put the
converters into the two importers. The families in `serial` are for Relax alone.
"""

from . import (  # noqa: F401 - importing a family registers its converters.
    activations,
    arithmetic,
    attention,
    einsum,
    gathering,
    grid_sampling,
    normalization,
    padding,
    pooling,
    quantization,
    quantized_layers,
    rearranging,
    reductions,
    regions,
    resize,
    signals,
)
