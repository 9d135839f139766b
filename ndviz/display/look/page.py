"""A view as a static page: its header, picture, caption and corner values, and the same as text."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from ndviz.analysis.quantities import NO_QUANTITY
from ndviz.analysis.scan import Scan, even_steps, scan_array, scan_sample
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.formatting import exact_texts, printable
from ndviz.display import parts
from ndviz.display.figure import Figure, raster_figure
from ndviz.display.header import header_of, statistics_line, statistics_text
from ndviz.display.look.chunks import chunk_figure
from ndviz.display.look.edges import edge_values, edge_windows
from ndviz.display.look.frame import framed
from ndviz.display.look.grid import number_grid
from ndviz.display.look.probabilities import peak_texts, summing_notes
from ndviz.display.look.rows import row_of, table_html, unread_reason
from ndviz.display.markup import HTML_LIMIT, render, within_limit
from ndviz.display.progress import progress_bar
from ndviz.scene.cost import is_lazy, is_quick
from ndviz.scene.expressions import index_code, selected_window, selection, window_code
from ndviz.scene.layout import Screen, covers_array, lay_out, page_window
from ndviz.scene.legend import special_texts
from ndviz.scene.notable import notable_cells
from ndviz.scene.ortho import paint_ortho, read_ortho
from ndviz.scene.paint import paint
from ndviz.scene.palettes import LEVELS
from ndviz.scene.profile import lane_code, profile_raster, profile_view
from ndviz.scene.projection import volume_raster
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader, is_sampled
from ndviz.scene.reading import read
from ndviz.scene.view import MAX_NUMBERS, View
from ndviz.scene.volume import read_volume
from ndviz.sources.derived import fields
from ndviz.sources.source import HostArray, Progress
from ndviz.sources.windows import shape_of, whole

_FIELDS_LIMIT = 40_000
_PROFILE_LIMIT = 25_000
_SAMPLE = 2**20


class Page(NamedTuple):
    html: str
    text: str
    notes: tuple[str, ...]
    width: int
    raster: Raster | None = None
    scan: Scan | None = None
    """Of the whole array."""


def look(view: View, *, exact: bool) -> Page:
    """Read the array as little as its picture allows, and draw it."""
    source, quantity = view.layer.source, view.layer.quantity
    may_read = exact or not is_lazy(view)
    reason = unread_reason(source, exact=may_read)
    if reason or not may_read:
        return unread_page(view, reason or "not read: the overlay is lazy, and exact=True reads it")
    reader = Reader(view.layer.values, edge_windows(view))
    sample, scan = is_sampled(source) and not exact, None
    with progress_bar(source) as progress:
        if has_pyramid(view) and not exact:
            return draw_page(reader, view, None, progress, sample=True, wait=False)
        if covers_array(view) or (source.lazy and view.layer.per_slice):
            pass  # The pass that pools the pixels is the only one.
        elif sample:
            scan = scan_sample(reader.stored, quantity, even_steps(source.shape, _SAMPLE))
        else:
            scan = scan_array(reader.stored, quantity, progress=progress)
        if view.collapse or (scan and is_quick(reader, view)):
            sample = False
        return draw_page(reader, view, scan, progress, sample=sample, exact=exact)


def unread_page(view: View, reason: str) -> Page:
    source = view.layer.source
    has_values = source.size and not source.absent
    figure = chunk_figure(view, reason) if has_values else Figure(notes=(reason,))
    header, title = header_of(source, view.names), printable(view.title or "")
    code = window_code(view, view.window) if has_values and view.window != whole(view.shape) else ""
    html = framed(figure, title, header, code=code, memory=_memory(view))
    return Page(
        html,
        "\n".join(filter(None, (title, str(header), code, reason))),
        figure.notes,
        view.width,
    )


def _memory(view: View) -> str:
    facts = view.layer.source.layout().items()
    return "\n".join([f"{name:<11}{printable(fact, 600)}" for name, fact in facts])


class Drawing:
    """A view that has been read: as numbers on coloured cells if they fit, else as an image."""

    def __init__(
        self,
        reader: Reader,
        view: View,
        scan: Scan | None,
        progress: Progress | None = None,
        sample: bool = False,
        wait: bool = True,
    ) -> None:
        self._reader, self._view, self.scan, self._sample = reader, view, scan, sample
        self._wait = wait
        self._grid: Figure | None = None
        self.texts: HostArray | None = None
        """The exact text of each number in view, if they are few."""
        window = view.window
        is_small = prod(shape_of(window)) <= MAX_NUMBERS and window == page_window(view)
        is_plain = not view.spacing and view.depth is None
        if is_small and is_plain and view.layer.channel_axis is None:
            bare = view.as_cells()
            self.raster = self._rasterize(bare, Screen())
            values = reader.printed(view, window).read(window)
            texts = np.array(exact_texts(values), object).reshape(values.shape)
            self._grid = number_grid(bare, values, self.raster, texts)
            self.texts = texts if values.dtype.kind in "biuf" else None  # Others may be cut short.
        if self._grid is None:
            self.raster = self._rasterize(view, Screen(), progress)

    @classmethod
    def of_array(cls, view: View) -> "Drawing":
        """Of an array that is cheap to read."""
        reader = Reader(view.layer.values)
        scan = None if covers_array(view) else scan_array(reader.stored, view.layer.quantity)
        return cls(reader, view, scan)

    def special_texts(self) -> dict[str, str]:
        return special_texts(self.scan.statistics, self.scan.firsts) if self.scan else {}

    def figure(self, limit: int) -> Figure:
        if self._grid and len(self._grid.html) <= limit:
            return self._grid
        if self._grid:
            self._grid, self.raster = None, self._rasterize(self._view, Screen())
        if self._view.layer.quantity.name == NO_QUANTITY and self.raster.codes.max() < LEVELS:
            return Figure()  # Objects have no colours, and none of these is a NaN.
        figure = raster_figure(self._view, self.raster, limit)
        if not figure.is_faithful and is_quick(self._reader, self._view):
            self.raster = self._rasterize(self._view, Screen(grain=2))
            figure = raster_figure(self._view, self.raster, limit)
        return figure

    def _rasterize(self, view: View, screen: Screen, progress: Progress | None = None) -> Raster:
        reader, scan, sample = self._reader, self.scan, self._sample
        if view.mode == "volume":
            return volume_raster(
                view, read_volume(reader, view, scan, progress, sample=sample), screen
            )
        if view.mode == "ortho":
            raster = paint_ortho(*read_ortho(reader, view, screen, scan, progress, sample=sample))
            places = (f"{view.name(axis)} at {view.index[axis]}" for axis in sorted(view.spatial))
            return raster.noting(f"planes through {', '.join(places)}")
        layout = lay_out(view, screen, notable_cells(reader, view, scan, wait=self._wait))
        reading = read(reader, view, layout, scan, progress, sample=sample)
        if scan is None and covers_array(view) and not (sample and has_pyramid(view)):
            self.scan = reading.colouring.scan
        return paint(view, reading)


@np.errstate(all="ignore")
def draw_page(
    reader: Reader,
    view: View,
    scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
    exact: bool = False,
    wait: bool = True,
    limit: int = HTML_LIMIT,
) -> Page:
    """`scan` is of the whole array. Without one, the colours span the view.

    `wait` allows long reads beyond the picture itself, as of its corner values.
    """
    source, drawing = view.layer.source, Drawing(reader, view, scan, progress, sample, wait)
    scan, window = drawing.scan, page_window(view)
    header, title = header_of(source, view.names), printable(view.title or "")
    statistics = statistics_line(scan, view.layer.quantity, source.size) if scan else None
    code = "" if covers_array(view) else window_code(view, window)
    is_cheap = wait or not (view.collapse or source.lazy) or reader.is_quick(view, window)
    edges = edge_values(view, reader.printed(view, view.window), drawing.texts) if is_cheap else ""
    region = _region_text(reader, view, progress)
    extras = _profile_html(reader, view, progress)
    if source.dtype.names and view.layer.part is None:
        rows = [row_of(name, field, exact=exact) for name, field in fields(source)]
        extras += table_html(rows, "field", _FIELDS_LIMIT)
    peaks, sums = peak_texts(reader, view), summing_notes(reader, view, scan)
    notes: tuple[str, ...] = ()

    def html_with(allowance: int) -> str:
        nonlocal notes
        figure = drawing.figure(allowance - len(extras) - 2 * len(edges) - 5000)
        if peaks or sums:
            figure = replace(
                figure, findings=(*peaks, *figure.findings), notes=(*figure.notes, *sums)
            )
        notes = (*figure.findings, *figure.notes)
        return framed(
            figure,
            title,
            header,
            statistics,
            drawing.raster.palette,
            code=code,
            below=f"{parts.code(region)}{extras}" if region else extras,
            edges=edges,
            memory=_memory(view),
        )

    html = within_limit(html_with, limit)
    line, sampled = (statistics.text, statistics.sampled) if statistics else ("", "")
    findings = "  ".join((*peaks, *drawing.raster.findings, *sums))
    text = "\n".join(
        filter(None, (title, str(header), line, sampled, findings, code, edges, region))
    )
    notes = tuple(filter(None, (sampled, code and f"showing {code}", *notes)))
    return Page(html, text, notes, view.width, drawing.raster, scan)


def _region_text(reader: Reader, view: View, progress: Progress | None) -> str:
    if not view.region:
        return ""
    source = view.layer.quantity.of(reader.stored)
    statistics = compute_statistics(source, selected_window(view), progress)
    return f"{index_code(view, selection(view))}  {statistics_text(statistics)}"


def _profile_html(reader: Reader, view: View, progress: Progress | None) -> Markup:
    if view.profile is None:
        return Markup()
    lane = profile_view(view, view.profile)
    figure = raster_figure(lane, profile_raster(reader, lane, Screen(), progress), _PROFILE_LIMIT)
    return render("profile.html", code=lane_code(lane), figure=figure)
