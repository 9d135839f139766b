"""Keeps frequent changes from flooding the page or slowing the code that makes them."""

from collections.abc import Callable
from threading import Lock, Timer
from time import monotonic


class Paced:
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
            if wait > 0:
                self._timer = Timer(wait, self._run)
                self._timer.daemon = True
                self._timer.start()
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
