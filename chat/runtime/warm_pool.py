"""A pool of threads that gives each job to the one that worked last.

Each thread has a database connection. Taken in turn, as by the standard pool, each would find its cache cold: SQLite
drops a connection's pages whenever another has written.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

_Job = tuple[Future[Any], Callable[[], Any]]


class WarmPool(Executor):
    def __init__(self, most_threads: int, name: str) -> None:
        self._name = name
        self._most_threads = self._unstarted = most_threads
        self._idle: list[SimpleQueue[_Job]] = []  # each thread's inbox, with the warmest last
        self._waiting: deque[_Job] = deque()
        self._lock = threading.Lock()

    @property
    def jobs_waiting(self) -> int:
        return len(self._waiting)

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        job = (future, partial(work, *args, **kwargs))
        with self._lock:
            if self._idle:
                self._idle.pop().put(job)
            elif self._unstarted:
                self._start_thread().put(job)
            else:
                self._waiting.append(job)
        return future

    def wait_until_idle(self) -> None:
        """Call it before the process ends, which does not wait for these threads."""
        while len(self._idle) + self._unstarted < self._most_threads:
            time.sleep(0.01)

    def _start_thread(self) -> SimpleQueue[_Job]:
        inbox: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=self._serve, args=(inbox,), name=self._name, daemon=True).start()
        self._unstarted -= 1
        return inbox

    def _serve(self, inbox: SimpleQueue[_Job]) -> None:
        while True:
            self._do(*inbox.get(), inbox)

    def _do(self, future: Future[Any], work: Callable[[], Any], inbox: SimpleQueue[_Job]) -> None:
        if not future.set_running_or_notify_cancel():
            self._make_available(inbox)
            return
        try:
            settle = partial(future.set_result, work())
        except BaseException as error:
            settle = partial(future.set_exception, error)
        self._make_available(inbox)  # first, so that the job which follows from this one comes here too
        settle()

    def _make_available(self, inbox: SimpleQueue[_Job]) -> None:
        with self._lock:
            if self._waiting:
                inbox.put(self._waiting.popleft())
            else:
                self._idle.append(inbox)
