"""What a person did in the page, as changes to the view's settings."""

import re
from typing import Any

from ndviz.scene.changes import changed
from ndviz.scene.layout import Screen, room_for
from ndviz.scene.view import View
from ndviz.sources.windows import Index
from ndviz.widgets.slices.viewer import TARGETS, Viewer


class Gestures:
    """Remembers the page's screen, and a search that may take several requests to end."""

    def __init__(self) -> None:
        self.screen = Screen()
        self._sought = ""

    def changes(self, viewer: Viewer, view: View, verb: str, *details: Any) -> dict[str, Any]:
        match verb:
            case "set":
                return {name: _with_axes(value) for name, value in details[0].items()}
            case "zoom":
                return {"viewport": _zoomed(view, self.screen, *details)}
            case "point":
                return {"index": index_at(viewer, view, *details)}
            case "type":
                return _typed(view, details[0])
            case "swap":
                return {"rows": view.cols, "cols": view.rows}
            case "role":
                return _role(view, *details)
            case "screen":
                self.screen = Screen(*details)
            case "goto":
                self._sought = details[0]
                viewer.jobs.drop("search")
                if self._sought in ("min", "max"):
                    viewer.scan(view).start()
            case "start" | "cancel" if job := viewer.jobs.by_name.get(details[0]):
                getattr(job, verb)()
        return {}

    def go_on_seeking(self, viewer: Viewer, view: View) -> tuple[Index | None, dict[str, Any]]:
        """Where the search has led, if it has ended, and what to tell the page."""
        if not (target := self._sought):
            return None, {}
        is_scanning = viewer.scan(view).status == "running"
        job = viewer.jobs.by_name.get("search") or viewer.search(view, target)
        if job.status == "running" if job else is_scanning:
            return None, {"seeking": True}
        self._sought = ""
        viewer.jobs.drop("search")
        if job and job.error:
            raise job.error
        if job and job.status == "done" and job.value is None:
            return None, {"note": f"This array has no {TARGETS[target]}."}
        return job.value if job else None, {}


def index_at(viewer: Viewer, view: View, index: Any, spans: dict[str, Index]) -> Index:
    """The cell that the pointer means: in a pixel that shows a NaN, the NaN."""
    return viewer.notable_near(changed(view, index=index), _with_axes(spans))


def _with_axes(value: Any) -> Any:
    """JSON has only strings for keys."""
    return {int(axis): item for axis, item in value.items()} if isinstance(value, dict) else value


def _typed(view: View, text: str) -> dict[str, Any]:
    """An index as the explorer prints one: `:` leaves an axis as it is, and `96:112` selects."""
    inside = re.sub(r"^\s*\w*\s*[\[(]|[\])]\s*$", "", text)
    words = re.sub(r" *: *", ":", inside).split(",") if "," in inside else inside.split()
    words = [word.strip() for word in words if word.strip()]
    if not all(re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?", word) for word in words):
        raise ValueError(f"{text!r} is not an index: give a whole number or a slice for each axis")
    if len(words) != len(view.index):
        raise IndexError(f"{text!r} does not fit shape {view.shape}: give one per axis")
    index = {axis: int(word) for axis, word in enumerate(words) if ":" not in word}
    slices = {
        axis: slice(*(int(end) if end else None for end in word.split(":")))
        for axis, word in enumerate(words)
        if ":" in word and word != ":"
    }
    if not slices:
        return {"index": index}
    region = changed(view, region=slices).region
    return {"index": index | {axis: span[0] for axis, span in region.items()}, "region": region}


def _role(view: View, axis: int, role: str) -> dict[str, Any]:
    """For an axis that is off the plane."""
    channel = None if view.layer.channel_axis == axis else view.layer.channel_axis
    collapse = {other: fold for other, fold in view.collapse.items() if other != axis}
    facets = [other for other in view.facets if other != axis]
    if role == "colour":
        channel = axis
    elif role == "facets":
        facets.append(axis)
    elif role != "slider":
        collapse[axis] = role
    return {"channel_axis": channel, "collapse": collapse, "facets": facets}


def _zoomed(view: View, screen: Screen, factor: float, at: Index) -> dict[int, tuple[int, int]]:
    """The viewport with cells `factor` times as large, and `at` where it was on the screen."""
    sides = (1.0, 1.0) if view.facets else room_for(view, screen)
    spans = {axis: view.viewport.get(axis, (0, view.shape[axis])) for axis in view.plane}
    space = {axis: sides[axis == view.cols] for axis in spans}
    scale = factor * min(
        (space[a] / (stop - start) for a, (start, stop) in spans.items()), default=1
    )
    viewport = {axis: span for axis, span in view.viewport.items() if axis not in spans}
    for axis, (start, stop) in spans.items():
        size = view.shape[axis]
        count = max(2, round(space[axis] / scale))
        if count < size:
            inside = start <= at[axis] < stop
            centre = at[axis] + 0.5 if inside else (start + stop) / 2
            first = round(centre - count * (centre - start) / (stop - start))
            first = min(max(first, 0), size - count)
            viewport[axis] = (first, first + count)
    return viewport
