"""What Relax and Relay share about matrix products."""

# Exported libraries call this by name, with (a, b, y, transpose_a, transpose_b). Relax puts y last.
MATMUL_FUNCTION = "tvm_miopen_fix.matmul"
