"""A volume in 3-D, as a maximum projection or as a translucent solid.

`voxels.py` makes a small copy of each channel and each overlay. This module colours those copies,
which gives a `Volume`. Then `projection.py` casts rays through it, or volume.js does that in WebGL.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import count_text
from ndviz.scene import thresholds
from ndviz.scene.channels import (
    Channel,
    channel_legend,
    channel_notes,
    channels_of_array,
    channels_of_view,
    composite_palette,
    gain_of,
)
from ndviz.scene.colouring import common_specials, grey_reason
from ndviz.scene.geometry import flip_notes, is_mirrored, patient_letters, solid_notes, solid_sides
from ndviz.scene.kinds.interface import Contents, PictureKind, Request
from ndviz.scene.layers import opacities, overlay_views
from ndviz.scene.layout import Screen
from ndviz.scene.legend import Legend, label_legend, special_labels, special_swatches
from ndviz.scene.maps import LOG_NOTE, SYMMETRIC_LOG_NOTE
from ndviz.scene.overlays import (
    about_overlay,
    hidden_note,
    overlay_colours,
    overlay_legend,
    overlay_notes,
)
from ndviz.scene.paint import VIEW_RANGE_NOTE
from ndviz.scene.palettes import (
    GREY,
    HEAT,
    LEVELS,
    OUTLIER,
    SEQUENTIAL,
    SPECIAL_INDICES,
    Palette,
    palette,
)
from ndviz.scene.points import in_view, points_note
from ndviz.scene.projection import Point, Volume, VolumeLayer, volume_raster
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.raster import RING_NOTE, Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import overlay_reader, samples_overlay
from ndviz.scene.view import View
from ndviz.scene.voxels import Voxels, has_voxels, read_voxels, voxel_factors, voxel_pool
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, shape_of

_MAX_SWATCHES = 12
_LABEL_OPACITY_GAIN = 3
"""A label needs more opacity in a volume than its tint does on a plane."""


class _Coloured(NamedTuple):
    """The array or one overlay, in colour."""

    layers: list[VolumeLayer]
    legend: Legend
    channels: Sequence[Channel]
    palette: Palette


class Projection(PictureKind):
    has_depth = True
    can_turn = True
    can_sample = True

    def read(self, request: Request) -> Contents:
        reader = request.reader
        view = request.view
        factors = voxel_factors(view)
        copies = read_voxels(reader, view, factors, request.scan, request.progress, request.sample)
        coloured = _coloured(reader, view, copies, request.scan, view)
        notes = (
            *_method_notes(view, factors, copies[0]),
            *solid_notes(view),
            *_colour_notes(reader, view, coloured.channels),
        )
        volume = Volume(
            layers=coloured.layers,
            extents=_extents(view),
            rings=[],
            axes=_axis_ends(view),
            palette=coloured.palette,
            legend=coloured.legend,
            notes=notes,
            channels=coloured.channels,
        )
        for number in range(len(view.layers) - 1):
            volume = _with_overlay(volume, request, number, factors)
        if coloured.channels:
            pairs = zip(copies, coloured.channels, strict=True)
            copies = [copy for copy, channel in pairs if channel.is_on]
        for name in SPECIAL_INDICES:
            volume = _with_special(volume, view, name, copies)
        last_notes = flip_notes(view)
        if volume.rings:
            last_notes.append(RING_NOTE)
        if view.points:
            rings = _point_rings(view)
            volume = replace(volume, rings=[*volume.rings, *rings])
            last_notes.append(points_note(view, "rings", len(rings)))
        return Contents(view, volume=replace(volume, notes=(*volume.notes, *last_notes)))

    def paint(self, contents: Contents, screen: Screen) -> Raster:
        assert contents.volume
        return volume_raster(contents.view, contents.volume, screen)

    def colour_channels(self, contents: Contents) -> Sequence[Channel]:
        assert contents.volume
        return contents.volume.channels

    def is_cached(self, reader: Reader, view: View, scan: Scan | None) -> bool:
        return has_voxels(reader, view, scan)


def _with_overlay(volume: Volume, request: Request, number: int, factors: Index) -> Volume:
    overlay = overlay_views(request.view)[number]
    opacity = opacities(request.view)[number]
    if not opacity:
        return replace(volume, notes=(*volume.notes, hidden_note(overlay)))
    reader = overlay_reader(request.reader, number, overlay)
    sample = samples_overlay(reader, overlay, overlay.window, request.sample)
    copies = read_voxels(reader, overlay, factors, None, None, sample)
    coloured = _coloured(reader, overlay, copies, None, request.view)
    (layer,) = coloured.layers
    if layer.blend == "labels":
        opacity = min(1, _LABEL_OPACITY_GAIN * opacity)
    return replace(
        volume,
        layers=[*volume.layers, layer._replace(opacity=opacity)],
        legend=volume.legend.with_other(overlay_legend(overlay, coloured.legend)),
        notes=(*volume.notes, *about_overlay(overlay, overlay_notes(overlay))),
    )


def _with_special(volume: Volume, view: View, name: str, copies: Sequence[Voxels]) -> Volume:
    """Mark one special value: with rings if it is rare, and else as a solid or not at all."""
    masks = [copy.specials[name] for copy in copies if name in copy.specials]
    if not masks:
        return volume
    label = special_labels(view.layer.source.dtype)[name]
    if name == "masked" or name in volume.palette.common:
        return replace(volume, notes=(*volume.notes, f"The {label} elements are transparent."))

    swatches = tuple(special_swatches({name: label}, volume.palette))
    volume = replace(volume, legend=volume.legend.with_other(Legend(swatches=swatches)))
    where = _oriented(view, np.any(masks, 0))
    colour_index = SPECIAL_INDICES[name]
    if np.count_nonzero(where) > thresholds.MAX_RINGS:
        solid = VolumeLayer(where * np.uint8(colour_index), volume.palette.rgba, "labels")
        return replace(volume, layers=[*volume.layers, solid])
    places = (np.argwhere(where) + 0.5) / where.shape - 0.5
    rings = [((x, y, z), colour_index) for z, y, x in places.tolist()]
    return replace(volume, rings=[*volume.rings, *rings])


def _point_rings(view: View) -> list[tuple[Point, int]]:
    numbers, by_axis = in_view(view)
    if not numbers.size:
        return []
    y, x, z = (
        (by_axis[axis] - view.window[axis].start + 0.5) / len(view.positions(axis)) - 0.5
        for axis in view.spatial
    )
    if view.is_flipped:
        y = -y
    if is_mirrored(view):
        z = -z
    return [(place, OUTLIER) for place in zip(x.tolist(), y.tolist(), z.tolist(), strict=True)]


def _method_notes(view: View, factors: Index, copy: Voxels) -> list[str]:
    shown = f"the {voxel_pool(view)}"
    if copy.labels:
        shown = "the rarest label"
        notes = ["You see the nearest label, darker where it is further away. 0 is transparent."]
    elif view.translucent:
        notes = ["The volume is translucent, and larger values are denser."]
    else:
        notes = ["This is a maximum projection: you see the max along each line of sight."]
    if prod(factors) > 1:
        block = "×".join(count_text(factors[axis]) for axis in sorted(view.spatial))
        notes.append(copy.note or f"Each voxel shows {shown} of {block} elements.")
    return notes


def _colour_notes(reader: Reader, view: View, channels: Sequence[Channel]) -> list[str]:
    if not channels:
        return []
    notes = []
    if view.layer.channel_axis is not None:
        notes += channel_notes(view, channels)
    elif channels[0].scale.linear_width:
        notes.append(SYMMETRIC_LOG_NOTE)
    elif view.layer.log_scale:
        notes.append(LOG_NOTE)
    if view.has_own_range or (reader.stored.lazy and not has_pyramid(view)):
        notes.append(VIEW_RANGE_NOTE)
    return notes


def _extents(view: View) -> Point:
    counts = [shape_of(view.window)[axis] for axis in view.spatial]
    height, width, depth = np.multiply(solid_sides(view), counts)
    x, y, z = np.divide([width, height, depth], np.linalg.norm([width, height, depth])).tolist()
    return x, y, z


def _axis_ends(view: View) -> list[tuple[Point, str]]:
    """Return the far end and the name of each of the three edges that start at element 0."""
    x = y = z = -0.5
    if view.is_flipped:
        y = 0.5
    if is_mirrored(view):
        z = 0.5
    rows, cols, depth = view.spatial
    ends = []
    for axis, end in {cols: (-x, y, z), rows: (x, -y, z), depth: (x, y, -z)}.items():
        name = view.name(axis)
        if letters := patient_letters(view, axis):
            name += f": {letters[1]}"
        ends.append((end, name))
    return ends


def _oriented(view: View, voxels: HostArray) -> HostArray:
    if is_mirrored(view):
        voxels = voxels[::-1]
    if view.is_flipped:
        voxels = voxels[:, ::-1]
    return voxels


@np.errstate(all="ignore")
def _coloured(
    reader: Reader, view: View, copies: Sequence[Voxels], scan: Scan | None, base: View
) -> _Coloured:
    """Colour the array or an overlay. `base` is the array's view, which says what is flipped."""
    common = _common_specials(copies[0], scan)
    if copies[0].labels:
        return _coloured_labels(view, copies[0], common, base)
    channels = channels_of_array(reader, view)
    if channels is None:
        channels = channels_of_view(view, [copy.values[copy.has_value] for copy in copies])
    if view.layer.channel_axis is None:
        scale = replace(channels[0].scale, cmap=_single_cmap(view, channels[0]))
        channels = [replace(channels[0], name="", scale=scale)]
    layers = [
        _channel_layer(view, channel, copy, base)._replace(opacity=gain_of(channels))
        for channel, copy in zip(channels, copies, strict=True)
        if channel.is_on
    ]
    legend = channel_legend(view, channels)
    if view.layer.channel_axis is None:
        return _Coloured(layers, legend.others[0], channels, palette(scale.cmap, common))
    return _Coloured(layers, legend, channels, composite_palette(view, common))


