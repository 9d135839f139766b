"""The function `show`, which draws a static picture of any array."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any, ParamSpec, Protocol, cast, overload

from markupsafe import Markup

from ndviz.analysis.statistics import compute_statistics
from ndviz.api.keywords import DEFAULTS, takes_picture_keywords, with_defaults
from ndviz.api.options import style_keywords
from ndviz.api.picture import Picture as Picture
from ndviz.api.picture import picture_of as picture_of
from ndviz.api.picture import summary_of_row
from ndviz.api.several import MAX_PANELS, on_shared_axes, panel_width, panels
from ndviz.core.formatting import printable
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.display import budget
from ndviz.display.look.folding import folded, marked
from ndviz.display.look.page import look
from ndviz.display.look.rows import Row, rows_of, table_html, table_text, totals
from ndviz.display.markup import render
from ndviz.scene.defaults import open_view
from ndviz.scene.kinds.scatter import looks_like_points
from ndviz.scene.legend import special_texts
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.models import gradient_of
from ndviz.sources.source import Source
from ndviz.sources.trees import as_tree, is_collection, is_stack, member_source, members

_ALLOWED_FOR_TABLES = ("channel_axis", "cmap", "precision", "width", "title")
_SUIT_ANY_KIND = {"labels", "details", "magnify"}
_MAX_MEMBERS_WITH_PANELS = 6
_MAX_PANEL_SIZE_ON_DISK = 2**22
"""A panel reads its member once more, so a larger member of a file gets only its row."""

Parameters = ParamSpec("Parameters")


class _Show(Protocol[Parameters]):
    @overload
    def __call__(self, x: Any, other: Any, /, *others: Any, **keywords: Any) -> Picture: ...

    @overload
    def __call__(self, *args: Parameters.args, **keywords: Parameters.kwargs) -> Picture: ...


def _takes_more_arrays(function: Callable[Parameters, Picture]) -> _Show[Parameters]:
    """Add `*others` to the signature that `show` shares with `explore`."""
    signature = inspect.signature(function)
    first, *keywords = signature.parameters.values()
    others = inspect.Parameter("others", inspect.Parameter.VAR_POSITIONAL, annotation=Any)
    function.__signature__ = signature.replace(parameters=[first, others, *keywords])  # type: ignore[attr-defined]
    return cast("_Show[Parameters]", function)


@_takes_more_arrays
@takes_picture_keywords
def show(x: Any, *others: Any, **given: Any) -> Picture:
    """Draw a picture of one array or several, or a table of a collection of arrays.

    ndviz chooses the picture from the shape and the values, and the caption says what it chose.
    Axes that no keyword places are drawn side by side. A very large array is sampled, and a lazy
    array is not read, unless `exact` is true.

    Parameters
    ----------
    x : array or collection of arrays
        An array of any library. A model, a mapping, a dataclass or a list of arrays gets a table.
        A mapping or a tuple of a few arrays also gets a panel for each.
    *others : array
        More arrays. Each gets a panel, and the keywords apply to all. With `view="line"` they are
        curves on one pair of axes, and with `view="scatter"` two of them are x and y. `title` may
        then be a list with one title for each array.
    {keywords}

    Returns
    -------
    Picture
        The result, which displays itself in a notebook and prints as text in a terminal.

    Examples
    --------
    >>> import ndviz as nv
    >>> nv.show([[1, 2, 3], [4, 5, 6]], names=["y", "x"])
    int64  (y 2, x 3)  48 B  cpu(0)  owner
    ████████████  min 1  max 6  mean 3.5  std 1.71
       0  1  2
    0  1  2  3
    1  4  5  6
    >>> nv.show([[1, 2, 3], [4, 5, 6]], names=["y", "x"], collapse={"y": "sum"}).notes[0]
    'The picture shows sum over y of x[:, :].'
    """
    keywords = with_defaults("show", given)
    keywords |= style_keywords(keywords["cmap"], keywords["precision"], keywords["width"])
    exact = keywords.pop("exact")
    asks_for_kind = "view" in given
    if others:
        return _show_several((x, *others), keywords, exact, asks_for_kind, sys._getframe(1))

    for_one_array = _keywords_for_one_array(keywords)
    tree = as_tree(x)
    if not is_collection(tree) or (for_one_array and is_stack(tree)):
        view = _first_view(_source_with_remarks(x), keywords, asks_for_kind)
        return picture_of(look(view, exact=exact, limit=budget.PICTURE_LIMIT))
    if isinstance(tree, Mapping) and keywords["view"] in ("line", "scatter", "histogram") and tree:
        sources = {path: member_source(member) for path, member in members(tree)}
        return _picture_of_several(sources, keywords, exact, asks_for_kind)
    if for_one_array:
        raise ValueError(
            f"{for_one_array[0]}= applies to one array, but this {type(x).__name__} is a "
            "collection of them. Show one of its members, or stack them."
        )
    rows = marked(rows_of(tree, exact=exact, gradients=hasattr(x, "named_parameters")))
    table = _table(rows, keywords["title"])
    if sources := _members_for_panels(tree, rows):
        return panels(_panel_views(sources, keywords, asks_for_kind), None, exact, table)
    return table


def _show_several(
    arrays: Sequence[Any],
    keywords: dict[str, Any],
    exact: bool,
    asks_for_kind: bool,
    caller: FrameType,
) -> Picture:
    # Finding the user's code takes modules that one array does not need.
    from ndviz.api.titles import titles_for

    for number, array in enumerate(arrays, start=1):
        if isinstance(array, str) or (is_collection(array) and not is_stack(array)):
            raise TypeError(
                f"Argument {number} of show is a {type(array).__name__}, but each must be one "
                "array. Pass a setting by its keyword, and show a collection by itself."
            )
    sources = [_source_with_remarks(array) for array in arrays]
    titles = titles_for(arrays, sources, keywords["title"], caller)
    if not isinstance(keywords["title"], str):
        keywords["title"] = None
    by_title = dict(zip(titles, sources, strict=True))
    return _picture_of_several(by_title, keywords, exact, asks_for_kind)


def _picture_of_several(
    sources: Mapping[str, Source], keywords: Mapping[str, Any], exact: bool, asks_for_kind: bool
) -> Picture:
    are_vectors = all(len(source.shape) == 1 for source in sources.values())
    are_x_and_y = keywords["view"] == "scatter" and len(sources) == 2 and are_vectors
    if keywords["view"] == "line" or are_x_and_y:
        return on_shared_axes(sources, keywords["title"], exact, keywords)
    if len(sources) > MAX_PANELS:
        raise ValueError(
            f"show draws at most {MAX_PANELS} panels, but it got {len(sources)} arrays. "
            "Stack them into one array, whose slices are then drawn side by side."
        )
    return panels(_panel_views(sources, keywords, asks_for_kind), keywords["title"], exact)


def _panel_views(
    sources: Mapping[str, Source], keywords: Mapping[str, Any], asks_for_kind: bool
) -> dict[str, View]:
    width = panel_width(len(sources), keywords["width"])
    views = {}
    for title, source in sources.items():
        try:
            view = _first_view(source, {**keywords, "title": title}, asks_for_kind)
        except (IndexError, TypeError, ValueError) as error:
            error.add_note(f"The keywords apply to every panel, and this error is about {title}.")
            raise
        views[title] = view.with_fields(width=width)
    return views


def _members_for_panels(tree: Any, rows: Sequence[Row]) -> dict[str, Source]:
    """Return the members that are worth a picture, if a mapping or a tuple has only a few."""
    if not isinstance(tree, Mapping | tuple):
        return {}
    paths = {row.name for row in rows if row.is_read and row.size > 1}
    if not paths or sum(row.size > 1 for row in rows) > _MAX_MEMBERS_WITH_PANELS:
        return {}
    sources = {path: member_source(member) for path, member in members(tree) if path in paths}
    return {path: source for path, source in sources.items() if _is_worth_a_panel(source)}


def _is_worth_a_panel(source: Source) -> bool:
    is_cheap = source.in_memory or (source.size <= _MAX_PANEL_SIZE_ON_DISK and not source.lazy)
    return is_cheap and kind_of(source.dtype) in (*NUMBER_KINDS, "bool")


def _first_view(source: Source, keywords: Mapping[str, Any], asks_for_kind: bool) -> View:
    """Return the view of one array. Points get a scatter, unless a keyword says otherwise."""
    view = open_view(source, **keywords)
    asks_for_plane = keywords["cmap"] or set(_keywords_for_one_array(keywords)) - _SUIT_ANY_KIND
    if not asks_for_kind and not asks_for_plane and looks_like_points(view):
        view = open_view(source, **{**keywords, "view": "scatter"})
        return view.with_fields(guessed=view.guessed | {"view"})
    return view


def _keywords_for_one_array(keywords: Mapping[str, Any]) -> list[str]:
    """Return the keywords that were given, and that make no sense for a table."""
    given = [name for name, value in keywords.items() if value is not DEFAULTS[name]]
    return [name for name in given if name not in _ALLOWED_FOR_TABLES]


def _source_with_remarks(x: Any) -> Source:
    """Return the array's source, with a warning if its gradient has a NaN or an infinity."""
    source = as_source(x)
    gradient = gradient_of(x)
    if gradient is None:
        return source
    gradient_source = as_source(gradient)
    if not gradient_source.absent:
        texts = special_texts(compute_statistics(gradient_source)).values()
        source.remarks += tuple(f"⚠ Its .grad has {text}." for text in texts)
    return source


