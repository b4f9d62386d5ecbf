"""Writes the kernels of attention, from the tiles of `tiled`.

docs/dev/attention.md explains them.
"""
