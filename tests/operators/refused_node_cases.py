"""ONNX's node tests of supported types that may be refused. Every other one must be right."""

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
ON_RELAY = _ON_BOTH | {
    # Relay's release of onnx stores their bfloat16 as uint16.
    *("cast_BFLOAT16_to_FLOAT", "castlike_BFLOAT16_to_FLOAT", "castlike_FLOAT_to_BFLOAT16"),
    "lstm_with_peepholes",  # It has sequence_lens.
    # Relay's importer takes a size of 0 for one that is not known.
    *(f"reduce_{name}_empty_set" for name in ("l1", "l2", "log_sum", "log_sum_exp", "max", "min")),
    *(f"reduce_{name}_empty_set" for name in ("prod", "sum", "sum_square")),
    *("reduce_sum_empty_set_non_reduced_axis_zero", "tril_zero", "triu_zero"),
}
