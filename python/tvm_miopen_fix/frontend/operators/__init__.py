"""Our converters of ONNX operators, one module for each family.

A converter is written once, against `Operation` and `Tensor`, and entered into the registry with
`converts`. `relax` and `relay` have those that only one generation of TVM uses.
"""

from . import (  # noqa: F401 - importing a family registers its converters.
    activations,
    arithmetic,
    attention,
    einsum,
    embeddings,
    fused_layers,
    gathering,
    gemm,
    grid_sampling,
    losses,
    microsoft_attention,
    normalization,
    overflow,
    packed_weights,
    padding,
    pooling,
    quantization,
    quantized_layers,
    random_numbers,
    rearranging,
    recurrent,
    reductions,
    regions,
    resize,
    scans,
    scattering,
    sequences,
    signals,
    sorting,
)
