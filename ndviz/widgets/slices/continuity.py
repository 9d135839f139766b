"""Keeps the picture that the user was looking at, when its kind or its array changes."""

from typing import Any

from ndviz.scene.changes import changed, with_source
from ndviz.scene.colouring import colouring_for
from ndviz.scene.geometry import element_sides, is_medical_scan, patient_letters
from ndviz.scene.labels import find_labels
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.widgets.slices.viewer import Viewer

_REMEMBERED = ("rows", "cols", "facets", "index")


class SliceMemory:
    """Remembers the slice that the user left for a kind of picture that has depth.

    Such a kind turns a medical scan upright and moves the cursor. Going back undoes that, but
    whatever the user has changed in between stays as they left it.
    """

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}

    def forget(self) -> None:
        self._settings = {}

    def changed(self, view: View, /, **settings: Any) -> View:
        """Do what `changes.changed` does, and restore the slice if the view returns to one."""
        new = changed(view, **settings)
        if not view.kind.has_depth:
            if new.kind.has_depth:
                self._settings = {name: view.get(name) for name in _REMEMBERED}
            return new
        if "index" in settings and new.index != view.index:
            self._settings.pop("index", None)
        if _has_new_roles(view, new):
            self.forget()
        if new.kind.has_depth:
            return new

        remembered = self._settings
        self.forget()
        # The viewport is given too, so that it does not follow the cursor.
        new = changed(new, **remembered, viewport=new.viewport)
        if view.kind.crosses_at_cursor or "index" in remembered or "index" in settings:
            return new
        return _inside_the_scan(new)


def _has_new_roles(old: View, new: View) -> bool:
    roles = ("rows", "cols", "channel_axis", "collapse")
    return any(old.get(role) != new.get(role) for role in roles)


def _inside_the_scan(view: View) -> View:
    """Leave a scan's first slice, which is mostly air. A volume has no cursor that chose it."""
    at_start = [axis for axis in view.fixed if patient_letters(view, axis) and not view.index[axis]]
    return changed(view, index={axis: view.shape[axis] // 2 for axis in at_start})


def updated(viewer: Viewer, view: View, source: Source) -> View:
    """Return the same view of another array. A plain array is drawn as the scan before it was."""
    old = view.layer.source
    new = with_source(view, source)
    if view.is_flipped and not new.is_flipped and not source.axis_directions:
        new = changed(new, origin="lower")
    if element_sides(view) and source.shape == old.shape and not source.axis_steps:
        steps = {
            axis: f"{step} {old.axis_units.get(axis) or ''}".strip()
            for axis, step in old.axis_steps.items()
            if axis in view.spatial or patient_letters(view, axis)
        }
        new = changed(new, spacing={**steps, **view.spacing})
    was_grey_as_scan = is_medical_scan(view) and view.layer.cmap is None and not view.layers[1:]
    if was_grey_as_scan and not is_medical_scan(new) and view.layer.channel_axis is None:
        scan = viewer.known_scan(view)
        if scan and not find_labels(view, scan):
            new = changed(new, cmap=colouring_for(view, scan).scale.cmap)
    return new
