"""Overlays as layers: how each fits over the array, and the view in which it is read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ndviz.core.formatting import printable
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.scene.registration import has_geometry, is_placed
from ndviz.scene.variables import variable_name
from ndviz.scene.view import Layer, View, usual_part
from ndviz.sources.adapters import as_source
from ndviz.sources.members import is_collection
from ndviz.sources.source import Source
from ndviz.sources.stretched import Stretched

_MAX_OVERLAYS = 16
_LABEL_OPACITY = 0.25
_HEAT_OPACITY = 0.5


def named_overlays(given: Any) -> list[tuple[str, Source]]:
    """From one array, a list of them, or a mapping by name."""
    if given is None:
        return []
    is_many = is_collection(given) or (isinstance(given, list | tuple) and not given)
    if is_many and len(given) > _MAX_OVERLAYS:
        raise ValueError(
            f"overlay takes up to {_MAX_OVERLAYS} arrays, not {len(given)}. "
            "Stack a batch of them, or merge masks into one array of labels."
        )
    if isinstance(given, Mapping) and is_many:
        return [(printable(str(name), 40), as_source(array)) for name, array in given.items()]
    arrays = list(given) if is_many else [given]
    return [
        (variable_name(array) or (f"overlay[{n}]" if is_many else "overlay"), as_source(array))
        for n, array in enumerate(arrays)
    ]


def overlay_layer(view: View, name: str, source: Source, number: int) -> Layer:
    if source.absent:
        raise ValueError(f"the overlay has no values to draw: {source.absent}")
    if kind_of(source.dtype) not in REAL_KINDS:
        is_path = kind_of(source.dtype) == "text" and not source.shape
        advice = ": for a file, pass nv.load(path)" if is_path else ""
        raise TypeError(f"an overlay holds bools, integers or floats, not {source.dtype}{advice}")
    axes = next((axes for axes in _placings(view, source) if _fits(view, source, axes)), None)
    if axes is None:
        channel = view.layer.channel_axis
        wanted = tuple(size for axis, size in enumerate(view.shape) if axis != channel)
        advice = "If it lies on another grid, resample it to the array's."
        if len(source.shape) < len(view.shape) and source.shape == view.shape[: len(source.shape)]:
            new_axes = ", None" * (len(view.shape) - len(source.shape))
            advice = f"To repeat it along the last axes, pass {name}[...{new_axes}]."
        raise ValueError(
            f"an overlay of shape {source.shape} does not fit an array of shape {view.shape}: it "
            f"must broadcast to {wanted}. Only floats are stretched, and only along the axes that "
            f"are drawn. {advice}"
        )
    stretched = Stretched(source, view.shape, axes)
    is_checked = is_placed(view, source, axes)
    stretched.is_matched_by_position = has_geometry(view.layer.source) and not is_checked
    label = number + 1 if kind_of(source.dtype) == "bool" else 1
    return Layer(stretched, usual_part(source.dtype), name=name, is_overlay=True, true_label=label)


def _placings(view: View, source: Source) -> Iterator[list[int]]:
    """The array's axes that the overlay's could be, the likeliest first."""
    every, rank = list(range(len(view.shape))), len(source.shape)
    if source.names and view.names and all(name and name in view.names for name in source.names):
        yield [view.names.index(name) for name in source.names]
        return
    plain = [axis for axis in every if axis != view.layer.channel_axis]
    for axes in (plain, every, [axis for axis in plain if view.shape[axis] != 1]):
        if rank == len(axes) or (rank < len(axes) and axes is not every):
            yield axes[len(axes) - rank :]


def _fits(view: View, source: Source, axes: list[int]) -> bool:
    is_heat_map = kind_of(source.dtype) == "float" and not source.holds_integers
    stretching = view.spatial if is_heat_map else ()
    return all(
        size == 1
        or (size == view.shape[axis] and axis != view.layer.channel_axis)
        or (0 < size < view.shape[axis] and axis in stretching)
        for size, axis in zip(source.shape, axes, strict=True)
    )


def stretched_source(layer: Layer) -> Stretched:
    assert isinstance(layer.source, Stretched)
    return layer.source


def opacities(view: View) -> tuple[float, ...]:
    if isinstance(view.opacity, tuple):
        return view.opacity
    usual = (_LABEL_OPACITY if one.is_label_overlay else _HEAT_OPACITY for one in view.layers[1:])
    return tuple(one if view.opacity is None else view.opacity for one in usual)


def overlay_views(view: View) -> list[View]:
    """For each overlay, the view of it alone. Labels are folded by max, which keeps them ids."""
    views = []
    for layer in view.layers[1:]:
        folds = {a: "max" if layer.is_label_overlay else fold for a, fold in view.collapse.items()}
        if view.layer.channel_axis is not None:
            folds[view.layer.channel_axis] = "max"
        own = stretched_source(layer).own_shape
        views.append(
            replace(
                view,
                layers=(layer,),
                index=tuple(0 if axis in folds else at for axis, at in enumerate(view.index)),
                collapse={axis: fold for axis, fold in folds.items() if own[axis] > 1},
                origin="lower" if view.is_flipped else "upper",
                lines=False,
            )
        )
    return views
