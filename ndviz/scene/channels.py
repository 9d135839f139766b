"""Channels that are added as light is, each with its own range and colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import even_steps, scan_array
from ndviz.scene.colouring import scale_basis
from ndviz.scene.legend import Legend, scale_legend
from ndviz.scene.palettes import channel_cmaps, palette
from ndviz.scene.pyramid import has_pyramid, overview
from ndviz.scene.ranges import Ranges
from ndviz.scene.reader import Reader
from ndviz.scene.scale import NO_FENCES, Scale, fit_brightness, with_ends
from ndviz.scene.view import View, each_of
from ndviz.sources.adapters import as_source
from ndviz.sources.source import EXACT_LIMIT, HostArray, Source
from ndviz.sources.windows import strided

_MAX_UNDIMMED = 8
_MAX_LISTED = 12
_MAX_SAMPLED = 2**18


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    scale: Scale
    domain: Scale
    """The scale that it has with no ends given."""
    basis: HostArray
    is_on: bool = True


def array_channels(reader: Reader, view: View) -> list[Channel] | None:
    """Fitted to the whole array, unless that is not asked for or would have to be computed."""
    layer, source = view.layer, reader.stored
    if view.has_own_range or (source.lazy and not has_pyramid(view)):
        return None
    source = overview(view) if source.lazy else source

    def work() -> list[tuple[Scale, HostArray]]:
        bases = (_basis(source, view, number) for number in range(_count(view)))
        return [(fit_brightness(basis, bool(layer.log_scale)), basis) for basis in bases]

    key = (layer.channel_axis, layer.part, layer.log_scale)
    return _coloured(view, reader.remembered("channels", key, work))


def view_channels(view: View, drawn: Sequence[HostArray]) -> list[Channel]:
    """Fitted to the finite values that are drawn of each."""
    bases = (basis_of(values, Quantity("value", values.dtype)) for values in drawn)
    log = bool(view.layer.log_scale)
    return _coloured(view, [(fit_brightness(basis, log), basis) for basis in bases])


def basis_of(values: HostArray, quantity: Quantity) -> HostArray:
    return scale_basis(scan_array(as_source(values), quantity))


def _count(view: View) -> int:
    return 1 if view.layer.channel_axis is None else view.shape[view.layer.channel_axis]


def _basis(source: Source, view: View, number: int) -> HostArray:
    axis = view.layer.channel_axis
    shape = tuple(1 if other == axis else size for other, size in enumerate(source.shape))
    is_cheap = source.size <= EXACT_LIMIT and source.device.startswith(("cpu", "on disk", "in "))
    window = list(strided(shape, even_steps(shape, prod(shape) if is_cheap else _MAX_SAMPLED)))
    if axis is not None:
        window[axis] = slice(number, number + 1)
    return basis_of(source.read(tuple(window)), view.layer.quantity)


def _coloured(view: View, fitted: Sequence[tuple[Scale, HostArray]]) -> list[Channel]:
    layer, count, axis = view.layer, len(fitted), view.layer.channel_axis
    cmaps = channel_cmaps(layer.cmap, count)
    lows, highs = each_of(layer.vmin, count), each_of(layer.vmax, count)
    channels = []
    for number, (domain, basis) in enumerate(fitted):
        scale = replace(with_ends(domain, lows[number], highs[number]), cmap=cmaps[number])
        name = layer.name if axis is None else view.label(axis, number, 24)
        if axis is not None and not view.has_words(axis):
            name = f"{view.name(axis) if view.names and view.names[axis] else 'channel'} {name}"
        is_on = layer.channels is None or number in layer.channels
        channels.append(Channel(name, scale, domain, basis, is_on))
    return channels


def gain_of(channels: Sequence[Channel]) -> float:
    """Many channels are dimmed, or their sum would be white everywhere."""
    count = sum(channel.is_on for channel in channels)
    return 1 if count <= _MAX_UNDIMMED else 2 / count


def channel_fences(channels: Sequence[Channel]) -> Ranges | None:
    """None unless some channel has a value beyond its own."""
    fences = np.array([one.scale.fences if one.is_on else NO_FENCES for one in channels], float)
    if not any(one.is_on and one.scale.is_outlier(one.basis).any() for one in channels):
        return None
    low, high = np.array([(one.scale.low, one.scale.high) for one in channels], float).T
    return Ranges(low, high, (fences[:, 0], fences[:, 1]), False)


def added(channels: Sequence[Channel], values: HostArray, has_value: HostArray) -> HostArray:
    """The colours of pixels whose last axis is the channel's."""
    light = np.full((*values.shape[:-1], 4), 0.5, np.float32)  # Rows of four are copied fastest.
    for number, channel in enumerate(channels):
        if channel.is_on:
            ramp = palette(channel.scale.cmap).rgba * np.float32(gain_of(channels))
            codes = channel.scale.codes(values[..., number])
            light += ramp.take(codes * has_value[..., number], axis=0)
    return np.ascontiguousarray(np.minimum(light, 255, out=light).astype(np.uint8)[..., :3])


def channel_legend(view: View, channels: Sequence[Channel]) -> Legend:
    """An end has a sign if some of the values lie beyond it."""
    legends = []
    shown = [channel for channel in channels if channel.is_on]
    for one in shown[:: -(-len(shown) // _MAX_LISTED) or 1]:
        beyond = (one.basis < one.scale.low).sum(), (one.basis > one.scale.high).sum()
        legend = scale_legend(one.scale, view.layer.quantity.dtype, *beyond)
        legends.append(replace(legend, name=one.name))
    return Legend(others=tuple(legends))


def channel_notes(view: View, channels: Sequence[Channel]) -> list[str]:
    assert view.layer.channel_axis is not None
    count, total = sum(channel.is_on for channel in channels), len(channels)
    some = f"{count} of {total}" if count < total else str(total)
    note = f"{view.name(view.layer.channel_axis)} as {some} channels, added"
    notes = [note if gain_of(channels) == 1 else f"{note} at 1/{count / 2:g} brightness"]
    return [*notes, "log scale"] if view.layer.log_scale else notes
