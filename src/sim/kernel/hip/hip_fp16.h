// MIOpen's kernels include this; hip_dialect.h has what they need from it.
