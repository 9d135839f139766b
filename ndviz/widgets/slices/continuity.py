"""Keeps the picture that a person was looking at, across a change of mode or of array."""

from typing import Any

from ndviz.scene.changes import changed, with_source
from ndviz.scene.colouring import colouring_for
from ndviz.scene.geometry import cell_sides, is_scan, letters_of
from ndviz.scene.labels import find_labels
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.widgets.slices.viewer import Viewer

_PLANE = ("rows", "cols", "facets")


class SliceMemory:
    """Ortho and 3-D turn a scan upright and move the cursor. Going back to Slice undoes that.

    What the person has changed in between stays as they left it.
    """

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}

    def forget(self) -> None:
        self._settings = {}

    def changed(self, view: View, /, **settings: Any) -> View:
        """Like `changes.changed`."""
        new = changed(view, **settings)
        if view.mode == "slice":
            if new.mode != "slice":
                self._settings = {name: view.get(name) for name in (*_PLANE, "index")}
            return new
        if "index" in settings and new.index != view.index:
            self._settings.pop("index", None)
        if _has_new_roles(view, new):
            self._settings = {}
        if new.mode != "slice":
            return new
        remembered, self._settings = self._settings, {}
        # The viewport is given, so that it does not follow the cursor.
        new = changed(new, **remembered, viewport=new.viewport)
        is_placed = view.mode == "ortho" or "index" in remembered or "index" in settings
        return new if is_placed else _inside_the_scan(new)


def _has_new_roles(old: View, new: View) -> bool:
    roles = ("rows", "cols", "channel_axis", "collapse")
    return any(old.get(role) != new.get(role) for role in roles)


def _inside_the_scan(view: View) -> View:
    """A scan's first slice is mostly air, and 3-D has no cursor that could have chosen it."""
    at_start = [axis for axis in view.fixed if letters_of(view, axis) and not view.index[axis]]
    return changed(view, index={axis: view.shape[axis] // 2 for axis in at_start})


def updated(viewer: Viewer, view: View, source: Source) -> View:
    """The same view of another array. One with no geometry is drawn as the scan before it was."""
    old = view.layer.source
    new = with_source(view, source)
    if view.is_flipped and not new.is_flipped and not source.axis_directions:
        new = changed(new, origin="lower")
    if cell_sides(view) and source.shape == old.shape and not source.axis_steps:
        steps = {
            axis: f"{step} {old.axis_units.get(axis) or ''}".strip()
            for axis, step in old.axis_steps.items()
            if axis in view.spatial or letters_of(view, axis)
        }
        new = changed(new, spacing={**steps, **view.spacing})
    if is_scan(view) and not is_scan(new) and view.layer.cmap is None and not view.layers[1:]:
        scan = viewer.known_scan(view)
        if scan and not find_labels(view, scan) and view.layer.channel_axis is None:
            new = changed(new, cmap=colouring_for(view, scan).scale.cmap)
    return new
