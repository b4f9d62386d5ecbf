"""Runs work on all cores, also once the program's main thread has returned.

From then on `ThreadPoolExecutor` can be neither imported nor used, though a service may run on.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


class ThreadPool(Executor):
    """Takes the place of `ThreadPoolExecutor`, for one thread that submits a few long tasks."""

    def __init__(self) -> None:
        self._turn = threading.Semaphore(len(os.sched_getaffinity(0)))
        self._tasks: list[tuple[threading.Thread, Future[Any]]] = []

    def submit(self, work: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            with self._turn:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work(*given, **named))
                    except BaseException as error:
                        future.set_exception(error)

        (thread := threading.Thread(target=run)).start()
        self._tasks.append((thread, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _, future in self._tasks if cancel_futures else ():
            future.cancel()
        for thread, _ in self._tasks if wait else ():
            thread.join()
