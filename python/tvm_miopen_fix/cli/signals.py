"""Ends a command at once on Ctrl-C or SIGTERM, quietly, and leaves nothing behind.

A KeyboardInterrupt would not do. Python raises it only once a search of minutes has returned, and
inside TVM's compiler it becomes another error or a crash.
"""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

import psutil

from ..support.files import remove_temporary_folders, temporary_folder

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CHILDREN_MAY_TAKE_SECONDS = 2.0
_stopping = threading.RLock()


@contextmanager
def stopping_on_signals(*, with_children_files: bool) -> Iterator[None]:
    """Keeps temporary files in one folder, which a signal removes before it ends the process.

    Args:
        with_children_files: Also those of other programs and of C libraries. Not where MIOpen
            runs, which may keep its caches under TMPDIR.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as undo:
        # The main thread may be in C++ for minutes, so another one is told of the signal too.
        reader, writer = os.pipe2(os.O_CLOEXEC)
        os.set_blocking(writer, False)
        threading.Thread(target=_stop_when_told, args=(reader,), daemon=True).start()
        undo.callback(os.close, writer)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in _SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                undo.callback(signal.signal, number, signal.signal(number, _stop))

        folder = str(undo.enter_context(temporary_folder()))
        undo.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = folder
        if with_children_files:
            undo.callback(_set_tmpdir, os.environ.get("TMPDIR"))
            _set_tmpdir(folder)
        yield


def _set_tmpdir(folder: str | None) -> None:
    os.environ.pop("TMPDIR", None)
    if folder is not None:
        os.environ["TMPDIR"] = folder


def _stop_when_told(reader: int) -> None:
    with open(reader, "rb", buffering=0) as numbers:
        while number := numbers.read(1):
            if number[0] in _SIGNALS:
                _stop(number[0])


def _stop(number: int, _frame: object = None) -> NoReturn:
    with _stopping:  # Whichever thread comes second waits here for the end.
        try:
            if os.isatty(2):
                os.write(2, b"\r\x1b[K")  # Clears the progress bar.
            for stream in (1, 2):  # What is stopped next may complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            _stop_children()
            remove_temporary_folders()
        finally:
            os._exit(128 + number)


def _stop_children() -> None:
    """SIGTERM lets a compiler remove its own temporary files."""
    children = psutil.Process().children(recursive=True)
    deadline = time.monotonic() + _CHILDREN_MAY_TAKE_SECONDS
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                stop(child)
        # `wait_procs` would reap them, and the main thread would take that for their success.
        while any(map(_is_running, children)) and time.monotonic() < deadline:
            time.sleep(0.01)


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
