"""Converts a model to Relax, for TVM 0.25 and later."""
