"""A raster as the page gets it. The keys are those of `Frame` in types.js."""

from math import ceil, prod
from typing import Any

import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.scan import Scan
from ndviz.display.histogram import bin_counts
from ndviz.display.markup import render
from ndviz.scene.colouring import Colouring, scale_basis
from ndviz.scene.expressions import window_code
from ndviz.scene.layout import DIGIT_WIDTH, TEXT_HEIGHT, Layout, Screen, lay_out, room_for
from ndviz.scene.legend import scale_labeller, special_labels, special_swatches
from ndviz.scene.notable import notable_cells
from ndviz.scene.paint import paint
from ndviz.scene.palettes import LEVELS
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import Reading, read
from ndviz.scene.scale import fit_scale
from ndviz.scene.text import cell_format, printable
from ndviz.scene.view import View
from ndviz.sources.source import Progress
from ndviz.sources.windows import shape_of

_PADDING = 6  # CSS pixels beside a cell's text.
_FOOT = 16  # And under a line, for its values.
_MOST_TEXTS = 2500
_SHORTEST_CUT = 6
_BINS = 64

Contents = tuple[Reading, list[str] | None]
"""What was read for a frame, and the text of each cell if there is room for it."""


def read_frame(
    reader: Reader,
    view: View,
    screen: Screen,
    scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> Contents:
    layout, texts = lay_out(view, screen, notable_cells(reader, view, scan, wait=False)), None
    is_roomy = layout.cell(0, view.rows) >= TEXT_HEIGHT * screen.density
    is_few = prod(shape_of(layout.window)) <= _MOST_TEXTS and not sample
    if is_roomy and is_few and view.layer.channel_axis is None and len(layout.windows) == 1:
        reader.hold(view, layout.window, progress)
        texts = _cell_texts(reader, view, layout, screen)
        needed = max(map(len, texts)) * DIGIT_WIDTH + _PADDING
        layout = lay_out(view, screen, text_width=needed)
        texts = texts if layout.cell(1, view.cols) >= needed * screen.density else None
    return read(reader, view, layout, scan, progress, sample=sample), texts


def _cell_texts(reader: Reader, view: View, layout: Layout, screen: Screen) -> list[str]:
    values = view.arranged(reader.printed(view, layout.window).read(layout.window))
    rounded = cell_format(values, view.precision)
    texts = [rounded(values[index]) for index in np.ndindex(values.shape)]
    if kind_of(values.dtype) not in ("text", "object"):
        return texts  # The start of a text says much, but that of a number would mislead.
    share = room_for(view, screen)[1] / (layout.columns * values.shape[2])
    fits = int((share - layout.gap - 1 - _PADDING) / DIGIT_WIDTH)
    return [printable(text, max(fits, _SHORTEST_CUT)) for text in texts]


@np.errstate(all="ignore")
def frame_of(view: View, reading: Reading, texts: list[str] | None) -> dict[str, Any]:
    foot = round(_FOOT * reading.layout.density) if texts and view.is_line else 0
    raster, scan = paint(view, reading, foot), reading.colouring.scan
    dtype = scan.drawn.dtype if view.layer.source.dtype.names else view.layer.source.dtype
    labels = {name: special_labels(dtype)[name] for name in reading.pooled.specials}
    specials = special_swatches(labels, raster.palette)
    caption = render(
        "slice_caption.html",
        key=raster.legend,
        specials=specials,
        findings=raster.findings,
        notes=raster.notes,
    )
    coordinates = {a: view.coordinate(a, view.index[a]) for a in view.fixed if a in view.labels}
    return raster_message(view, raster) | {
        "texts": texts,
        "foot": foot,
        "coordinates": coordinates,
        "caption": str(caption),
        "histogram": _histogram(
            reading.colouring,
            is_grey=raster.legend is None
            or not raster.legend.cmap
            or view.layer.scale_by is not None,
        ),
    }


def raster_message(view: View, raster: Raster) -> dict[str, Any]:
    layout = raster.layout
    pixels = {"codes": raster.codes} if raster.rgb is None else {"rgb": raster.rgb}
    labels = raster.facet_labels or [""] * len(layout.positions)
    return {name: values.tobytes() for name, values in pixels.items()} | {
        "palette": raster.palette.rgba.tobytes(),
        "shape": raster.codes.shape[1:],
        "size": layout.size,
        "facet": layout.facet,
        "pixel": layout.pixel,
        "density": layout.density,
        "line": raster.is_line,
        "framed": raster.is_framed,
        "sides": [_side(layout, side, axis) for side, axis in enumerate((view.rows, view.cols))],
        "ticks": raster.ticks,
        "margin": max([56, *(ceil(len(tick.text) * DIGIT_WIDTH) for tick in raster.ticks[0])]),
        "facets": [
            dict(zip(("top", "left"), layout.corner(number), strict=True))
            | {"at": dict(zip(view.facets, position, strict=True)), "label": labels[number]}
            for number, position in enumerate(layout.positions)
        ],
        "rings": raster.rings,
        "code": window_code(view, layout.window),
    }


def _side(layout: Layout, side: int, axis: int | None) -> dict[str, Any] | None:
    if axis is None:
        return None
    part, cell, factor = layout.window[axis], layout.cell(side, axis), layout.factors[axis]
    return {"axis": axis, "start": part.start, "stop": part.stop, "cell": cell, "factor": factor}


def _histogram(colouring: Colouring, *, is_grey: bool) -> dict[str, Any]:
    """Bars in the colours that their values get, and where the scale's ends lie among them."""
    scale, scan, basis = colouring.scale, colouring.scan, scale_basis(colouring.scan)
    domain = fit_scale(basis, log=scale.log)
    middles = (np.arange(_BINS) + 0.5) / _BINS
    warp, unwarp = (np.log, np.exp) if scale.log else (np.asarray, np.asarray)
    values = unwarp(warp(domain.low) * (1 - middles) + warp(domain.high) * middles)
    fills = [colouring.palette.fills[code] for code in np.minimum(scale.codes(values), LEVELS - 1)]
    limit, dtype = np.finfo(float).max, scan.drawn.dtype
    return {
        "counts": bin_counts(basis[:: basis.size // 2**14 | 1], domain, _BINS).tolist(),
        "fills": ["#808080"] * _BINS if is_grey else fills,
        "log": scale.log,
        "domain": [float(np.clip(end, -limit, limit)) for end in (domain.low, domain.high)],
        "labels": [scale_labeller(domain, dtype)(end) for end in (domain.low, domain.high)],
        "handles": domain.position(np.array([scale.low, scale.high])).astype(float).tolist(),
        "ends": [scale_labeller(scale, dtype)(end) for end in (scale.low, scale.high)],
    }
