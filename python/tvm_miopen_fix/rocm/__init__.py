"""ROCm on this machine: architectures, libraries and compile tools. Needs no TVM."""
