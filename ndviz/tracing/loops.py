"""Which call, and which iteration of which loop, an operation belongs to.

No recorder sees a loop. It sees only the places of successive calls. A new iteration has begun
when a call in the same loop stands at an earlier place than the last one did.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ndviz.tracing.sites import Place, Site, is_users, site_at
from ndviz.tracing.step import Iteration


@dataclass(frozen=True, slots=True)
class Origin:
    """Where one call was made."""

    site: Site | None = None
    callers: tuple[Site, ...] = ()
    """These are the user's calls that are in progress, outermost first."""
    scope: str = ""
    within: str = ""
    iteration: Iteration | None = None
    name: str = ""
    """This names a call that has no site."""
    code: str = ""
    is_whole: bool = False
    """This is true if the calls inside this one are not steps of their own."""


class Loops:
    """Counts loops and their iterations. Loops that are nested in one function count as one."""

    def __init__(self) -> None:
        self._loop_count = 0
        self._current_loop: Any = None
        self._iteration = Iteration(0, 0, "")
        self._last_index = -1
        self._last_state = object()

    def begin(self, heading: str) -> Iteration:
        """Return the first iteration of a new loop."""
        self._loop_count += 1
        return Iteration(self._loop_count, 0, heading)

    def iteration_of(self, frames: Sequence[FrameType]) -> Iteration | None:
        """Return the iteration that a call from these frames is in, if it is in a loop."""
        stack = [(frame.f_code, frame.f_lasti) for frame in frames]
        depth = loop_depth(stack)
        if depth is None:
            return None
        return self.iteration_at(stack[: depth + 1], state_of(frames[depth]))

    def iteration_at(self, stack: Sequence[Place], state: object) -> Iteration:
        """Return the iteration of the loop at the end of `stack`.

        One call can make many steps. So a step at the same place as the last one starts a new
        iteration only if `state` has changed.
        """
        site = site_at(*stack[-1])
        loop = (stack[:-1], site.code, min(site.loops))
        is_repeated = site.index == self._last_index and state != self._last_state
        if loop != self._current_loop:
            self._current_loop = loop
            self._iteration = self.begin(site.loop_heading)
        elif site.index < self._last_index or is_repeated:
            self._iteration = self._iteration._replace(number=self._iteration.number + 1)
        self._last_index = site.index
        self._last_state = state
        return self._iteration._replace(heading=site.loop_heading)


def loop_depth(stack: Sequence[Place]) -> int | None:
    """Return the position in `stack` of the user's outermost loop."""
    for depth, (code, offset) in enumerate(stack):
        if is_users(code.co_filename) and site_at(code, offset).loops:
            return depth
    return None


def state_of(frame: FrameType) -> list[int]:
    """Return the ids of a frame's variables, which cannot change during one of its calls."""
    return list(map(id, frame.f_locals.values()))
