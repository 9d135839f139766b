"""What a person did in the page, as changes to the view's settings."""

import re
from typing import Any

from ndviz.scene.changes import changed
from ndviz.scene.geometry import cell_sides
from ndviz.scene.layers import opacities
from ndviz.scene.layout import Screen, room_for
from ndviz.scene.view import View, each_of
from ndviz.sources.windows import Index
from ndviz.widgets.slices.viewer import TARGETS, Viewer


class Gestures:
    """Remembers the page's screen, and a search that may take several requests to end."""

    def __init__(self) -> None:
        self.screen = Screen()
        self.has_placed_cursor = False
        """Whether a cursor in the first row and column was put there on purpose."""
        self._sought = ""

    def changes(self, viewer: Viewer, view: View, verb: str, *details: Any) -> dict[str, Any]:
        self.has_placed_cursor |= verb in ("point", "type")
        match verb:
            case "set":
                return {name: _with_axes(value) for name, value in details[0].items()}
            case "zoom":
                return self._zoom(view, *details)
            case "pan":
                return {"viewport": {**view.viewport, **_with_axes(details[0])}}
            case "range":
                return _range(view, *details)
            case "colour":
                return {"cmap": _of_channel(view, "cmap", *details)}
            case "switch":
                return {"channels": _switched(view, *details)}
            case "opacity":
                return {"opacity": _replaced(opacities(view), *details)}
            case "point":
                return {"index": index_at(viewer, view, *details)}
            case "type":
                return _typed(view, details[0])
            case "swap":
                return {"rows": view.cols, "cols": view.rows}
            case "role":
                return _role(view, *details)
            case "screen":
                self.screen = Screen(*details)._replace(is_live=True)
            case "goto":
                self._sought = details[0]
                viewer.jobs.drop("search")
                if self._sought in ("min", "max"):
                    viewer.scan(view).start()
            case "start" | "cancel" if job := viewer.jobs.by_name.get(details[0]):
                getattr(job, verb)()
        return {}

    def _zoom(self, view: View, factor: float, at: Index | None) -> dict[str, Any]:
        """A key or a button gives no place. It zooms on the cursor, once that has been placed."""
        is_placed = self.has_placed_cursor or any(view.index[axis] for axis in view.plane)
        if at is None and is_placed:
            at = view.index
        viewport = _zoomed(view, self.screen, factor, at)
        if at is not None or view.mode == "volume":
            return {"viewport": viewport}
        # The cursor comes along, or the next arrow key would jump back to the corner.
        centre = {axis: sum(viewport[axis]) // 2 for axis in view.plane if axis in viewport}
        return {"viewport": viewport, "index": centre}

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
        self.has_placed_cursor |= job is not None and job.value is not None
        note = ""
        if view.collapse and target in ("min", "max"):
            note = f"This is the {TARGETS[target]} of the whole array, not of the projection."
        return job.value if job else None, {"note": note} if note else {}


def index_at(viewer: Viewer, view: View, index: Any, spans: dict[str, Index]) -> Index:
    """The cell that the pointer means: in a pixel that shows a NaN, the NaN."""
    return viewer.notable_near(changed(view, index=index), _with_axes(spans))


def _with_axes(value: Any) -> Any:
    """JSON has only strings for keys."""
    return {int(axis): item for axis, item in value.items()} if isinstance(value, dict) else value


def _typed(view: View, text: str) -> dict[str, Any]:
    """An index as the explorer prints one: `:` leaves an axis as it is, and `96:112` selects."""
    # The index is in the last brackets, since the array's name may be an expression like `x[4:]`.
    last_brackets = re.search(r"[\[(]([^\[(]*?)[\])]?\s*$", text)
    inside = last_brackets[1] if last_brackets else text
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
    drawn = {axis: at for axis, at in index.items() if axis not in view.fixed}
    cells = {axis: slice(at, at + 1 or None) for axis, at in drawn.items()}
    region = changed(changed(view, index=index), region=cells | slices).region
    return {"index": index | {axis: span[0] for axis, span in region.items()}, "region": region}


def _replaced(values: tuple[Any, ...], number: int, value: Any) -> tuple[Any, ...]:
    return (*values[:number], value, *values[number + 1 :])


def _of_channel(view: View, name: str, number: int, value: Any) -> tuple[Any, ...]:
    """A setting with one channel's value changed. One colour map for all is none of theirs."""
    assert view.layer.channel_axis is not None
    old = None if isinstance(view.get(name), str) else view.get(name)
    return _replaced(each_of(old, view.shape[view.layer.channel_axis]), number, value)


def _range(view: View, channel: int | None, low: Any, high: Any, is_log: bool) -> dict[str, Any]:
    """A log scale that was chosen from the values stays, though the range is now given."""
    ends = {"vmin": low, "vmax": high}
    if channel is not None:
        ends = {name: _of_channel(view, name, channel, end) for name, end in ends.items()}
    return ends | {"log_scale": True} if is_log else ends


def _switched(view: View, channel: int, is_on: bool) -> set[int]:
    assert view.layer.channel_axis is not None
    shown = view.layer.channels
    before = set(range(view.shape[view.layer.channel_axis]) if shown is None else shown)
    return before | {channel} if is_on else before - {channel}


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


def _zoomed(
    view: View, screen: Screen, factor: float, at: Index | None
) -> dict[int, tuple[int, int]]:
    """The viewport with cells `factor` times as large. `at`, or else the centre, stays in place."""
    room, sides = room_for(view, screen), cell_sides(view) or [1] * len(view.spatial)
    spans = {axis: view.viewport.get(axis, (0, view.shape[axis])) for axis in view.spatial}
    space = {
        axis: (1 if view.facets or view.depth is not None else room[axis == view.cols]) / side
        for axis, side in zip(spans, sides, strict=True)
    }
    scale = factor * min(
        (space[a] / (stop - start) for a, (start, stop) in spans.items()), default=1
    )
    viewport = {axis: span for axis, span in view.viewport.items() if axis not in spans}
    for axis, (start, stop) in spans.items():
        size = view.shape[axis]
        count = max(2, round(space[axis] / scale))
        if count < size:
            centre = (start + stop) / 2
            if at is not None and start <= at[axis] < stop:
                centre = at[axis] + 0.5
            first = round(centre - count * (centre - start) / (stop - start))
            first = min(max(first, 0), size - count)
            viewport[axis] = (first, first + count)
    return viewport
