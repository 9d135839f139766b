"""Work on other threads: reads that are too long to wait for, and tasks that must not run often."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum
from threading import Lock, Thread, Timer
from time import monotonic
from typing import Any, Generic, TypeVar

from ndviz.sources.source import Progress
from ndviz.widgets.base import error_text

Value = TypeVar("Value")


class JobStatus(Enum):
    """The state of a job. The page gets its value."""

    STOPPED = "stopped"
    """The job has not been started, or it was cancelled."""
    RUNNING = "running"
    FAILED = "failed"
    DONE = "done"


class _Cancelled(Exception):
    """The progress function raises this inside a job that has been cancelled."""


def _try_to_start(thread: Thread) -> bool:
    """Return whether the thread started. Pyodide has no threads, and a process can run out."""
    thread.daemon = True
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


@dataclass(eq=False)
class Job(Generic[Value]):
    """A read that can run in the background, with a progress bar and a way to cancel it."""

    key: Hashable
    """Two jobs with equal keys would give the same value."""
    label: str
    cost: int
    """The job will read this many elements."""
    work: Callable[[Progress], Value]
    is_quick: bool
    """A quick job runs at once, and not in the background."""
    status: JobStatus = JobStatus.STOPPED
    elements_read: int = 0
    value: Value | None = None
    error: Exception | None = None
    is_collected: bool = True
    """This is false from a start in the background until a reply is sure to carry the result."""
    _thread: Thread | None = None
    _status_lock: Lock = field(default_factory=Lock)

    @property
    def is_running(self) -> bool:
        return self.status is JobStatus.RUNNING

    def start(self) -> None:
        """Run the job, unless it is running or done. A quick one is done when this returns."""
        if self.status in (JobStatus.RUNNING, JobStatus.DONE):
            return
        # A run that was cancelled may not have noticed yet.
        self.wait()
        self.elements_read = 0
        self.error = None
        self.status = JobStatus.RUNNING
        if not self.is_quick:
            self.is_collected = False
            self._thread = Thread(target=self._run, name=f"ndviz: {self.label}")
            if _try_to_start(self._thread):
                return
        self._run()

    def cancel(self) -> None:
        # Without the lock, this could overwrite the status of a job that is just ending.
        with self._status_lock:
            if self.is_running:
                self.status = JobStatus.STOPPED

    def wait(self, progress: Progress | None = None) -> None:
        reported = 0
        while self._thread and self._thread.is_alive():
            self._thread.join(0.1)
            if progress:
                newly_read = self.elements_read - reported
                reported += newly_read
                progress(newly_read)

    def finish(self, progress: Progress | None = None) -> Value | None:
        """Run the job to its end and return its value, or raise what it raised."""
        self.start()
        self.wait(progress)
        if self.error:
            raise self.error
        return self.value

    def _run(self) -> None:
        try:
            self.value = self.work(self._advance)
            self._end(JobStatus.DONE)
        except _Cancelled:
            pass
        except Exception as error:
            # The widget shows any library's error. Its traceback would keep the array alive.
            self.error = error.with_traceback(None)
            self._end(JobStatus.FAILED)
        finally:
            # After a keyboard interrupt, the job can then be started again.
            self.cancel()

    def _end(self, status: JobStatus) -> None:
        with self._status_lock:
            self.status = status

    def _advance(self, count: int) -> None:
        if not self.is_running:
            raise _Cancelled
        self.elements_read += count


class Jobs:
    """At most one job of each name. Asking for a different one cancels the one before."""

    def __init__(self) -> None:
        self.by_name: dict[str, Job[Any]] = {}

    def ask(self, name: str, job: Job[Value], *, start: bool = True) -> Job[Value]:
        """Return the job with this name and key. That may be an earlier one, and not `job`."""
        if name not in self.by_name or self.by_name[name].key != job.key:
            self.drop(name)
            self.by_name[name] = job
            if start:
                job.start()
        return self.by_name[name]

    def drop(self, name: str) -> None:
        if job := self.by_name.pop(name, None):
            job.cancel()

    def close(self) -> None:
        for name in list(self.by_name):
            self.drop(name)

    def has_news(self) -> bool:
        """Return whether a job has a result that the page has not been given."""
        jobs = self.by_name.values()
        return any(job.status is JobStatus.DONE and not job.is_collected for job in jobs)

    def collect(self) -> None:
        """Note that a reply has been begun, which will carry the results that are ready."""
        for job in self.by_name.values():
            job.is_collected = not job.is_running

    def unfinished(self) -> list[dict[str, Any]]:
        """Describe the jobs for the page. A job counts as running until its result is collected."""
        described = []
        for name, job in self.by_name.items():
            status = job.status
            if status is JobStatus.DONE:
                if job.is_collected:
                    continue
                status = JobStatus.RUNNING
            described.append(
                {
                    "name": name,
                    "label": job.label,
                    "status": status.value,
                    "share": min(1, job.elements_read / max(1, job.cost)),
                    "error": error_text(job.error) if job.error else "",
                }
            )
        return described


class Throttle:
    """Runs a task at most once in `rest` seconds. One later run serves all calls in between.

    An `eager` throttle runs the task at once if it has rested. Any other always waits first.
    """

    def __init__(self, task: Callable[[], None], rest: float, *, eager: bool = True) -> None:
        self._task: Callable[[], None] | None = task
        self._rest = rest
        self._eager = eager
        self._rested_at = 0.0
        self._timer: Timer | None = None
        self._lock = Lock()

    def __call__(self) -> None:
        with self._lock:
            if self._timer or not self._task:
                return
            delay = self._rest
            if self._eager:
                delay = self._rested_at - monotonic()
            if delay > 0:
                timer = Timer(delay, self._run)
                if _try_to_start(timer):
                    self._timer = timer
                    return
        self._run()

    def close(self) -> bool:
        """Stop for good, and return whether a run was still due."""
        with self._lock:
            timer = self._timer
            self._timer = None
            self._task = None
        if timer:
            timer.cancel()
        return timer is not None

    def _run(self) -> None:
        start = monotonic()
        with self._lock:
            task = self._task
            self._timer = None
            self._rested_at = start + self._rest
        if task:
            task()
        # A slow task rests longer, so that it takes at most a fifth of the time.
        self._rested_at = monotonic() + max(self._rest, 4 * (monotonic() - start))
