"""Operators that take several steps, or whose sizes depend on data. They are for Relax alone."""

from . import (  # noqa: F401 - importing a family registers its converters.
    random_numbers,
    recurrent,
    scans,
    scattering,
    selection,
    sorting,
    suppression,
)
