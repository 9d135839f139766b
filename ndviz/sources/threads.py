"""Runs a scan's kernels on several threads, and gives their results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

Result = TypeVar("Result")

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


@dataclass(slots=True)
class _Task(Generic[Result]):
    job: Callable[[], Result]
    future: Future[Result]


def in_order(
    jobs: Iterable[tuple[Callable[[], Result], bool]], threads: int, ahead: int
) -> Iterator[Result]:
    """Each job's result, with up to `ahead` jobs taken at once. Close it to drop those waiting.

    Each job comes with whether it must stay on this thread, which is one of the `threads`. The
    others last for this call only, so none is lost in a fork, and no scan waits for another's.
    """
    waiting: deque[_Task[Result]] = deque()
    pool = ThreadPoolExecutor(threads - 1, "ndviz-scan")
    has_threads = True
    try:
        for job, must_stay in jobs:
            if has_threads and not must_stay:
                try:
                    waiting.append(_Task(job, pool.submit(_work, job)))
                except RuntimeError:  # Pyodide has none, and a process can run out of them.
                    has_threads = False
            stays = must_stay or not has_threads
            while waiting and (stays or len(waiting) >= ahead or waiting[0].future.done()):
                yield _take_first(waiting)
            if stays:
                yield job()
        while waiting:
            yield _take_first(waiting)
    finally:
        pool.shutdown(cancel_futures=True)


def _take_first(waiting: deque[_Task[Result]]) -> Result:
    """Until the first result is there, do the jobs that no other thread has begun."""
    for task in waiting:
        if waiting[0].future.done():
            break
        if task.future.cancel():
            task.future = Future()
            try:
                task.future.set_result(_work(task.job))
            except Exception as error:  # Raised in its turn, so that it is always the same one.
                task.future.set_exception(error)
    return waiting.popleft().future.result()


def _work(job: Callable[[], Result]) -> Result:
    with as_worker(), np.errstate(all="ignore"):
        return job()
