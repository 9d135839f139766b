"""Work on other threads: reads too long to wait for, and tasks that must not run too often."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Lock, Thread, Timer
from time import monotonic
from typing import Any, Generic, TypeVar

from ndviz.sources.source import Progress
from ndviz.widgets.base import error_text

Value = TypeVar("Value")


class _Cancelled(Exception):
    pass


def _has_started(thread: Thread) -> bool:
    """Pyodide has no threads, and a process can run out of them. The caller then does the work."""
    thread.daemon = True
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


@dataclass(eq=False)
class Job(Generic[Value]):
    key: Hashable
    label: str
    cost: int
    """How many values it will read."""
    work: Callable[[Progress], Value]
    is_quick: bool
    """Whether it runs at once, rather than behind, with progress and a way to cancel."""
    status: str = "stopped"
    """Or "running", "failed" or "done"."""
    read: int = 0
    value: Value | None = None
    error: Exception | None = None
    is_collected: bool = True
    """False from when it starts behind until a reply is sure to carry its result."""
    _thread: Thread | None = None

    def start(self) -> None:
        """Run it, unless it has run or is running. A quick one is done when this returns."""
        if self.status in ("running", "done"):
            return
        self.wait()
        self.status, self.read, self.error = "running", 0, None
        if not self.is_quick:
            self.is_collected = False
            self._thread = Thread(target=self._run, name=f"ndviz: {self.label}")
            if _has_started(self._thread):
                return
        self._run()

    def cancel(self) -> None:
        if self.status == "running":
            self.status = "stopped"

    def wait(self, progress: Progress | None = None) -> None:
        told = 0
        while self._thread and self._thread.is_alive():
            self._thread.join(0.1)
            if progress:
                news = self.read - told
                told += news
                progress(news)

    def finish(self, progress: Progress | None = None) -> Value | None:
        """Run it to its end, and raise what it raised."""
        self.start()
        self.wait(progress)
        if self.error:
            raise self.error
        return self.value

    def _run(self) -> None:
        try:
            self.value = self.work(self._advance)
            self.status = "done"
        except _Cancelled:
            pass
        except Exception as error:  # Whatever a library raises belongs in the widget.
            self.error, self.status = error.with_traceback(None), "failed"
        finally:
            self.cancel()  # After a keyboard interrupt, it can be started again.

    def _advance(self, count: int) -> None:
        if self.status != "running":
            raise _Cancelled
        self.read += count


class Jobs:
    """At most one job of each name. Asking for another cancels the one before."""

    def __init__(self) -> None:
        self.by_name: dict[str, Job[Any]] = {}

    def ask(self, name: str, job: Job[Value], *, start: bool = True) -> Job[Value]:
        """The job that stands under this name and key, which may be an earlier one."""
        if name not in self.by_name or self.by_name[name].key != job.key:
            self.drop(name)
            self.by_name[name] = job
            if start:
                job.start()
        return self.by_name[name]

    def drop(self, *names: str) -> None:
        for name in names:
            if job := self.by_name.pop(name, None):
                job.cancel()

    def close(self) -> None:
        self.drop(*list(self.by_name))

    def has_news(self) -> bool:
        return any(job.status == "done" and not job.is_collected for job in self.by_name.values())

    def collect(self) -> None:
        """A reply is begun, and will carry the results that are ready."""
        for job in self.by_name.values():
            job.is_collected = job.status != "running"

    def unfinished(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "label": job.label,
                "status": "running" if job.status == "done" else job.status,
                "share": min(1, job.read / max(1, job.cost)),
                "error": error_text(job.error) if job.error else "",
            }
            for name, job in self.by_name.items()
            if job.status != "done" or not job.is_collected
        ]


class Throttle:
    """Runs a task at once if it has rested, or else once, later, for all calls in between."""

    def __init__(self, task: Callable[[], None], rest: float, *, eager: bool = True) -> None:
        self._task: Callable[[], None] | None = task
        self._rest, self._eager, self._rested_at = rest, eager, 0.0
        self._timer: Timer | None = None
        self._lock = Lock()

    def __call__(self) -> None:
        with self._lock:
            if self._timer or not self._task:
                return
            wait = self._rested_at - monotonic() if self._eager else self._rest
            if wait > 0 and _has_started(timer := Timer(wait, self._run)):
                self._timer = timer
                return
        self._run()

    def close(self) -> bool:
        """Run no more, and say whether a run was still due."""
        with self._lock:
            timer, self._timer, self._task = self._timer, None, None
        if timer:
            timer.cancel()
        return timer is not None

    def _run(self) -> None:
        start = monotonic()
        with self._lock:
            task, self._timer, self._rested_at = self._task, None, start + self._rest
        if task:
            task()
        # A slow task rests longer, and so takes at most a fifth of the time.
        self._rested_at = monotonic() + max(self._rest, 4 * (monotonic() - start))
