"""Pictures of several arrays: panels side by side, or one pair of axes for all of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from markupsafe import Markup

from ndviz.api.picture import Picture, picture_of, summary_of_row
from ndviz.core.formatting import printable
from ndviz.core.phrases import listed
from ndviz.display import budget
from ndviz.display.figure import Figure, raster_figure
from ndviz.display.look.page import look
from ndviz.display.look.rows import row_of, table_html, table_text, unread_reason
from ndviz.display.markup import render
from ndviz.scene.changes import changed
from ndviz.scene.defaults import open_view
from ndviz.scene.driver import paint_static, read_view
from ndviz.scene.kinds.interface import Request
from ndviz.scene.plane_plots import plots_of
from ndviz.scene.plots import Plot
from ndviz.scene.reader import Reader
from ndviz.scene.sharing import groups_of
from ndviz.scene.stacked import Stacked
from ndviz.scene.view import DEFAULT_WIDTH, View
from ndviz.sources.source import Source

MAX_PANELS = 24
_MAX_COLUMNS = 3
# These lengths are in CSS pixels.
_GAP = 16
_MIN_PANEL_WIDTH = 180
_DEFAULT_ROW_WIDTH = 930
"""A row of panels is wider than one picture. In a narrower page it wraps."""


def panel_width(count: int, width: int) -> int:
    """Return the width of each of `count` panels, if all of them have `width` pixels of room."""
    if width == DEFAULT_WIDTH and count > 1:
        width = _DEFAULT_ROW_WIDTH
    columns = max(1, min(_columns(count), width // (_MIN_PANEL_WIDTH + _GAP)))
    return max(width // columns - _GAP, min(width, _MIN_PANEL_WIDTH))


def _columns(count: int) -> int:
    rows = ceil(count / _MAX_COLUMNS)
    return ceil(count / rows)


def panels(
    views: Mapping[str, View], title: str | None, exact: bool, table: Picture | None = None
) -> Picture:
    """Return a panel for each view, by its title. A collection's `table` stands above them."""
    titles = list(views)
    # The page is magnified as a whole, so that the panels keep their places.
    magnify = views[titles[0]].magnify
    views = {name: replace(view, magnify=1) for name, view in views.items()}
    table_part = table._repr_html_() if table else ""
    room = budget.PICTURE_LIMIT - budget.HEADER_AND_CAPTION - len(table_part)
    draw = partial(look, exact=exact, limit=room // len(views))
    pages = [draw(view) for view in views.values()]
    groups = groups_of([page.contents for page in pages])
    notes = []
    for group in groups:
        for number in group.to_redraw:
            pages[number] = draw(changed(views[titles[number]], **group.settings))
        names = listed(printable(titles[number], 40) for number in group.numbers)
        notes.append(f"The panels {names} share one scale.")
    alone = len(views) - sum(len(group.numbers) for group in groups)
    if groups and alone:
        notes.append("Any other panel has its own scale.")
    elif alone > 1:
        notes.append("Each panel has its own scale.")

    pictures = dict(zip(titles, map(picture_of, pages), strict=True))
    width = pages[0].width
    figure = Figure(findings=tuple(notes))
    html_of = partial(_page, title, magnify, table_part, figure, width)
    notes += [f"{name}: {note}" for name, one in pictures.items() for note in one.notes]
    texts = [printable(title or ""), *(page.text for page in pages), " ".join(figure.findings)]
    picture = Picture(
        _html=html_of([page.html for page in pages]),
        _text="\n\n".join(filter(None, texts)),
        summary=None,
        summaries={name: one.summary for name, one in pictures.items()},
        notes=tuple(notes),
        _width=_columns(len(views)) * (width + _GAP),
        _make_plots=partial(_plots_of_panels, list(pictures.values())),
        _make_full_html=partial(_full_page, html_of, list(pictures.values())),
        _panels=tuple(pictures.values()),
    )
    if table is None:
        return picture
    as_table = replace(picture, _text=table._text, _brief=table._brief, _panels=())
    return replace(as_table, summaries=table.summaries)


def _plots_of_panels(pictures: Sequence[Picture]) -> list[Plot]:
    return [plot for picture in pictures for plot in picture._known_plots()]


def _full_page(html_of: Callable[[Sequence[str]], str], pictures: Sequence[Picture]) -> str:
    return html_of([picture._full_html() for picture in pictures])


def _page(
    title: str | None, magnify: float, table: str, figure: Figure, width: int, panels: Sequence[str]
) -> str:
    html = render(
        "several.html",
        title=title,
        magnify=magnify,
        table=Markup(table),
        panels=[Markup(panel) for panel in panels],
        panel_width=width,
        gap=_GAP,
        figure=figure,
    )
    return str(html)


@np.errstate(all="ignore")
def on_shared_axes(
    sources: Mapping[str, Source], title: str | None, exact: bool, keywords: Mapping[str, Any]
) -> Picture:
    """Return one picture of all the arrays, under a table of their statistics."""
    view = _stacked_view(sources, {**keywords, "title": title})
    rows = [row_of(name, source, exact=exact) for name, source in sources.items()]
    summaries = {row.name: summary_of_row(row) for row in rows}
    table = Markup()
    if view.details:
        table = table_html(rows, "name", budget.FIELD_TABLE_LIMIT)
    html_of = partial(_page, title, view.magnify, table)
    text = "\n".join(filter(None, [printable(title or ""), table_text(rows, None)]))
    for source in sources.values():
        if reason := unread_reason(source, exact=exact):
            return Picture(
                html_of(Figure(notes=(reason,)), 0, ()), text, None, summaries, (reason,)
            )

    request = Request(Reader(view.layer.values), view)
    contents = read_view(request)
    raster = paint_static(contents, request.screen)
    figure = raster_figure(view, raster, budget.NO_LIMIT)
    notes = (*figure.findings, *figure.notes)
    html = html_of(figure, 0, ())
    plots = plots_of(contents, raster)
    return Picture(html, text, None, summaries, notes, raster, view.width, _make_plots=plots)


def _stacked_view(sources: Mapping[str, Source], keywords: dict[str, Any]) -> View:
    stacked = Stacked(list(sources.values()), list(sources))
    last = len(stacked.shape) - 1
    # The user's keywords describe one of the arrays, which lacks the last axis.
    keywords["channel_axis"] = None
    single = open_view(stacked.members[0], **keywords)
    if single.names and keywords["names"] is not None:
        keywords["names"] = (*single.names, None)
    for name, value in keywords.items():
        if isinstance(value, Mapping) and name != "overlay":
            keywords[name] = {single.axis(axis): item for axis, item in value.items()}
    keywords |= {"spacing": dict(single.spacing), "scale_by": None}
    keywords |= {"rows": single.rows, "cols": single.cols, "facets": (*single.facets, last)}
    keywords |= {"log_axis": single.log_axis, "sel": None, "viewport": dict(single.viewport)}
    if single.fixed:
        keywords["index"] = {axis: single.index[axis] for axis in single.fixed}
    return open_view(stacked, **keywords)
