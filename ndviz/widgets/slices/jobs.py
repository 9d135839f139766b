"""Reads too long to wait for. They run behind, with progress, and can be cancelled."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Thread
from typing import Any, Generic, TypeVar

from ndviz.scene.text import one_line
from ndviz.sources.source import Progress

QUICK = 2**24
"""This many values are read in about the time of a round trip to the kernel."""
Value = TypeVar("Value")


class _Cancelled(Exception):
    pass


def error_text(error: BaseException) -> str:
    return one_line(f"{type(error).__name__}: {error}")


@dataclass(eq=False)
class Job(Generic[Value]):
    key: Hashable
    label: str
    cost: int
    """How many values it will read."""
    work: Callable[[Progress], Value]
    status: str = "stopped"
    """Or "running", "failed" or "done"."""
    read: int = 0
    value: Value | None = None
    error: Exception | None = None
    _thread: Thread | None = None

    def start(self) -> None:
        """Run it, unless it has run or is running. A quick one is done when this returns."""
        if self.status in ("running", "done"):
            return
        self.wait()
        self.status, self.read, self.error = "running", 0, None
        if self.cost <= QUICK:
            self._run()
        else:
            self._thread = Thread(target=self._run, name=f"ndviz: {self.label}", daemon=True)
            self._thread.start()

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

    def unfinished(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "label": job.label,
                "status": job.status,
                "share": min(1, job.read / max(1, job.cost)),
                "error": error_text(job.error) if job.error else "",
            }
            for name, job in self.by_name.items()
            if job.status != "done"
        ]