def _common_specials(copy: Voxels, scan: Scan | None) -> frozenset[str]:
    if scan:
        return common_specials(scan.statistics)
    share = thresholds.COMMON_SPECIAL_SHARE
    return frozenset(name for name, where in copy.specials.items() if where.mean() > share)


def _coloured_labels(view: View, copy: Voxels, common: frozenset[str], base: View) -> _Coloured:
    assert copy.labels
    indices = _oriented(base, np.where(copy.has_value, copy.values, 0).astype(np.uint8))
    is_bool = view.layer.quantity.dtype.kind == "b"
    background = palette(None).fills[0]
    swatches = label_legend(copy.labels, indices, is_bool, {}).swatches
    drawn = tuple(swatch for swatch in swatches if swatch.colour != background)
    legend = Legend(swatches=drawn[:_MAX_SWATCHES], has_more=len(drawn) > _MAX_SWATCHES)
    layer = VolumeLayer(indices, overlay_colours(view, palette(None)), "labels")
    return _Coloured([layer], legend, (), palette(None, common))


def _single_cmap(view: View, channel: Channel) -> str:
    if view.layer.cmap:
        return str(view.layer.cmap)
    if view.layer.is_overlay:
        return HEAT
    if grey_reason(view, channel.domain.high):
        return GREY
    return SEQUENTIAL


def _channel_layer(view: View, channel: Channel, copy: Voxels, base: View) -> VolumeLayer:
    # Colour index 0 is empty space, so the scale's colours start at 1.
    rgba = np.zeros((256, 4), np.uint8)
    rgba[1 : LEVELS + 1] = palette(channel.scale.cmap).rgba[:LEVELS]
    rgba[1 : LEVELS + 1, 3] = np.linspace(0.5, 255.5, LEVELS)
    is_drawn = copy.has_value
    blend = "light"
    if view.layer.is_overlay:
        blend = "heat"
        # As on a plane, an overlay that is mostly 0 must not veil the array.
        if 2 * np.count_nonzero(copy.values) < is_drawn.size:
            is_drawn = is_drawn & (copy.values != 0)
    indices = (channel.scale.colour_indices(copy.values) + 1) * is_drawn
    return VolumeLayer(_oriented(base, indices), rgba, blend)
