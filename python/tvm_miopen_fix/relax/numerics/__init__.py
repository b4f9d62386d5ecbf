"""Passes that keep results right: float32 inside half precision, and indices in range."""
