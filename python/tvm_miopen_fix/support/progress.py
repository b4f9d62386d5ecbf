"""Tells whoever watches a long piece of work, such as a compilation, how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes the step, how many of its parts are done, and how many it has if they can be counted.
Watcher = Callable[[str, int, int | None], None]

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Calls `watcher` for each report of the work that this thread does in the block."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def report(step: str, done: int = 0, total: int | None = None) -> None:
    for watcher in _watchers.get():
        watcher(step, done, total)
