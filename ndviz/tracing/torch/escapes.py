"""Notices values that leave PyTorch without an operator.

`tolist` and `numpy` run no operator, and neither does handing work to another thread. Only a
profiler sees such calls, so one is installed while the function runs.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch

from ndviz.tracing.call import leaves
from ndviz.tracing.journal import Journal
from ndviz.tracing.naming import variable_names
from ndviz.tracing.sites import frames_below, is_users, package_of, site_of
from ndviz.tracing.torch import private
from ndviz.tracing.torch.guard import Guard
from ndviz.tracing.torch.states import TensorStates

_READERS = ("tolist", "numpy")
_CONVERSIONS = {
    "__array__": "a conversion to a NumPy array",
    "__dlpack__": "DLPack",
    "__reduce_ex__": "pickle",
}
_HANDOVERS = {"start", "submit", "put", "put_nowait"}
_THREADING_PACKAGES = {"threading", "concurrent", "queue", "multiprocessing"}


class EscapeProfiler:
    """Reports each such call as a leak."""

    def __init__(
        self, journal: Journal, states: TensorStates, guard: Guard, top: FrameType | None
    ) -> None:
        self.used_numpy = False
        """This is true once NumPy has converted a tensor that was computed from an input."""
        self.is_busy = False
        """This is true while the profiler runs operators of its own, which are not steps."""
        self._journal = journal
        self._states = states
        self._guard = guard
        self._top = top

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Watch the calls inside the block, unless another profiler is already running."""
        is_free = sys.getprofile() is None
        if is_free:
            sys.setprofile(self._on_event)
        else:
            self._states.leaks.note("a profiler is running, which hides where the values go")
        try:
            yield
        finally:
            if is_free:
                sys.setprofile(None)
            self._top = None

    def pause(self) -> bool:
        """Stop watching, which saves time inside the recorder. Return whether to `resume`."""
        is_watching = sys.getprofile() == self._on_event
        if is_watching:
            sys.setprofile(None)
        return is_watching

    def resume(self) -> None:
        sys.setprofile(self._on_event)

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code.co_name in _HANDOVERS and _hands_work_over(frame):
            self._states.has_other_threads = True
            self._states.leaks.note("work was handed to another thread, which ndviz cannot follow")
        if event != "c_call":
            return
        owner = getattr(function, "__self__", None)
        if isinstance(owner, torch.Tensor):
            self._on_method(frame, owner, function.__name__)
        elif function is private.TO_DLPACK and is_users(frame.f_code.co_filename):
            self._states.leaks.note("a tensor was handed to other code by DLPack")

    def _on_method(self, frame: FrameType, tensor: Any, method: str) -> None:
        how = _CONVERSIONS.get(frame.f_code.co_name)
        if how is None and method in _READERS:
            is_in_library = package_of(frame) in ("torch", "ndviz")
            if is_users(frame.f_code.co_filename) or not is_in_library:
                how = f".{method}()"
        if how is None or self._states.table.memory_of(tensor) is None:
            return
        self.is_busy = True
        try:
            self._note_escape(tensor, how, shares_memory=method != "tolist")
        finally:
            self.is_busy = False

    def _note_escape(self, tensor: Any, how: str, shares_memory: bool) -> None:
        state = self._states.current(tensor)
        number = state.step.number
        for name in variable_names(frames_below(self._top), [tensor]).values():
            self._journal.names.setdefault(number, name)
        if number in self._journal.from_inputs:
            self._states.note_leak(state, how)
            if how == _CONVERSIONS["__array__"]:
                self.used_numpy = True
        if shares_memory:
            state.memory.is_shared_with_numpy = True
            if state.memory.is_outside:
                self._guard.before_write(tensor)


def _hands_work_over(frame: FrameType) -> bool:
    """Return whether the function gives work to a thread. A progress bar's does not count."""
    caller = frame
    while caller.f_back and package_of(caller) in _THREADING_PACKAGES:
        caller = caller.f_back
    is_for_user = is_users(caller.f_code.co_filename) or package_of(caller) in ("torch", "joblib")
    return caller is not frame and is_for_user


def may_read_scalars(frame: FrameType) -> bool:
    """Return whether the running call may be `torch.tensor([a, b])` on tensors of one element.

    That call reads their values without an operator.
    """
    site = site_of(frame)
    builders = ("tensor", "as_tensor", "asarray", "new_tensor")
    if site.name not in builders and not site.name.endswith("Tensor"):
        return False
    if not isinstance(site.node, ast.Call) or not site.node.args:
        return True
    parts = list(ast.walk(site.node.args[0]))
    if any(isinstance(part, ast.Call | ast.comprehension) for part in parts):
        return True
    variables = {**frame.f_globals, **frame.f_locals}
    values = [variables.get(part.id) for part in parts if isinstance(part, ast.Name)]
    return not all(isinstance(leaf, int | float | range) for leaf in leaves(values))
