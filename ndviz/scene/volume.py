"""A volume as the codes that a ray caster draws, with its marks and its caption."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import count_text
from ndviz.scene.channels import (
    Channel,
    array_channels,
    channel_legend,
    channel_notes,
    gain_of,
    view_channels,
)
from ndviz.scene.colouring import common_specials, composite_palette, grey_reason
from ndviz.scene.geometry import flip_notes, is_mirrored, letters_of, solid_sides
from ndviz.scene.layers import opacities, overlay_views
from ndviz.scene.legend import Legend, label_legend, special_labels, special_swatches
from ndviz.scene.overlays import layer_colours, overlay_legend, overlay_notes
from ndviz.scene.paint import POOL_WORDS
from ndviz.scene.palettes import (
    GREY,
    HEAT,
    LEVELS,
    SEQUENTIAL,
    SPECIAL_CODES,
    Codes,
    Palette,
    palette,
)
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.raster import MAX_RINGS, RING_NOTE
from ndviz.scene.reader import Reader
from ndviz.scene.reading import overlay_reader
from ndviz.scene.view import View
from ndviz.scene.voxels import Voxels, pooled_copies, voxel_factors, voxel_pool
from ndviz.sources.source import HostArray, Progress
from ndviz.sources.windows import Index, shape_of

_MAX_SWATCHES = 12
_LABEL_GAIN = 3  # A body needs more opacity than a tint does.
Point = tuple[float, float, float]
"""To the right, down and away, each from -0.5 to 0.5 of the box."""


class Body(NamedTuple):
    """One channel or overlay. A code of 0 is nothing."""

    codes: Codes
    """By depth, row and column."""
    rgba: Codes
    """The colour of each code, and how dense it is."""
    kind: str
    """A "light" is added to the picture; "heat" and the nearest of "labels" are laid over it."""
    opacity: float = 1


@dataclass(frozen=True, slots=True)
class Volume:
    bodies: list[Body]
    extents: Point
    """The box's width, height and depth. Its diagonal is 1."""
    rings: list[tuple[Point, int]]
    axes: list[tuple[Point, str]]
    """Where the edges from cell 0 end, and their names."""
    palette: Palette
    legend: Legend
    notes: tuple[str, ...]
    channels: Sequence[Channel]


