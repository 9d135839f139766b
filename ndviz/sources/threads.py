"""Runs a scan's kernels on several threads, and gives their results in order."""

import _thread
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from math import ceil
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")
_Task = tuple[Callable[[], Any], Future[Any]]

limit: int | None = None
"""What `options(threads=)` set."""

_this_thread = threading.local()


def thread_count() -> int:
    """How many threads a scan that starts here may use."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    if limit:
        return limit
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    return min(cores, _container_cores() or cores)


@cache
def _container_cores() -> int | None:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return ceil(int(quota) / int(period))
    except (OSError, ValueError):  # There is no such file, or the quota is "max".
        return None


@contextmanager
def as_worker() -> Iterator[None]:
    """Scans in here stay on this thread, since other threads already share the work."""
    was_worker, _this_thread.is_worker = getattr(_this_thread, "is_worker", False), True
    try:
        yield
    finally:
        _this_thread.is_worker = was_worker


def in_order(
    jobs: Iterable[tuple[Callable[[], Result], bool]], threads: int, ahead: int
) -> Iterator[Result]:
    """Each job's result, with up to `ahead` jobs taken at once. Close it to drop those waiting.

    Each job comes with whether it must stay on this thread, which is one of the `threads`. The
    others last for this call only, so none is lost in a fork, and no scan waits for another's.
    """
    waiting: deque[Future[Result]] = deque()
    tasks: SimpleQueue[_Task | None] = SimpleQueue()
    ends: list[threading.Event] = []
    wanted = threads - 1
    try:
        for job, must_stay in jobs:
            if not must_stay:
                waiting.append(Future())
                tasks.put((job, waiting[-1]))
                try:
                    ends += [_start_worker(tasks)] if len(ends) < wanted else []
                except RuntimeError:  # Pyodide has no threads, and a process can run out of them.
                    wanted = 0
            while waiting and (must_stay or not ends or len(waiting) >= ahead or waiting[0].done()):
                yield _take_first(waiting, tasks)
            if must_stay:
                yield job()
        while waiting:
            yield _take_first(waiting, tasks)
    finally:
        for future in waiting:
            future.cancel()
        for _ in range(threads):
            tasks.put(None)
        for end in ends if waiting else ():  # No job may outlive the scan.
            end.wait()


def _start_worker(tasks: SimpleQueue[_Task | None]) -> threading.Event:
    """Gives what is set at its end. To wait for a `Thread` to start costs a tenth of a picture."""
    end = threading.Event()

    def serve() -> None:
        try:
            while task := tasks.get():
                _run(*task, BaseException)
                del task  # It holds a view of the user's array.
        finally:
            end.set()

    _thread.start_new_thread(serve, ())
    return end


def _take_first(waiting: deque[Future[Result]], tasks: SimpleQueue[_Task | None]) -> Result:
    """Until the first result is there, do the jobs that no other thread has begun."""
    with suppress(Empty):
        while not waiting[0].done() and (task := tasks.get_nowait()):
            _run(*task, Exception)
    result = waiting[0].result()
    waiting.popleft()
    return result


def _run(job: Callable[[], Any], future: Future[Any], kept: type[BaseException]) -> None:
    """An error of the `kept` kind is raised in its turn, so that it is always the same one."""
    if future.set_running_or_notify_cancel():
        try:
            with as_worker(), np.errstate(all="ignore"):
                future.set_result(job())
        except kept as error:
            future.set_exception(error)
