"""Checking a compiled library against ONNX Runtime."""