def _table_html(
    rows: Sequence[Row], short_rows: Sequence[Row], title: str | None, limit: int
) -> str:
    is_folded = len(short_rows) < len(rows)
    room = limit - budget.TABLE_HEADER
    table = Markup()
    if rows:
        table = table_html(short_rows, "name", room)
    room -= len(table)
    full_table = Markup()
    if is_folded and len(rows) * budget.TYPICAL_TABLE_ROW <= room:
        full_table = table_html(rows, "name", room)
    html = render(
        "collection.html",
        title=title,
        totals=totals(rows),
        table=table,
        full_table=full_table,
        is_folded=is_folded,
    )
    return str(html)


def _table(rows: Sequence[Row], title: str | None) -> Picture:
    # The samples in the scans are needed only for folding, and the picture must not keep them.
    short_rows = [replace(row, scan=None) for row in folded(rows)]
    rows = [replace(row, scan=None) for row in rows]
    html_within = partial(_table_html, rows, short_rows, title)

    def text_with(table_lines: str) -> str:
        lines = (printable(title or ""), "  ".join(totals(rows)), table_lines)
        return "\n".join(line for line in lines if line)

    text = text_with(table_text(rows, None))
    brief = text_with(table_text(short_rows, budget.TEXT_LIMIT))
    summaries = {row.name: summary_of_row(row) for row in rows}
    html = html_within(budget.HTML_LIMIT)
    full_html = partial(html_within, budget.NO_LIMIT)
    return Picture(html, text, None, summaries, (), _brief=brief, _make_full_html=full_html)
