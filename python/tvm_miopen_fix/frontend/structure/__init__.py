"""Converters of the operators that make or change shapes, and of branches and loops."""

from . import (  # noqa: F401 - importing a module registers its converters.
    broadcasting,
    control_flow,
    convolution,
    filling,
    reshaping,
    sequences,
    slicing,
)
