"""A raster as the page gets it. The keys are those of `Frame` in types.js."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import cell_format, printable
from ndviz.core.kinds import kind_of
from ndviz.display.markup import render
from ndviz.scene.expressions import window_code
from ndviz.scene.layout import DIGIT_WIDTH, TEXT_HEIGHT, Layout, Screen, lay_out, room_for
from ndviz.scene.legend import Legend, Swatch, special_labels, special_swatches
from ndviz.scene.notable import notable_cells
from ndviz.scene.ortho import paint_ortho, planes_of, read_ortho
from ndviz.scene.paint import paint
from ndviz.scene.projection import volume_raster
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import Reading, read
from ndviz.scene.ticks import text_width
from ndviz.scene.view import View
from ndviz.scene.volume import Volume, read_volume
from ndviz.sources.source import Progress
from ndviz.sources.windows import shape_of
from ndviz.widgets.slices.histograms import histograms

_PADDING = 6  # CSS pixels beside a cell's text.
_FOOT = 16  # And under a line, for its values.
_MAX_TEXTS = 2500
_SHORTEST_CUT = 6
_MARGIN = 44


@dataclass(frozen=True, slots=True)
class Contents:
    """What was read for a frame."""

    view: View
    readings: Sequence[Reading] = ()
    """One for each plane."""
    texts: list[str] | None = None
    """Of each cell, if there is room for them."""
    volume: Volume | None = None


def read_frame(
    reader: Reader,
    view: View,
    screen: Screen,
    scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> Contents:
    sample = sample or has_pyramid(view)
    if view.mode == "volume":
        return Contents(view, volume=read_volume(reader, view, scan, progress, sample=sample))
    if view.mode == "ortho":
        return Contents(*read_ortho(reader, view, screen, scan, progress, sample=sample))
    layout, texts = lay_out(view, screen, notable_cells(reader, view, scan, wait=False)), None
    is_roomy = layout.cell(0, view.rows) >= TEXT_HEIGHT * screen.density
    is_few = prod(shape_of(layout.window)) <= _MAX_TEXTS and (not sample or has_pyramid(view))
    if is_roomy and is_few and view.layer.channel_axis is None and len(layout.windows) == 1:
        reader.hold(view, layout.window, progress)
        texts = _cell_texts(reader, view, layout, screen)
        needed = max(map(len, texts)) * DIGIT_WIDTH + _PADDING
        layout = lay_out(view, screen, text_width=needed)
        texts = texts if layout.cell(1, view.cols) >= needed * screen.density else None
    return Contents(view, [read(reader, view, layout, scan, progress, sample=sample)], texts)


def _cell_texts(reader: Reader, view: View, layout: Layout, screen: Screen) -> list[str]:
    values = view.arranged(reader.printed(view, layout.window).read(layout.window))
    rounded = cell_format(values, view.precision)
    texts = [rounded(values[index]) for index in np.ndindex(values.shape)]
    if kind_of(values.dtype) not in ("text", "object"):
        return texts  # The start of a text says much, but that of a number would mislead.
    share = room_for(view, screen)[1] / (layout.columns * values.shape[2])
    fits = int((share - layout.gap - 1 - _PADDING) / DIGIT_WIDTH)
    return [printable(text, max(fits, _SHORTEST_CUT)) for text in texts]


def raster_of(contents: Contents, screen: Screen) -> Raster:
    view, readings = contents.view, contents.readings
    if contents.volume:
        return volume_raster(view, contents.volume, screen, is_blank=screen.has_webgl)
    if readings[1:]:
        return paint_ortho(view, readings)
    return paint(view, readings[0], _foot(contents, screen))


def _foot(contents: Contents, screen: Screen) -> int:
    return round(_FOOT * screen.density) if contents.texts and contents.view.is_line else 0


class Caption(NamedTuple):
    key: Legend | None
    specials: Sequence[Swatch]
    findings: Sequence[str]
    notes: Sequence[str]

    def html(self) -> str:
        return str(render("slice_caption.html", **self._asdict()))


def caption_of(contents: Contents, raster: Raster) -> Caption:
    layer, readings = contents.view.layer, contents.readings
    is_part = readings and layer.source.dtype.names
    dtype = layer.quantity.dtype if is_part else layer.source.dtype
    labels = {name: special_labels(dtype)[name] for one in readings for name in one.pooled.specials}
    specials = special_swatches(labels, raster.palette)
    return Caption(raster.legend, specials, raster.findings, raster.notes)


@np.errstate(all="ignore")
def frame_of(contents: Contents, screen: Screen, raster: Raster | None = None) -> dict[str, Any]:
    """`raster` is that of `contents`, if it has been painted already."""
    view, readings, volume = contents.view, contents.readings, contents.volume
    raster = raster or raster_of(contents, screen)
    moving = (*view.fixed, *(view.spatial if view.mode == "ortho" else ()))
    frame = raster_message(view, raster) | {
        "texts": contents.texts,
        "foot": _foot(contents, screen),
        "coordinates": {a: view.coordinate(a, view.index[a]) for a in moving if a in view.labels},
        "caption": caption_of(contents, raster).html(),
        "histograms": histograms(view, readings, volume),
    }
    return frame | {"volume": volume_message(volume)} if volume and screen.has_webgl else frame


def raster_message(view: View, raster: Raster) -> dict[str, Any]:
    planes = planes_of(view) if raster.others else [view]
    first, *others = map(_plane_message, planes, (raster, *raster.others))
    return first | {
        "others": dict(enumerate(others)),
        "size": raster.size,
        "density": raster.layout.density,
        "ticks": raster.ticks,
        "margin": left_margin(raster),
        "marks": raster.marks,
        "bar": raster.scale_bar,
        "code": window_code(view, view.window if view.depth is not None else raster.layout.window),
    }


def left_margin(raster: Raster) -> int:
    """The room for the tick labels of the rows, in CSS pixels."""
    return max([_MARGIN, *(text_width(tick.text) + 6 for tick in raster.ticks[0])])


def _plane_message(view: View, raster: Raster) -> dict[str, Any]:
    layout, axes = raster.layout, (None, None) if view.mode == "volume" else (view.rows, view.cols)
    pixels = {"codes": raster.codes} if raster.rgb is None else {"rgb": raster.rgb}
    labels = raster.facet_labels or [""] * len(layout.positions)
    sheets = (
        one._asdict()
        | {"codes": one.codes.tobytes(), "rgba": one.rgba.tobytes(), "shape": one.codes.shape[1:]}
        for one in raster.sheets
    )
    return {name: values.tobytes() for name, values in pixels.items()} | {
        "palette": raster.palette.rgba.tobytes(),
        "sheets": dict(enumerate(sheets)),
        "shape": raster.codes.shape[1:],
        "facet": layout.facet,
        "pixel": layout.pixel,
        "line": raster.is_line,
        "framed": raster.is_framed,
        "sides": [_side(view, layout, side, axis) for side, axis in enumerate(axes)],
        "facets": [
            dict(zip(("top", "left"), layout.corner(number), strict=True))
            | {"at": dict(zip(view.facets, position, strict=True)), "label": labels[number]}
            for number, position in enumerate(layout.positions)
        ],
        "rings": raster.rings,
    }


def _side(view: View, layout: Layout, side: int, axis: int | None) -> dict[str, Any] | None:
    if axis is None:
        return None
    part = layout.window[axis]
    return {
        "axis": axis,
        "start": part.start,
        "stop": part.stop,
        "cell": layout.cell(side, axis),
        "factor": layout.factors[axis],
        "flipped": view.is_flipped and not side,
    }


def volume_message(volume: Volume) -> dict[str, Any]:
    bodies = (
        one._asdict()
        | {"codes": one.codes.tobytes(), "rgba": one.rgba.tobytes(), "shape": one.codes.shape}
        for one in volume.bodies
    )
    return {
        "bodies": dict(enumerate(bodies)),
        "extents": volume.extents,
        "rings": volume.rings,
        "axes": volume.axes,
    }
