"""Imports, builds and exports a model. Importing this package imports neither ONNX nor TVM."""
