"""Runs work on all cores, also once the program's main thread has returned.

From then on `ThreadPoolExecutor` can be neither imported nor used, though a service may run on.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

_SPARE_THREADS = 2  # They keep the cores busy while others wait for Python's lock or for a linker.


class ThreadPool(Executor):
    """Takes the place of `ThreadPoolExecutor`, for one thread that submits and then shuts down."""

    def __init__(self) -> None:
        self._waiting = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._futures: list[Future[Any]] = []
        self._threads: list[threading.Thread] = []

    def submit(self, work: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        self._futures.append(future := Future[Any]())
        self._waiting.put((future, partial(work, *given, **named)))
        if len(self._threads) < len(os.sched_getaffinity(0)) + _SPARE_THREADS:
            (thread := threading.Thread(target=self._work)).start()
            self._threads.append(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._waiting.put(None)
        for future in self._futures if cancel_futures else ():
            future.cancel()
        for thread in self._threads if wait else ():
            thread.join()

    def _work(self) -> None:
        for future, work in iter(self._waiting.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
        self._waiting.put(None)  # For the next thread.
