"""Converts a model to Relay, for TVM 0.14 to 0.19."""
