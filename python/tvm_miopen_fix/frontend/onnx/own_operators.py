"""The names of the operators that this package adds to ONNX models."""

DOMAIN = "tvm_miopen_fix"
# Gives its first input, if the second is true. That one is computed from sizes alone.
CHECK_SIZES = "CheckSizes"
