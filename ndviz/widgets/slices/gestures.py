"""Turns what the user did in the page into changes to the settings of the view."""

import re
from typing import Any

from ndviz.scene.changes import changed
from ndviz.scene.geometry import element_sides
from ndviz.scene.layers import opacities
from ndviz.scene.layout import Screen, room_for
from ndviz.scene.view import View, one_for_each
from ndviz.sources.windows import Index
from ndviz.widgets.slices.jobs import JobStatus
from ndviz.widgets.slices.viewer import SEARCH_TARGETS, Viewer

Changes = dict[str, Any]
_LAST_BRACKETS = re.compile(r"[\[(]([^\[(]*?)[\])]?\s*$")
_NUMBER_OR_SLICE = re.compile(r"-?\d+|(-?\d+)?:(-?\d+)?")


class Gestures:
    """Remembers the page's screen, and a search that may take several requests to end."""

    def __init__(self) -> None:
        self.screen = Screen()
        self.has_placed_cursor = False
        """This tells a cursor that was put in the corner from one that has never been moved."""
        self._search_target = ""

    def changes(self, viewer: Viewer, view: View, verb: str, *details: Any) -> Changes:
        """Carry out one gesture, and return the settings that it changes."""
        self.has_placed_cursor |= verb in ("point", "type")
        match verb:
            case "set":
                return {name: _with_axis_keys(value) for name, value in details[0].items()}
            case "zoom":
                return self._zoom(view, *details)
            case "pan":
                return {"viewport": {**view.viewport, **_with_axis_keys(details[0])}}
            case "range":
                return _limits(view, *details)
            case "colour":
                return {"cmap": _for_one_channel(view, "cmap", *details)}
            case "switch":
                return {"channels": _switched(view, *details)}
            case "opacity":
                return {"opacity": _replaced(opacities(view), *details)}
            case "point":
                return {"index": index_at(viewer, view, *details)}
            case "type":
                return _typed_index(view, details[0])
            case "swap":
                return {"rows": view.cols, "cols": view.rows}
            case "role":
                return _with_role(view, *details)
            case "screen":
                self.screen = Screen(*details)._replace(is_live=True)
            case "goto":
                self._start_search(viewer, view, details[0])
            case "start" if details[0] in viewer.jobs.by_name:
                viewer.jobs.by_name[details[0]].start()
            case "cancel" if details[0] in viewer.jobs.by_name:
                viewer.jobs.by_name[details[0]].cancel()
        return {}

    def _zoom(self, view: View, factor: float, at: Index | None) -> Changes:
        """Zoom on `at`. A key or a button gives no place, so it zooms on a placed cursor."""
        is_placed = self.has_placed_cursor or any(view.index[axis] for axis in view.plane)
        if at is None and is_placed:
            at = view.index
        viewport = _zoomed(view, self.screen, factor, at)
        if at is not None or not view.kind.shows_elements:
            return {"viewport": viewport}
        # The cursor comes along, or the next arrow key would jump back to the corner.
        centre = {axis: sum(viewport[axis]) // 2 for axis in view.plane if axis in viewport}
        return {"viewport": viewport, "index": centre}

    def _start_search(self, viewer: Viewer, view: View, target: str) -> None:
        self._search_target = target
        viewer.jobs.drop("search")
        if target in ("min", "max"):
            viewer.scan(view).start()

    def continue_search(self, viewer: Viewer, view: View) -> tuple[Index | None, dict[str, Any]]:
        """Return the index that a search has found, if it has ended, and what to tell the page."""
        target = self._search_target
        if not target:
            return None, {}
        # This is asked first, because the scan could end between the search and the question.
        is_scanning = viewer.scan(view).is_running
        job = viewer.jobs.by_name.get("search") or viewer.search(view, target)
        waits_for_scan = job is None and is_scanning
        if waits_for_scan or (job is not None and job.is_running):
            return None, {"seeking": True}

        self._search_target = ""
        viewer.jobs.drop("search")
        if job and job.error:
            raise job.error
        if job is None or job.status is not JobStatus.DONE:
            return None, {}
        noun = SEARCH_TARGETS[target]
        if job.value is None:
            return None, {"note": f"This array has no {noun}."}
        self.has_placed_cursor = True
        if view.collapse and target in ("min", "max"):
            note = f"This is the {noun} of the whole array, not of the projection."
            return job.value, {"note": note}
        return job.value, {}


def index_at(viewer: Viewer, view: View, index: Any, spans: dict[str, Index]) -> Index:
    """Return the element that the pointer means. In a pixel that shows a NaN, that is the NaN."""
    return viewer.notable_near(changed(view, index=index), _with_axis_keys(spans))


def _with_axis_keys(value: Any) -> Any:
    """Turn the keys of a mapping back into axis numbers. JSON has only strings for keys."""
    if isinstance(value, dict):
        return {int(axis): item for axis, item in value.items()}
    return value


def _typed_index(view: View, text: str) -> Changes:
    """Parse an index as the explorer prints one. `:` leaves an axis alone, and `96:112` selects."""
    words = _index_words(text)
    if len(words) != len(view.index):
        raise IndexError(f"{text!r} does not fit shape {view.shape}. Give one position per axis.")
    index = {}
    slices = {}
    for axis, word in enumerate(words):
        if ":" not in word:
            index[axis] = int(word)
        elif word != ":":
            slices[axis] = slice(*(int(end) if end else None for end in word.split(":")))
    if not slices:
        return {"index": index}
    # A single position on a drawn axis selects one row or column. The stop after -1 is None.
    single = {
        axis: slice(at, at + 1 or None) for axis, at in index.items() if axis not in view.fixed
    }
    region = changed(changed(view, index=index), region=single | slices).region
    return {"index": index | {axis: start for axis, (start, _) in region.items()}, "region": region}


def _index_words(text: str) -> list[str]:
    # The index is in the last brackets, since the array's name may be an expression like `x[4:]`.
    inside = text
    if brackets := _LAST_BRACKETS.search(text):
        inside = brackets[1]
    if "," in inside:
        words = re.sub(r" *: *", ":", inside).split(",")
    else:
        words = inside.split()
    words = [word.strip() for word in words if word.strip()]
    if not all(_NUMBER_OR_SLICE.fullmatch(word) for word in words):
        raise ValueError(f"{text!r} is not an index. Give a whole number or a slice for each axis.")
    return words


def _replaced(values: tuple[Any, ...], number: int, value: Any) -> tuple[Any, ...]:
    return (*values[:number], value, *values[number + 1 :])


def _for_one_channel(view: View, name: str, channel: int, value: Any) -> tuple[Any, ...]:
    """Return a setting in which one channel's value is changed."""
    assert view.layer.channel_axis is not None
    old = view.get(name)
    if isinstance(old, str):
        # A single colour map applies to none of the channels.
        old = None
    return _replaced(one_for_each(old, view.shape[view.layer.channel_axis]), channel, value)


def _limits(view: View, channel: int | None, low: Any, high: Any, is_log: bool) -> Changes:
    changes = {"vmin": low, "vmax": high}
    if channel is not None:
        changes = {name: _for_one_channel(view, name, channel, changes[name]) for name in changes}
    if is_log:
        # Given limits would otherwise turn off a log scale that was chosen from the values.
        changes["log_scale"] = True
    return changes


def _switched(view: View, channel: int, is_on: bool) -> set[int]:
    assert view.layer.channel_axis is not None
    visible = set(range(view.shape[view.layer.channel_axis]))
    if view.layer.channels is not None:
        visible = set(view.layer.channels)
    if is_on:
        return visible | {channel}
    return visible - {channel}


def _with_role(view: View, axis: int, role: str) -> Changes:
    """Give a new role to an axis that is off the plane."""
    channel_axis = view.layer.channel_axis
    if channel_axis == axis:
        channel_axis = None
    collapse = {other: how for other, how in view.collapse.items() if other != axis}
    facets = [other for other in view.facets if other != axis]
    if role == "colour":
        channel_axis = axis
    elif role == "facets":
        facets.append(axis)
    elif role != "slider":
        collapse[axis] = role
    return {"channel_axis": channel_axis, "collapse": collapse, "facets": facets}


def _zoomed(
    view: View, screen: Screen, factor: float, at: Index | None
) -> dict[int, tuple[int, int]]:
    """Return the viewport with elements `factor` times as large. `at` or the centre stays put."""
    spans = {axis: view.viewport.get(axis, (0, view.shape[axis])) for axis in view.spatial}
    room = _room_along_axes(view, screen)
    old_size = min(
        (room[axis] / (stop - start) for axis, (start, stop) in spans.items()), default=1
    )
    viewport = {axis: span for axis, span in view.viewport.items() if axis not in spans}
    for axis, (start, stop) in spans.items():
        count = max(2, round(room[axis] / (factor * old_size)))
        if count >= view.shape[axis]:
            continue
        centre = (start + stop) / 2
        if at is not None and start <= at[axis] < stop:
            centre = at[axis] + 0.5
        first = round(centre - count * (centre - start) / (stop - start))
        first = min(max(first, 0), view.shape[axis] - count)
        viewport[axis] = (first, first + count)
    return viewport


def _room_along_axes(view: View, screen: Screen) -> dict[int, float]:
    """Return the room along each drawn axis, divided by the length of an element along it."""
    room = dict.fromkeys(view.spatial, 1.0)
    # Facets and volumes are square. Only a single plane takes the shape of the screen.
    if not view.facets and view.depth is None:
        height, width = room_for(view, screen)
        room = {axis: width if axis == view.cols else height for axis in view.spatial}
    sides = element_sides(view) or [1] * len(view.spatial)
    return {axis: room[axis] / side for axis, side in zip(view.spatial, sides, strict=True)}
