"""What `tvm-miopen doctor` looks at. Each check yields findings, and each problem has a fix."""
