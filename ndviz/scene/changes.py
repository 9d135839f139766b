"""Changes to a view, and the rules that keep its settings consistent."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from ndviz.analysis.collapse import folds_of
from ndviz.core.formatting import counted
from ndviz.scene.checks import CHECKS, colour_obstacle
from ndviz.scene.geometry import is_scan, parsed_step, upright_first
from ndviz.scene.guesses import depth_axis, is_photograph
from ndviz.scene.layers import named_overlays, overlay_layer, stretched_source
from ndviz.scene.view import BY_CHANNEL, WIDTH, Spaced, View, each_of, parts_of, usual_part
from ndviz.sources.source import Source
from ndviz.sources.windows import Index

ROLES = ("rows", "cols", "channel_axis", "collapse", "facets")


def changed(view: View, /, **settings: Any) -> View:
    """The view with these settings, and with whatever they displace moved out of their way."""
    checked = {name: CHECKS[name](view, value) for name, value in settings.items()}
    new = view.with_fields(**checked, guessed=view.guessed.difference(checked))
    if roles := [role for role in ROLES if role in checked]:
        new = _with_one_role_each(new, view, roles)
        if "region" not in checked:  # An axis that leaves the plane takes its span along.
            gone = [axis for axis in view.plane if axis not in new.plane]
            new = replace(new, region=_without(new.region, gone))
    if "width" in checked:
        new = replace(new, fills=new.width == WIDTH)
    if roles or checked.keys() & {*BY_CHANNEL, "channels"}:
        new = _with_channels(new, view, checked)
    if checked.keys() & {"vmin", "vmax"}:
        new = _with_ordered_range(new, checked)
    if roles or checked.keys() & {"view", "depth"}:
        new = _with_depth(new, view, checked)
    if "overlay" in checked:
        new = _with_overlays(new, named_overlays(new.overlay))
    if checked.keys() & {"overlay", "opacity"}:
        new = _with_one_each(new, "opacity", len(new.layers) - 1, "overlay", checked)
    if "spacing" in checked:
        new = _with_spaced_labels(new)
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
        new = changed(new, channel_axis=None)
    new = _with_spaced_labels(_with_channels(new, new, {}))
    overlays = [(layer.name, stretched_source(layer).parent) for layer in view.layers[1:]]
    new = _with_overlays(new, overlays)
    folds = folds_of(new.layer.quantity.dtype)
    return changed(
        new,
        collapse={axis: fold for axis, fold in view.collapse.items() if fold in folds},
        viewport={axis: span for axis, span in view.viewport.items() if span[0] < shape[axis]},
        region={axis: span for axis, span in view.region.items() if span[0] < shape[axis]},
    )


def _with_overlays(view: View, overlays: list[tuple[str, Source]]) -> View:
    layers = (overlay_layer(view, *one, number) for number, one in enumerate(overlays))
    return replace(view, layers=(view.layer, *layers))


def _with_channels(view: View, old: View, given: Mapping[str, Any]) -> View:
    """What was set for the channels of another axis is dropped."""
    axis, channels = view.layer.channel_axis, view.layer.channels
    count, is_new = 0 if axis is None else view.shape[axis], axis != old.layer.channel_axis
    if is_new:
        view = view.with_fields(is_photograph=axis is not None and is_photograph(view, axis))
    for name in BY_CHANNEL:
        if is_new and name not in given and isinstance(view.get(name), tuple):
            view = view.with_fields(**{name: None})
        view = _with_one_each(view, name, count, "channel", given)
    if channels is None:
        return view
    is_inside = axis is not None and all(-count <= one < count for one in channels)
    if "channels" in given and not is_inside:
        reason = "there is no channel_axis" if axis is None else f"there are {count}"
        raise ValueError(f"channels {list(channels)} cannot be shown: {reason}")
    is_kept = "channels" in given or (is_inside and not is_new)
    return view.with_fields(
        channels=tuple(sorted({one % count for one in channels})) if is_kept else None
    )


def _with_one_each(view: View, name: str, count: int, noun: str, given: Mapping[str, Any]) -> View:
    values = view.get(name)
    if not isinstance(values, tuple) or (len(values) == count and count):
        return view
    if name not in given:
        return view.with_fields(**{name: None})
    if len(values) == 1 and noun == "channel" and not count:  # One channel is a grey image.
        return view.with_fields(**{name: values[0]})
    advice = ": give channel_axis= too" if noun == "channel" and not count else ""
    raise ValueError(
        f"{name} has {counted(len(values), 'value')}, one for each {noun}, "
        f"but the view has {counted(count, noun)}{advice}"
    )


def _with_ordered_range(view: View, given: Mapping[str, Any]) -> View:
    ends = {name: view.get(name) for name in ("vmin", "vmax")}
    count = max((len(end) for end in ends.values() if isinstance(end, tuple)), default=0)
    lows, highs = (each_of(end, count or 1) for end in ends.values())
    crossed = [None not in pair and pair[0] >= pair[1] for pair in zip(lows, highs, strict=True)]
    if not any(crossed):
        return view
    if given.keys() >= ends.keys():
        vmin, vmax = ends.values()
        raise ValueError(f"vmin must be less than vmax, but they are {vmin} and {vmax}")
    # Ends are set one after the other, so the first may pass the old second.
    name, olds = ("vmax", highs) if "vmin" in given else ("vmin", lows)
    kept = tuple(None if is_crossed else old for old, is_crossed in zip(olds, crossed, strict=True))
    return view.with_fields(**{name: kept if count else None})


def _with_depth(view: View, old: View, given: Mapping[str, Any]) -> View:
    """An ortho or a volume view has three axes and no facets."""
    if view.mode == "slice":
        if given.get("depth") is not None:
            raise ValueError("depth is the third axis of view='ortho' or view='volume'")
        return replace(view, depth=None)
    if given.get("facets"):
        raise ValueError(f"view={view.mode!r} draws one volume, so it takes no facets")
    flat = replace(view, depth=None, facets=())
    if (depth := given.get("depth")) is not None and depth not in flat.fixed:
        if depth not in flat.plane or old.depth is None:
            raise ValueError(f"{view.name(depth)} cannot be the depth: it has another role")
        flat = flat.with_fields(**{"rows" if depth == flat.rows else "cols": old.depth})
    free = [axis for axis in flat.fixed if view.shape[axis] > 1]
    if flat.rows is None and len(free) > 1:
        raise ValueError(f"view={view.mode!r} starts from a plane, not a line: choose rows first")
    if flat.rows is None or (depth is None and not free):
        raise ValueError(
            f"view={view.mode!r} needs three axes that are longer than 1, besides channels and "
            f"collapsed ones, and shape {view.shape} has fewer"
        )
    if depth is None:
        held = [axis for axis in old.spatial if axis in free and old.depth is not None]
        depth = held[-1] if held else depth_axis(view, free)
    new = replace(flat, depth=depth)
    if old.mode == "slice" and is_scan(new) and not given.keys() & {"rows", "cols", "depth"}:
        rows, depth, cols = upright_first(new, new.spatial)  # So that no plane lies on its side.
        new = replace(new, rows=rows, cols=cols, depth=depth)
    moved = {axis for axis in new.spatial if new.index[axis]}  # A slider alone places no cursor.
    is_placed = len(moved) > 1 or (old.mode == "slice" and not moved.isdisjoint(old.plane))
    if new.mode == "ortho" and old.mode != "ortho" and not (is_placed or "index" in given):
        middle = {axis: view.shape[axis] // 2 for axis in new.spatial if not new.index[axis]}
        new = replace(new, index=CHECKS["index"](new, middle))
    return new


def _with_spaced_labels(view: View) -> View:
    """A step gives coordinates to an axis that has none. One with a unit replaces a file's."""
    own = view.layer.source.labels
    labels = {**own, **{a: one for a, one in view.labels.items() if not isinstance(one, Spaced)}}
    for axis, given in view.spacing.items():
        size, unit = parsed_step(given)
        if (axis not in labels and (unit or size != 1)) or (unit and labels[axis] is own.get(axis)):
            labels[axis] = Spaced(size, view.shape[axis], unit)
    return replace(view, labels=labels)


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
