"""Three planes through the cursor, at one scale: the depth runs to the right, and below."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ndviz.analysis.scan import Scan
from ndviz.scene.geometry import flip_notes, shape_notes, solid_sides
from ndviz.scene.layout import TALLER, Layout, Screen, device_room, lay_out_plane, whole_pixels
from ndviz.scene.legend import Legend
from ndviz.scene.paint import paint
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import Reading, read
from ndviz.scene.view import View
from ndviz.sources.source import Progress
from ndviz.sources.windows import shape_of

_GAP = 6  # CSS pixels.


def planes_of(view: View) -> list[View]:
    """Each as a slice. Only an overlay or a collapse gives them ranges of their own."""
    flat = view.with_fields(mode="slice", depth=None, scale_by=None)
    return [flat, replace(flat, cols=view.depth), replace(flat, rows=view.depth)]


def plane_reader(reader: Reader, number: int) -> Reader:
    return reader.other(("plane", number)) if number else reader


def _layouts(view: View, screen: Screen) -> list[Layout]:
    sides, counts = solid_sides(view)[0], shape_of(view.window)
    down, across, deep = (counts[a] * side for a, side in zip(view.spatial, sides, strict=True))
    (height, width), gap = device_room(view, screen), round(_GAP * screen.density)
    height *= 1 if view.fills and screen.is_live else TALLER
    unit = min((height - gap) / (down + deep), (width - gap) / (across + deep))
    unit = whole_pixels(min(unit, screen.largest_cell * screen.density))
    (rows, cols, depth), planes = (unit * side for side in sides), planes_of(view)
    first = lay_out_plane(planes[0], screen, (rows, cols), (0, 0))
    return [
        first,
        lay_out_plane(planes[1], screen, (rows, depth), (0, first.facet[1] + gap)),
        lay_out_plane(planes[2], screen, (depth, cols), (first.facet[0] + gap, 0)),
    ]


def read_ortho(
    reader: Reader,
    view: View,
    screen: Screen,
    scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> tuple[View, list[Reading]]:
    """Also gives the view, with a range that spans the planes if they would each have had one."""
    layouts = _layouts(view, screen)

    def read_all(view: View, progress: Progress | None) -> list[Reading]:
        return [
            read(plane_reader(reader, n), plane, layouts[n], scan, progress, sample=sample)
            for n, plane in enumerate(planes_of(view))
        ]

    readings = read_all(view, progress)
    layers = [
        _spanning(readings),
        *map(_spanning, zip(*(r.overlays for r in readings), strict=True)),
    ]
    if not any(layers):
        return view, readings
    pairs = zip(view.layers, layers, strict=True)
    view = replace(view, layers=tuple(replace(layer, **fields) for layer, fields in pairs))
    return view, read_all(view, None)


def _spanning(readings: Sequence[Reading]) -> dict[str, Any]:
    """The settings that give one layer the same colours in all planes, if it has not."""
    if all(reading.colouring.labels for reading in readings):
        return {}
    by_plane = [[one.scale for one in r.channels] or [r.colouring.scale] for r in readings]
    if all(scales == by_plane[0] for scales in by_plane):
        return {}
    by_channel = list(zip(*by_plane, strict=True))
    lows = tuple(float(min(scale.low for scale in scales)) for scales in by_channel)
    highs = tuple(float(max(scale.high for scale in scales)) for scales in by_channel)
    if readings[0].channels:
        return {"vmin": lows, "vmax": highs}
    return {"vmin": lows[0], "vmax": highs[0], "log_scale": all(s.log for s in by_channel[0])}


def paint_ortho(view: View, readings: Sequence[Reading]) -> Raster:
    planes = planes_of(view)
    first, right, below = rasters = list(map(paint, planes, readings))
    own = {note for plane in planes for note in (*shape_notes(plane), *flip_notes(plane))}
    notes = [note for one in rasters for note in one.layout_notes if note not in own]
    colour_notes = [note for one in rasters for note in one.colour_notes]
    if not readings[0].spans_array and first.scale:
        colour_notes.append("range of this view")
    return replace(
        first,
        others=(right, below),
        ticks=(first.ticks[0] + below.ticks[0], first.ticks[1] + right.ticks[1]),
        marks=(*first.marks, *right.marks, *below.marks),
        legend=merged_legend([one.legend for one in rasters]),
        layout_notes=tuple(dict.fromkeys((*notes, *solid_sides(view)[1], *flip_notes(*planes)))),
        colour_notes=tuple(dict.fromkeys(colour_notes)),
        findings=tuple(dict.fromkeys(text for one in rasters for text in one.findings)),
    )


def merged_legend(legends: Sequence[Legend | None]) -> Legend | None:
    """Every label of any plane, and an end with a sign if any plane passes it."""
    if not (keys := [legend for legend in legends if legend]):
        return None
    swatches = sorted(
        {s for key in keys for s in key.swatches}, key=lambda s: (len(s.text), s.text)
    )
    others = (merged_legend(same) for same in zip(*(key.others for key in keys), strict=True))
    return Legend(
        max((key.low for key in keys), key=len),
        max(key.cmap for key in keys),
        max((key.high for key in keys), key=len),
        tuple(swatches),
        any(key.has_more for key in keys),
        min((key.name for key in keys), key=len),
        tuple(filter(None, others)),
    )
