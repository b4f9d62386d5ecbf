"""Tables and progress. Names from users' files are always shown as plain text."""

import sys
import time
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from ..library.manifest import Manifest
from ..library.signature import format_shape

_UNWRAPPED_WIDTH = 1000
_SECONDS_BETWEEN_COUNTS = 5.0  # In a log.


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def format_bytes(size: int) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 2**power:
            return f"{size / 2**power:.1f} {unit}"
    return f"{size} B"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: int = 0) -> None:
    """The first `numbers` columns are aligned to the right."""
    columns = [
        Column(header, justify="right" if index < numbers else "left", overflow="fold")
        for index, header in enumerate(headers)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def print_signature(manifest: Manifest) -> None:
    ends = {"input": manifest.inputs, "output": manifest.outputs}
    print_table(
        ("", "Name", "Type", "Shape"),
        [(end, s.name, s.dtype, format_shape(s.shape)) for end in ends for s in ends[end]],
    )


def _printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class Activity:
    """Long work, on standard error: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn("{task.completed}/{task.total}"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._live = self._progress.console.is_interactive
        self._shown: tuple[str, int, int | None] | None = None
        self._logged_at = 0.0

    def __enter__(self) -> "Activity":
        if self._live:
            self._progress.start()
            self._progress.console.show_cursor(True)  # It would stay hidden after a kill.
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._progress.stop()

    def show(self, step: str, done: int = 0, total: int | None = None) -> None:
        if self._shown == (step, done, total):
            return
        is_new = self._shown is None or self._shown[::2] != (step, total)
        if is_new:
            for task in self._progress.task_ids:
                self._progress.remove_task(task)
            self._progress.add_task(step, total=total)
        self._progress.update(self._progress.task_ids[0], completed=done)
        self._shown = (step, done, total)
        is_due = time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_COUNTS
        if not self._live and (is_new or is_due or done == total):
            self._logged_at = time.monotonic()
            # One write, or a line of MIOpen's log could come before the newline.
            sys.stderr.write(f"{step}: {done}/{total}\n" if total else f"{step}...\n")
