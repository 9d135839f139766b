"""The function `show`, which draws a static picture of any array."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup
from PIL import Image

from ndviz.analysis.statistics import compute_statistics
from ndviz.api.keywords import DEFAULTS, takes_picture_keywords, with_defaults
from ndviz.api.options import style_keywords
from ndviz.api.result import Result
from ndviz.api.summarize import Summary, summary_from
from ndviz.core.formatting import printable
from ndviz.display import budget
from ndviz.display.look.folding import folded, marked
from ndviz.display.look.page import Page, look
from ndviz.display.look.rows import Row, rows_of, table_html, table_text, totals
from ndviz.display.markup import render, shortened
from ndviz.scene.defaults import open_view
from ndviz.scene.kinds.scatter import looks_like_points
from ndviz.scene.legend import special_texts
from ndviz.scene.raster import Raster
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.models import gradient_of
from ndviz.sources.source import Source
from ndviz.sources.trees import as_tree, is_collection, is_stack

_ALLOWED_FOR_TABLES = ("channel_axis", "cmap", "precision", "width", "title")


@dataclass(frozen=True, repr=False, eq=False)
class Picture(Result):
    """A picture that `show` has drawn.

    It keeps no reference to the array, so it does not change if the array does.

    Attributes
    ----------
    summary : Summary or None
        The statistics of the array if every value was read, and otherwise None.
    summaries : mapping of str to Summary or None
        For a collection, the same for each member, by its path.
    notes : tuple of str
        The sentences of the caption.

    Examples
    --------
    >>> import ndviz as nv
    >>> picture = nv.show([[1, 2, 3], [4, 5, 6]])
    >>> int(picture.summary.max)
    6
    """

    _html: str
    _text: str
    summary: Summary | None
    summaries: Mapping[str, Summary | None]
    notes: tuple[str, ...]
    _raster: Raster | None = None
    _width: int = 0
    _brief: str = ""
    """This is the text with fewer rows, for a table whose full text would swell a notebook."""

    def to_image(self) -> Image.Image:
        """Return the pixels of the picture, without any text or margin.

        Returns
        -------
        PIL.Image.Image
            An RGBA image with the planes and their rings. The gaps between facets are transparent.

        Examples
        --------
        >>> import numpy as np, ndviz as nv
        >>> nv.show(np.eye(128)).to_image().size
        (512, 512)
        """
        if self._raster is None:
            reason = "It is a table of arrays, so show one of them."
            if self.notes:
                reason = self.notes[0]
            raise ValueError(f"This picture has no values to make an image of. {reason}")
        return self._raster.coloured(*self._raster.compose())

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._brief or shortened(self._text)

    def _full_text(self) -> str:
        return self._text


def picture_of(page: Page) -> Picture:
    summary = None
    if page.scan and not page.scan.steps:
        summary = summary_from(page.scan.statistics)
    return Picture(page.html, page.text, summary, {}, page.notes, page.raster, page.width)


@takes_picture_keywords
def show(x: Any, **given: Any) -> Picture:
    """Draw a picture of an array, or a table of a collection of arrays.

    ndviz chooses the picture from the shape and the values, and the caption says what it chose.
    Axes that no keyword places are drawn side by side. A very large array is sampled, and a lazy
    array is not read, unless `exact` is true.

    Parameters
    ----------
    x : array or collection of arrays
        An array of any library. A model, a mapping, a dataclass or a list of arrays gets a table.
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
    for_one_array = _keywords_for_one_array(keywords)
    tree = as_tree(x)
    if not is_collection(tree) or (for_one_array and is_stack(tree)):
        view = _first_view(x, keywords, may_guess_kind="view" not in given)
        return picture_of(look(view, exact=exact))
    if for_one_array:
        raise ValueError(
            f"{for_one_array[0]}= applies to one array, but this {type(x).__name__} is a "
            "collection of them. Show one of its members, or stack them."
        )
    rows = marked(rows_of(tree, exact=exact, gradients=hasattr(x, "named_parameters")))
    return _table(rows, keywords["title"])


def _first_view(x: Any, keywords: Mapping[str, Any], may_guess_kind: bool) -> View:
    """Return the view of one array. Points get a scatter, unless a keyword says otherwise."""
    source = _source_with_remarks(x)
    view = open_view(source, **keywords)
    asks_for_plane = keywords["cmap"] or set(_keywords_for_one_array(keywords)) - {"labels"}
    if may_guess_kind and not asks_for_plane and looks_like_points(view):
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


def _table(rows: Sequence[Row], title: str | None) -> Picture:
    short_rows = folded(rows)
    is_folded = len(short_rows) < len(rows)
    room = budget.HTML_LIMIT - budget.TABLE_HEADER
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

    def text_with(table_lines: str) -> str:
        lines = (printable(title or ""), "  ".join(totals(rows)), table_lines)
        return "\n".join(line for line in lines if line)

    text = text_with(table_text(rows, None))
    brief = text_with(table_text(short_rows, budget.TEXT_LIMIT))
    summaries = {row.name: _summary_of(row) for row in rows}
    return Picture(str(html), text, None, summaries, (), _brief=brief)


def _summary_of(row: Row) -> Summary | None:
    if row.statistics and row.is_read:
        return summary_from(row.statistics)
    return None
