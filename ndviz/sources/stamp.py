"""Notices that a file has changed since it was opened."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import NoReturn

from ndviz.sources.archive import blaming

FileState = tuple[int, int, int, int]


def state_of(path: Path | str) -> FileState | None:
    """Return numbers that change when a file is written or replaced, or None if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116  A Zarr array has too many files to make a Path each.
    except (FileNotFoundError, NotADirectoryError):
        return None
    # A copy can be given the old time of modification, but not the old time of change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def refuse_changed(path: Path, *, is_gone: bool = False) -> NoReturn:
    with blaming(repr(str(path))):
        fate = "been moved or deleted" if is_gone else "changed"
        raise ValueError(f"it has {fate} since it was opened. Load it again")


class Stamp:
    """A file as it was when it was opened."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._states = {self.path: state_of(path)}

    def including(self, others: Iterable[Path]) -> "Stamp":
        """Return a stamp that also watches other files, which hold some of the values."""
        wider = copy(self)
        wider._states = {other.absolute(): state_of(other) for other in others} | self._states
        return wider

    def check(self) -> None:
        for path, old_state in self._states.items():
            state = state_of(path)
            if state != old_state:
                refuse_changed(path, is_gone=state is None)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check the files before and after a read. The second check catches a write during it."""
        self.check()
        try:
            yield
        except Exception:
            self.check()  # A change explains the failure better than the reader's own error does.
            raise
        self.check()
