"""A static picture of any array."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ndviz.api.options import current_style
from ndviz.api.result import Result
from ndviz.api.summarize import Summary, summary_from
from ndviz.display.look.page import look
from ndviz.display.look.rows import row_of, table_html, table_text, totals
from ndviz.display.markup import HTML_LIMIT, render
from ndviz.scene.defaults import open_view
from ndviz.scene.text import printable
from ndviz.sources.adapters import as_source
from ndviz.sources.members import is_collection, member_source, members


@dataclass(frozen=True, repr=False, eq=False)
class Picture(Result):
    """What `show` drew. It keeps no reference to the array, and does not follow later changes.

    `summary` holds the array's figures if every value was read, else `None`. For a collection,
    `summaries` holds the same for each member, by name. `notes` are the caption's phrases.
    """

    _html: str
    _text: str
    summary: Summary | None
    summaries: Mapping[str, Summary | None]
    notes: tuple[str, ...]

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._text


def show(
    x: Any,
    *,
    names: Sequence[str | None] | None = None,
    labels: Mapping[Any, Sequence[Any]] | None = None,
    rows: int | str | None = None,
    cols: int | str | None = None,
    channel_axis: int | str | None = "auto",
    cmap: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    precision: int | None = None,
    width: int | None = None,
    title: str | None = None,
    exact: bool = False,
) -> Picture:
    """Picture an array, or tabulate a mapping or a list of arrays.

    `names` names the axes, and `labels` maps an axis to its tick labels. `rows`, `cols` and
    `channel_axis` choose axes by number or name; `channel_axis=None` never draws a colour image.
    `cmap`, `vmin` and `vmax` set the colour scale, `precision` the digits after the point, and
    `width` the room in pixels. An array of more than 2**27 values is sampled, and a lazy one is
    not read at all, unless `exact` is true.

    >>> import ndviz as nv
    >>> nv.show([[1, 2, 3], [4, 5, 6]], names=["y", "x"])
    int64  (y 2, x 3)  48 B  cpu(0)  owner
    ████████████  min 1  max 6  mean 3.5  std 1.71
       0  1  2
    0  1  2  3
    1  4  5  6
    """
    style = current_style(cmap, precision, width)
    choices: dict[str, Any] = {"names": names, "labels": labels, "rows": rows, "cols": cols}
    choices |= {"vmin": vmin, "vmax": vmax}
    if is_collection(x):
        if given := [name for name, value in choices.items() if value is not None]:
            raise ValueError(
                f"{given[0]}= applies to one array, but this {type(x).__name__} is a collection "
                "of them. Show one of its members, or stack them."
            )
        return _table(x, title, exact)
    view = open_view(
        as_source(x), channel_axis=channel_axis, title=title, **choices, **asdict(style)
    )
    page = look(view, exact=exact)
    summary = summary_from(page.scan.statistics) if page.scan and not page.scan.steps else None
    return Picture(page.html, page.text, summary, {}, page.notes)


def _table(collection: Any, title: str | None, exact: bool) -> Picture:
    rows = [row_of(name, member_source(x), exact=exact) for name, x in members(collection)]
    table = table_html(rows, "name", HTML_LIMIT - 3000) if rows else ""
    html = render("collection.html", title=title, totals=totals(rows), table=table)
    lines = (printable(title or ""), "  ".join(totals(rows)), table_text(rows) if rows else "")
    summaries = {
        row.name: summary_from(row.statistics)
        if row.statistics and row.statistics.size == row.size
        else None
        for row in rows
    }
    return Picture(str(html), "\n".join(filter(None, lines)), None, summaries, ())
