"""Converters for Relax alone: those of symbolic shapes, of branches, and of several launches."""

from . import (  # noqa: F401 - importing a family registers its converters.
    broadcasting,
    control_flow,
    convolution,
    filling,
    random_numbers,
    recurrent,
    reshaping,
    scans,
    scattering,
    selection,
    slicing,
    sorting,
    suppression,
)
