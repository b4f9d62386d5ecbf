"""Converters for Relay alone, where all sizes are fixed and its passes know its own operators."""

from . import (  # noqa: F401 - importing a family registers its converters.
    control_flow,
    filling,
    layers,
    products,
    reshaping,
    selection,
    slicing,
)
