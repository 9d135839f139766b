"""Runs the jobs of a scan on several threads, and gives their results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from math import ceil
from pathlib import Path
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

limit: int | None = None
"""The number of threads that `options(threads=)` set."""

_this_thread = threading.local()


def thread_count() -> int:
    """Return how many threads a scan that starts on this thread may use."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    if limit:
        return limit
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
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
    """Keep any scan in this block on this thread, since other threads already share the work."""
    was_worker = getattr(_this_thread, "is_worker", False)
    _this_thread.is_worker = True
    try:
        yield
    finally:
        _this_thread.is_worker = was_worker


def in_order(
    jobs: Iterable[tuple[Callable[[], Result], bool]], threads: int, ahead: int
) -> Iterator[Result]:
    """Yield each job's result, with up to `ahead` jobs under way at once.

    Each job comes with a flag that says whether it must run on the calling thread. Closing the
    iterator cancels the jobs that have not begun, and waits for the others.
    """
    # Each scan has a pool of its own, so a fork loses no thread, and no scan waits for another.
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    can_start_threads = True
    try:
        for job, must_stay in jobs:
            if can_start_threads and not must_stay:
                try:
                    pending.append(pool.submit(_run_as_worker, job))
                except RuntimeError:  # Pyodide has no threads, and a process can run out of them.
                    can_start_threads = False
            if must_stay or not can_start_threads:
                yield from _oldest_results(pending, leave=0)
                yield job()
            else:
                yield from _oldest_results(pending, leave=ahead - 1)
        yield from _oldest_results(pending, leave=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _oldest_results(pending: deque[Future[Result]], leave: int) -> Iterator[Result]:
    while len(pending) > leave:
        yield pending.popleft().result()


def _run_as_worker(job: Callable[[], Result]) -> Result:
    # NumPy's error settings belong to a thread, so the caller's do not reach this one.
    with as_worker(), np.errstate(all="ignore"):
        return job()
