"""Mathematical functions that are accurate on AMD GPUs, for the kernels of every TVM version."""
