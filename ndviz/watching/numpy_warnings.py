"""Catches NumPy's warnings of NaN and overflow, which reveal what no watched operation shows."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import get_ident
from types import CodeType
from typing import Any

import numpy as np

from ndviz.watching.record import Doubt, Record
from ndviz.watching.step import Step, running_where

_PATTERN = "(divide by zero|overflow|invalid value) encountered in "


class FloatWarnings:
    """A warning that no step explains becomes a doubt. None is printed: the verdict says more."""

    def __init__(self, record: Record, top: CodeType) -> None:
        self._record = record
        self._top = top
        self._thread = get_ident()
        self._pending: Doubt | None = None

    @contextmanager
    def caught(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", _PATTERN, RuntimeWarning)
            warnings.showwarning = partial(self._on_warning, warnings.showwarning)
            yield
        self.settle(is_explained=False)

    def settle(self, is_explained: bool) -> None:
        """Decide about any warning that came during the operation that has just ended."""
        doubts = self._record.doubts
        is_first = not any(doubt.kind == "warning" for doubt in doubts)
        if self._pending and is_first and not is_explained:
            doubts.append(self._pending)
        self._pending = None

    def _on_warning(self, show: Any, message: Warning | str, *rest: Any, **options: Any) -> None:
        if get_ident() != self._thread or not re.match(_PATTERN, str(message)):
            show(message, *rest, **options)
        elif self._pending is None:
            step = Step("", (), np.dtype(float), where=running_where("", self._top))
            self._pending = Doubt("warning", step, detail=str(message))
