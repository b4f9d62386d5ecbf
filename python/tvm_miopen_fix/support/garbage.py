"""Spares work that makes millions of small objects most of Python's garbage collections."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 200_000  # Between two collections. Python's own threshold is 700 or 2,000.


@contextmanager
def collecting_rarely() -> Iterator[None]:
    before = gc.get_threshold()
    if not 0 < before[0] < _NEW_OBJECTS:  # Collection is off, or another thread is in this block.
        yield
        return
    gc.set_threshold(_NEW_OBJECTS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
