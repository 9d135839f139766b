"""What a person did in the page, as changes to the view's settings."""

import re
from typing import Any

from ndviz.sources.windows import Index
from ndviz.widgets.slices.geometry import Room, zoomed
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.viewer import TARGETS, Viewer


class Gestures:
    """Remembers the page's room, and a search that may take several requests to end."""

    def __init__(self) -> None:
        self.room = Room()
        self._sought = ""

    def changes(self, viewer: Viewer, state: ViewState, verb: str, *details: Any) -> dict[str, Any]:
        match verb:
            case "set":
                return {name: _with_axes(value) for name, value in details[0].items()}
            case "zoom":
                return {"viewport": zoomed(state, self.room, *details)}
            case "point":
                return {"index": index_at(viewer, state, *details)}
            case "type":
                return _typed(state, details[0])
            case "swap":
                return {"rows": state.cols, "cols": state.rows}
            case "role":
                return _role(state, *details)
            case "room":
                self.room = Room(*details)
            case "goto":
                self._sought = details[0]
                viewer.jobs.drop("search")
                if self._sought in ("min", "max"):
                    viewer.scan(state).start()
            case "start" | "cancel" if job := viewer.jobs.by_name.get(details[0]):
                getattr(job, verb)()
        return {}

    def go_on_seeking(
        self, viewer: Viewer, state: ViewState
    ) -> tuple[Index | None, dict[str, Any]]:
        """Where the search has led, if it has ended, and what to tell the page."""
        if not (target := self._sought):
            return None, {}
        is_scanning = viewer.scan(state).status == "running"
        job = viewer.jobs.by_name.get("search") or viewer.search(state, target)
        if job.status == "running" if job else is_scanning:
            return None, {"seeking": True}
        self._sought = ""
        viewer.jobs.drop("search")
        if job and job.error:
            raise job.error
        if job and job.status == "done" and job.value is None:
            return None, {"note": f"This array has no {TARGETS[target]}."}
        return job.value if job else None, {}


def index_at(viewer: Viewer, state: ViewState, index: Any, spans: dict[str, Index]) -> Index:
    """The cell that the pointer means: in a pixel that shows a mark, the marked one."""
    there = state.changed(index=index)
    return viewer.marked_near(there, there.index, _with_axes(spans))


def _with_axes(value: Any) -> Any:
    """JSON has only strings for keys."""
    return {int(axis): item for axis, item in value.items()} if isinstance(value, dict) else value


def _typed(state: ViewState, text: str) -> dict[str, Any]:
    """An index as the explorer prints one: `:` leaves an axis as it is, and `96:112` selects."""
    inside = re.sub(r"^\s*\w*\s*[\[(]|[\])]\s*$", "", text)
    words = re.sub(r" *: *", ":", inside).split(",") if "," in inside else inside.split()
    words = [word.strip() for word in words if word.strip()]
    if not all(re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?", word) for word in words):
        raise ValueError(f"{text!r} is not an index: give a whole number or a slice for each axis")
    if len(words) != len(state.index):
        raise IndexError(f"{text!r} does not fit shape {state.subject.shape}: give one per axis")
    index = {axis: int(word) for axis, word in enumerate(words) if ":" not in word}
    slices = {
        axis: slice(*(int(end) if end else None for end in word.split(":")))
        for axis, word in enumerate(words)
        if ":" in word and word != ":"
    }
    if not slices:
        return {"index": index}
    region = state.changed(region=slices).region
    return {"index": index | {axis: span[0] for axis, span in region.items()}, "region": region}


def _role(state: ViewState, axis: int, role: str) -> dict[str, Any]:
    """For an axis that is off the plane."""
    channel = None if state.channel_axis == axis else state.channel_axis
    collapse = {other: fold for other, fold in state.collapse.items() if other != axis}
    facets = [other for other in state.facets if other != axis]
    if role == "colour":
        channel = axis
    elif role == "facets":
        facets.append(axis)
    elif role != "slider":
        collapse[axis] = role
    return {"channel_axis": channel, "collapse": collapse, "facets": facets}