@np.errstate(all="ignore")
def read_volume(
    reader: Reader,
    view: View,
    scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> Volume:
    factors, (sides, notes) = voxel_factors(view), solid_sides(view)
    copies = pooled_copies(reader, view, factors, scan, progress, sample)
    bodies, legend, channels, colours = _bodies(reader, view, copies, scan, view)
    if view.layer.channel_axis is not None:
        notes += channel_notes(view, channels)
    elif channels and view.layer.log_scale:
        notes.append("log scale")
    if channels and (view.has_own_range or (reader.stored.lazy and not has_pyramid(view))):
        notes.append("range of this view")
    shown = [copy for n, copy in enumerate(copies) if not channels or channels[n].is_on]
    for number, (over, opacity) in enumerate(
        zip(overlay_views(view), opacities(view), strict=True)
    ):
        if not opacity:
            notes.append(f"{over.layer.name} is hidden")
            continue
        own = overlay_reader(reader, number, over)
        is_slow = has_pyramid(over) or (sample and not own.is_quick(over, over.window))
        its_copies = pooled_copies(own, over, factors, None, None, is_slow)
        (body,), key, _, _ = _bodies(own, over, its_copies, None, view)
        gain = _LABEL_GAIN if body.kind == "labels" else 1
        bodies.append(body._replace(opacity=min(1, gain * opacity)))
        legend = replace(legend, others=(*legend.others, overlay_legend(over, key)))
        notes += [f"{over.layer.name}: {note}" for note in overlay_notes(over)]

    rings: list[tuple[Point, int]] = []
    found = {name for copy in shown for name in copy.specials}
    for name in (name for name in SPECIAL_CODES if name in found):
        where = _oriented(view, np.any([c.specials[name] for c in shown if name in c.specials], 0))
        label = special_labels(view.layer.source.dtype)[name]
        if name == "masked" or name in colours.common:
            notes.append(f"{label} cells are clear")
            continue
        swatches = special_swatches({name: label}, colours)
        legend = replace(legend, others=(*legend.others, Legend(swatches=tuple(swatches))))
        if np.count_nonzero(where) > MAX_RINGS:
            bodies.append(Body(where * np.uint8(SPECIAL_CODES[name]), colours.rgba, "labels"))
        else:
            places = (np.argwhere(where) + 0.5) / where.shape - 0.5
            rings += [((x, y, z), SPECIAL_CODES[name]) for z, y, x in places.tolist()]
    height, width, depth = np.multiply(sides, [shape_of(view.window)[a] for a in view.spatial])
    extents = np.divide([width, height, depth], np.linalg.norm([width, height, depth]))
    notes = [*_pooling_notes(view, factors, copies[0]), *notes, *flip_notes(view)]
    notes += [RING_NOTE] if rings else []
    x, y, z = extents.tolist()
    return Volume(bodies, (x, y, z), rings, _axes(view), colours, legend, tuple(notes), channels)


def _pooling_notes(view: View, factors: Index, copy: Voxels) -> list[str]:
    notes = ["translucent" if view.translucent else "maximum projection"]
    if copy.labels:
        notes = ["the nearest label, darker if further away; 0 is clear"]
    if prod(factors) > 1:
        how = "the rarest label" if copy.labels else POOL_WORDS[voxel_pool(view)]
        cover = "×".join(count_text(factors[axis]) for axis in sorted(view.spatial))
        notes.append(copy.note or f"each voxel: {how} of {cover}")
    return notes


def _axes(view: View) -> list[tuple[Point, str]]:
    rows, cols, depth = view.spatial
    x, y, z = -0.5, 0.5 if view.is_flipped else -0.5, 0.5 if is_mirrored(view) else -0.5
    ends = {cols: (-x, y, z), rows: (x, -y, z), depth: (x, y, -z)}
    letters = {axis: letters_of(view, axis) for axis in ends}
    return [
        (end, view.name(axis) + (f": {pair[1]}" if (pair := letters[axis]) else ""))
        for axis, end in ends.items()
    ]


def _oriented(view: View, voxels: HostArray) -> HostArray:
    return voxels[:: -1 if is_mirrored(view) else 1, :: -1 if view.is_flipped else 1]


def _bodies(
    reader: Reader, view: View, copies: Sequence[Voxels], scan: Scan | None, base: View
) -> tuple[list[Body], Legend, Sequence[Channel], Palette]:
    """`base` is the view of the array, if this is one of its overlays."""
    first, layer = copies[0], view.layer
    if scan:
        common = common_specials(scan.statistics)
    else:
        common = frozenset(name for name, where in first.specials.items() if where.mean() > 0.02)
    if first.labels:
        codes = _oriented(base, np.where(first.has_value, first.values, 0).astype(np.uint8))
        is_bool = layer.quantity.dtype.kind == "b"
        key = label_legend(first.labels, codes, is_bool, {})
        drawn = tuple(one for one in key.swatches if one.colour != palette(None).fills[0])
        key = Legend(swatches=drawn[:_MAX_SWATCHES], has_more=len(drawn) > _MAX_SWATCHES)
        body = Body(codes, layer_colours(view, palette(None)), "labels")
        return [body], key, (), palette(None, common)
    channels = array_channels(reader, view)
    channels = channels or view_channels(view, [c.values[c.has_value] for c in copies])
    if layer.channel_axis is None:
        usual = GREY if grey_reason(view, channels[0].domain.high) else SEQUENTIAL
        cmap = layer.cmap or (HEAT if layer.is_overlay else usual)
        channels = [replace(channels[0], name="", scale=replace(channels[0].scale, cmap=cmap))]
    bodies = []
    for channel, copy in zip(channels, copies, strict=True):
        if channel.is_on:
            rgba = np.zeros((256, 4), np.uint8)
            rgba[1 : LEVELS + 1] = palette(channel.scale.cmap).rgba[:LEVELS]
            rgba[1 : LEVELS + 1, 3] = np.linspace(0.5, 255.5, LEVELS)
            is_drawn = copy.has_value
            if layer.is_overlay and 2 * np.count_nonzero(copy.values) < is_drawn.size:
                is_drawn = is_drawn & (copy.values != 0)  # As in a plane.
            codes = _oriented(base, (channel.scale.codes(copy.values) + 1) * is_drawn)
            kind = "heat" if layer.is_overlay else "light"
            bodies.append(Body(codes, rgba, kind, gain_of(channels)))
    legend = channel_legend(view, channels)
    if layer.channel_axis is None:
        return bodies, legend.others[0], channels, palette(channels[0].scale.cmap, common)
    return bodies, legend, channels, composite_palette(view, common)
