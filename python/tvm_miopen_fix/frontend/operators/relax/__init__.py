"""Converters for Relax alone: those of symbolic shapes, of branches, and of sizes from data."""

from . import (  # noqa: F401 - importing a family registers its converters.
    broadcasting,
    control_flow,
    convolution,
    filling,
    reshaping,
    selection,
    size_checks,
    slicing,
    suppression,
)
