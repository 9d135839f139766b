"""Chooses an array's picture, reads the array once for it, and puts the view together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, prod

import numpy as np
from markupsafe import Markup

from ndviz.analysis.pooling import Pooling
from ndviz.analysis.quantities import NO_QUANTITY, Quantity, overall_quantity
from ndviz.analysis.scan import Scan, needs_sampling, scan_array, scan_sample
from ndviz.display.colour import channel_of, is_from_0_to_1
from ndviz.display.header import Header, header_of
from ndviz.display.histogram import as_float
from ndviz.display.legend import special_swatches
from ndviz.display.look.band import Band, band_for
from ndviz.display.look.chunks import chunk_picture
from ndviz.display.look.edges import edge_values, edge_windows
from ndviz.display.look.grid import MOST_CELLS, grid_picture
from ndviz.display.look.mosaic import Mosaic, mosaic_for
from ndviz.display.look.picture import Picture
from ndviz.display.look.rows import row_of, table_html, unread_reason
from ndviz.display.look.statistics import statistics_of
from ndviz.display.markup import HTML_LIMIT, render
from ndviz.display.progress import progress_bar
from ndviz.display.settings import Settings
from ndviz.scene.text import printable
from ndviz.sources.adapters import as_source
from ndviz.sources.derived import fields
from ndviz.sources.keeping import Keeping
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes, shape_of, strided, whole

_BAND_SAMPLES = 256  # Per column, when a vector is sampled.
_FIELDS_LIMIT = 40_000
_READ_WHOLE = 2**18  # Values: about as many as a picture has pixels.


@dataclass(frozen=True, slots=True)
class View:
    html: str
    text: str
    notes: tuple[str, ...]
    found: Scan | None = None


@np.errstate(all="ignore")
def view_of(source: Source, settings: Settings, *, exact: bool = False) -> View:
    header, layout = header_of(source, settings.names), source.layout()
    if reason := unread_reason(source, exact=exact):
        picture = Picture(notes=(reason,))
        if source.size and not source.absent:
            picture = chunk_picture(source, settings, reason)
        return _assembled(header, settings, None, iter([picture]), layout)

    # A chunk is dear, so each is read once: no probe for colour, and no return for the corners.
    is_dear = source.lazy or bool(source.chunks)
    if is_dear and source.size <= _READ_WHOLE:
        source, is_dear = as_source(source.read()), False
    if is_dear and source.dtype != "u1":
        settings = replace(settings, guess_channel=False)

    quantity = overall_quantity(source.dtype)
    channel = channel_of(source, settings)
    plane = settings.plane([axis for axis in range(len(source.shape)) if axis != channel])
    if is_dear:
        source = Keeping(source, edge_windows(source.shape, plane))
    found, pictures = _look(source, quantity, channel, settings, exact)

    extras = Markup()
    if source.dtype.names:
        rows = [row_of(name, field, exact=exact) for name, field in fields(source)]
        extras = table_html(rows, "field", _FIELDS_LIMIT)
    edges = edge_values(source, plane)
    return _assembled(header, settings, found, pictures, layout, edges, quantity, extras)


@np.errstate(all="ignore")
def pictures_of(source: Source, settings: Settings) -> tuple[Scan, Iterator[Picture]]:
    """The picture alone, in fewer and fewer bytes, of an array that is cheap to read."""
    channel = channel_of(source, settings)
    return _look(source, overall_quantity(source.dtype), channel, settings, exact=True)


def _look(
    source: Source, quantity: Quantity, channel: int | None, settings: Settings, exact: bool
) -> tuple[Scan, Iterator[Picture]]:
    shape = source.shape
    if source.size <= MOST_CELLS and channel is None:
        found = scan_array(source, quantity, Pooling(whole(shape), (1,) * len(shape)))
        return found, _small_pictures(source, found, quantity, settings)
    found, pictures = _large(source, quantity, channel, settings, exact)
    guessed_floats = channel is not None and settings.channel is None and source.dtype != "u1"
    if guessed_floats and not is_from_0_to_1(found.statistics):
        return _look(source, quantity, None, settings, exact)
    return found, pictures


def _small_pictures(
    source: Source, found: Scan, quantity: Quantity, settings: Settings
) -> Iterator[Picture]:
    assert found.pooled
    if grid := grid_picture(source.read(), found.pooled, quantity, settings):
        yield grid
    yield from _large(source, quantity, None, settings, exact=False)[1]


def _large(
    source: Source, quantity: Quantity, channel: int | None, settings: Settings, exact: bool
) -> tuple[Scan, Iterator[Picture]]:
    shape = source.shape
    long = long_axes(shape)
    plan: Band | Mosaic
    if len(long) == 1 and channel is None:
        plan, oversample = band_for(shape, long[0], settings), _BAND_SAMPLES
    else:
        plan, oversample = mosaic_for(shape, channel, settings), 1
    may_be_labels = quantity.dtype.kind in "biu" and channel is None and prod(plan.factors) > 1
    extremes = isinstance(plan, Band) or may_be_labels

    if needs_sampling(source) and not exact:
        steps = tuple(max(1, factor // oversample) for factor in plan.factors)
        factors = tuple(ceil(f / step) for f, step in zip(plan.factors, steps, strict=True))
        covered = tuple(factor * step for factor, step in zip(factors, steps, strict=True))
        plan = replace(plan, factors=covered) if isinstance(plan, Band) else plan
        pooling = Pooling(whole(shape_of(strided(shape, steps))), factors, extremes)
        found = scan_sample(source, quantity, steps, pooling)
    else:
        with progress_bar(source) as progress:
            pooling = Pooling(whole(shape), plan.factors, extremes)
            found = scan_array(source, quantity, pooling, progress)
    assert found.pooled
    if found.drawn.min is not None:
        ends = as_float(found.drawn.min), as_float(found.drawn.max)
        np.clip(found.pooled.mean, *ends, out=found.pooled.mean)
    if quantity.name == NO_QUANTITY and not found.pooled.specials:
        return found, iter([Picture()])
    return found, plan.pictures(found, found.pooled, quantity)


def _assembled(
    header: Header,
    settings: Settings,
    found: Scan | None,
    pictures: Iterator[Picture],
    layout: dict[str, str],
    edges: str = "",
    quantity: Quantity | None = None,
    extras: Markup | None = None,
) -> View:
    """The view with the first of `pictures` that keeps it under the size limit."""
    memory = "\n".join(f"{name:<11}{printable(fact, 600)}" for name, fact in layout.items())
    lines, statistics = [str(header)], None
    if found and quantity:
        statistics = statistics_of(found, quantity, prod(header.shape))
        lines += [statistics.text, statistics.sampled, edges]
    for picture in pictures:
        marks = special_swatches(found.statistics, picture.palette) if found else []
        html = render(
            "look.html",
            title=settings.title,
            header=header,
            statistics=statistics,
            marks=marks,
            picture=picture,
            extras=extras,
            edges=edges,
            memory=memory,
        )
        if len(html.encode()) <= HTML_LIMIT:
            break
    title = printable(settings.title or "")
    text = "\n".join(filter(None, (title, *lines, *(() if found else picture.notes[:1]))))
    notes = (statistics.sampled,) if statistics and statistics.sampled else ()
    return View(str(html), text, notes + picture.notes, found)
