"""Converters of the operators that make or change shapes, and of branches and loops."""

from . import broadcasting, control_flow, convolution, filling, reshaping, sequences, slicing

__all__ = [
    "broadcasting",
    "control_flow",
    "convolution",
    "filling",
    "reshaping",
    "sequences",
    "slicing",
]
