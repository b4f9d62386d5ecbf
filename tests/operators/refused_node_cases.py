"""Patterns for ONNX's node tests of supported operators and types that may be refused."""

_ON_BOTH = {
    *(f"training_dropout{end}" for end in ("", "_default", "_default_mask", "_mask")),
}
ON_RELAX = _ON_BOTH | {
    "gemm_high_rank_transpose",
    "loop11",  # The number of its steps is an input.
    "scan_sum",  # Scan of operator set 8.
    *("scatter_elements_mean", "scatter_elements_mean_integer"),
    *("scatternd_mean", "scatternd_mean_integer"),
    *("unique_not_sorted_with_axis", "unique_sorted_with_axis", "unique_sorted_with_axis_3d"),
    "unique_sorted_with_negative_axis",
}
ON_RELAY = _ON_BOTH
