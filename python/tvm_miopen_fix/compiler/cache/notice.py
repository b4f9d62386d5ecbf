"""Says on standard error why a start takes long, in few enough lines for a log."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_QUIET_SECONDS = 3
_SECONDS_BETWEEN_LINES = 10
_TICK_SECONDS = 0.5


class CompileNotice:
    """Watches the block that compiles one model. A quick one says nothing."""

    def __init__(
        self, model: str, architecture: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._task = f"compiling {model} for {architecture}"
        self._clock = clock
        self._start = self._said_at = clock()
        self._step = self._said_step = ""
        self._has_count = self._said_count = False
        self._lock, self._over = threading.Lock(), threading.Event()
        # Some steps report nothing for a long time.
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> "CompileNotice":
        self._ticker.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._over.set()
        self._ticker.join()
        if self._said_step and failure is None:
            say(f"finished {self._task} in {self._clock() - self._start:.0f} s")

    def show(self, step: str, done: int = 0, total: int | None = None) -> None:
        """Takes a report of `support.progress`."""
        with self._lock:
            self._step = f"{step} {done}/{total}" if total else step
            self._has_count = bool(total)
        self._say_if_due()

    def _tick(self) -> None:
        while not self._over.wait(_TICK_SECONDS):
            self._say_if_due()

    def _say_if_due(self) -> None:
        with self._lock:
            now = self._clock()
            is_first = not self._said_step or (self._has_count and not self._said_count)
            is_due = is_first or now - self._said_at >= _SECONDS_BETWEEN_LINES
            if is_due and now - self._start >= _QUIET_SECONDS and self._step != self._said_step:
                why = "" if self._said_step else " (only on first use)"
                say(f"{self._task}{why}: {self._step}")
                self._said_at, self._said_step = now, self._step
                self._said_count |= self._has_count


def say(text: str) -> None:
    with suppress(AttributeError, OSError, ValueError):  # A service may have no standard error.
        sys.stderr.write(f"tvm-miopen: {text}\n")
        sys.stderr.flush()
