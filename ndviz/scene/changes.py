"""Changes to a view, and the rules that keep its settings consistent."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from ndviz.analysis.collapse import folds_of
from ndviz.scene.checks import CHECKS, colour_obstacle
from ndviz.scene.view import View, parts_of, usual_part
from ndviz.sources.source import Source
from ndviz.sources.windows import Index

ROLES = ("rows", "cols", "channel_axis", "collapse", "facets")


def changed(view: View, **settings: Any) -> View:
    """The view with these settings, and with whatever they displace moved out of their way."""
    checked = {name: CHECKS[name](view, value) for name, value in settings.items()}
    new = view.with_fields(**checked, guessed=view.guessed.difference(checked))
    if checked.keys() & {"vmin", "vmax"}:
        new = _with_ordered_range(new, checked)
    if roles := [role for role in ROLES if role in checked]:
        new = _with_one_role_each(new, view, roles)
        if "region" not in checked:  # An axis that leaves the plane takes its span along.
            gone = [axis for axis in view.plane if axis not in new.plane]
            new = replace(new, region=_without(new.region, gone))
    if "index" in checked and "viewport" not in checked:
        new = _following_cursor(new, view.index)
    for fold in new.collapse.values():
        if fold not in folds_of(dtype := new.layer.quantity.dtype):
            raise ValueError(f"{dtype} values have no {fold}: use max or min")
    return new


def with_source(view: View, source: Source) -> View:
    """The same view of another array of as many axes, less whatever no longer applies."""
    shape, old = source.shape, view.layer
    given_labels = {
        axis: ticks
        for axis, ticks in view.labels.items()
        if len(ticks) == shape[axis] and ticks is not old.source.labels.get(axis)
    }
    has_own_names = source.names and view.names == old.source.names
    new = view.with_fields(
        source=source,
        names=source.names if has_own_names else view.names,
        labels={**source.labels, **given_labels},
        index=tuple(max(0, min(at, size - 1)) for at, size in zip(view.index, shape, strict=True)),
        part=old.part if old.part in parts_of(source.dtype) else usual_part(source.dtype),
    )
    if old.channel_axis is not None and colour_obstacle(new, old.channel_axis):
        new = new.with_fields(channel_axis=None)
    folds = folds_of(new.layer.quantity.dtype)
    return changed(
        new,
        collapse={axis: fold for axis, fold in view.collapse.items() if fold in folds},
        viewport={axis: span for axis, span in view.viewport.items() if span[0] < shape[axis]},
        region={axis: span for axis, span in view.region.items() if span[0] < shape[axis]},
    )


def _with_ordered_range(view: View, given: Mapping[str, Any]) -> View:
    vmin, vmax = view.layer.vmin, view.layer.vmax
    if vmin is None or vmax is None or vmin < vmax:
        return view
    if given.keys() >= {"vmin", "vmax"}:
        raise ValueError(f"vmin must be less than vmax, but they are {vmin} and {vmax}")
    # Ends are set one after the other, so the first may pass the old second.
    return view.with_fields(vmax=None) if "vmin" in given else view.with_fields(vmin=None)


def _with_one_role_each(view: View, old: View, given: list[str]) -> View:
    claimed = [axis for role in given for axis in _axes_in(view.get(role))]
    if twice := [axis for axis in claimed if claimed.count(axis) > 1]:
        roles = " and ".join(role for role in given if twice[0] in _axes_in(view.get(role)))
        raise ValueError(f"one axis cannot have two roles: {view.name(twice[0])} is in {roles}")
    others = {role: _without(view.get(role), claimed) for role in ROLES if role not in given}
    new = view.with_fields(**others)
    for role, other in (("rows", "cols"), ("cols", "rows")):
        if view.get(role) is not None and new.get(role) is None:  # It lost its axis.
            spare = [axis for axis in new.fixed if view.shape[axis] > 1]
            if new.get(other) == old.get(role):
                spare = [old.get(other)]
            if spare and spare[-1] not in claimed:
                new = new.with_fields(**{role: spare[-1]})
    return new if new.cols is not None else replace(new, rows=None, cols=new.rows)


def _following_cursor(view: View, before: Index) -> View:
    """Pans just far enough to keep a cursor that has moved in sight."""
    viewport = dict(view.viewport)
    for axis, (start, stop) in view.viewport.items():
        if (at := view.index[axis]) != before[axis]:
            shift = min(0, at - start) + max(0, at + 1 - stop)
            if abs(shift) > 1:  # After a jump, its surroundings matter too.
                shift = min(max(at - (start + stop) // 2, -start), view.shape[axis] - stop)
            viewport[axis] = (start + shift, stop + shift)
    return replace(view, viewport=MappingProxyType(viewport))


def _axes_in(role: Any) -> list[int]:
    if role is None:
        return []
    return [role] if isinstance(role, int) else list(role)


def _without(role: Any, axes: list[int]) -> Any:
    if isinstance(role, Mapping):
        return MappingProxyType({axis: role[axis] for axis in role if axis not in axes})
    if isinstance(role, tuple):
        return tuple(axis for axis in role if axis not in axes)
    return None if role in axes else role
