"""Reads an ONNX model and brings it into one plain form. Needs no TVM."""
