"""From an ONNX model to a library, and from a library to results, on both TVM generations.

This is the machinery of the `tvm-miopen` command. The library's format is stable; these
functions are not part of the public interface.
"""
