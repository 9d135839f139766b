"""A static picture of any array."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ndviz.analysis.statistics import compute_statistics
from ndviz.api.options import style_keywords
from ndviz.api.result import Result
from ndviz.api.summarize import Summary, summary_from
from ndviz.core.axes import Axis
from ndviz.core.formatting import printable
from ndviz.display.look.folding import folded, marked
from ndviz.display.look.page import Page, look
from ndviz.display.look.rows import rows_of, table_html, table_text, totals
from ndviz.display.markup import HTML_LIMIT, TEXT_LIMIT, render, shortened
from ndviz.display.terminal import encodable
from ndviz.scene.defaults import open_view
from ndviz.scene.legend import special_texts
from ndviz.scene.raster import Raster
from ndviz.sources.adapters import as_source
from ndviz.sources.members import is_collection
from ndviz.sources.source import Source
from ndviz.sources.trees import as_tree, gradient_of

_FOR_ANY_ARRAY = ("channel_axis", "cmap", "precision", "width", "title")
_ROW_BYTES = 900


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
    _raster: Raster | None = None
    _width: int = 0
    _brief: str = ""
    """The text with fewer rows, if all of them would swell a notebook."""

    def to_image(self) -> Image.Image:
        """The data area as drawn, in RGBA: planes, rings, and clear gaps between facets.

        >>> import numpy as np, ndviz as nv
        >>> nv.show(np.eye(128)).to_image().size
        (512, 512)
        """
        if self._raster is None:
            reason = self.notes[0] if self.notes else "it is a table of arrays: show one of them"
            raise ValueError(f"this picture has no values to make an image of: {reason}")
        return self._raster.coloured(*self._raster.compose())

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._brief or shortened(self._text)

    def __str__(self) -> str:
        return encodable(self._text)


def picture_of(page: Page) -> Picture:
    summary = summary_from(page.scan.statistics) if page.scan and not page.scan.steps else None
    return Picture(page.html, page.text, summary, {}, page.notes, page.raster, page.width)


def show(
    x: Any,
    *,
    names: Sequence[str | None] | None = None,
    labels: Mapping[Any, Sequence[Any]] | None = None,
    rows: Axis | None = None,
    cols: Axis | None = None,
    channel_axis: Axis | None = "auto",
    cmap: str | Sequence[str | None] | None = None,
    vmin: float | Sequence[float | None] | None = None,
    vmax: float | Sequence[float | None] | None = None,
    precision: int | None = None,
    width: int | None = None,
    title: str | None = None,
    exact: bool = False,
    index: Sequence[int] | Mapping[Any, int] | None = None,
    collapse: Mapping[Any, str] | None = None,
    facets: Axis | Iterable[Axis] = (),
    viewport: Mapping[Any, tuple[int, int]] | None = None,
    region: Mapping[Any, tuple[int, int]] | None = None,
    profile: Axis | None = None,
    part: str | None = None,
    per_slice: bool = False,
    log_scale: bool | None = None,
    pool: str = "auto",
    missing: Any = None,
    scale_by: Axis | None = "auto",
    channels: Iterable[int] | None = None,
    overlay: Any = None,
    opacity: float | Sequence[float] | None = None,
    spacing: Sequence[float | str | None] | Mapping[Any, float | str] | None = None,
    origin: str = "auto",
    view: str = "slice",
    depth: Axis | None = None,
    turn: tuple[float, float] | None = None,
    translucent: bool = False,
) -> Picture:
    """Picture an array, or tabulate a model, a mapping, a dataclass or a list of arrays.

    `names` names the axes, and `labels` maps an axis to its tick labels. `rows`, `cols` and
    `channel_axis` choose axes by number or name; `channel_axis=None` never draws a colour image.
    `index={"z": 3}` fixes axes, `collapse` maps axes to "max", "min", "mean" or "sum", and the
    rest are laid out side by side, or only those in `facets`. `viewport` crops and `region`
    outlines and measures: each maps axes to a start and a stop. `profile` plots an axis through
    `index`. `part` is a record's field, or "magnitude", "phase", "real" or "imaginary".

    `cmap`, `vmin`, `vmax` and `log_scale` set the colour scale, which spans the whole array unless
    `per_slice` fits it to what is drawn, or `scale_by` to each position along an axis. `pool` is
    what a pixel shows of many cells: their "mean", "max" or "min", or with "auto" the mean unless
    one is an outlier. `missing` is a value that stands for no data, and counts as masked.

    The channels of a `channel_axis` that is no plain photograph's are added, or only those in
    `channels`; `cmap`, `vmin` and `vmax` then take one each. `overlay` lays labels or heat maps
    over the array, with an `opacity`. `spacing` is the step of each axis, as a number or as
    "0.5 mm", and `origin` says whether row 0 is "upper" or "lower". `view="ortho"` draws three
    planes through `index`, and `view="volume"` a maximum projection or a `translucent` body,
    at a `turn` of azimuth and elevation. `depth` is the third axis of both.

    `precision` is the digits after the point, and `width` the room in pixels. A vast array is
    sampled, and a lazy one not read, unless `exact` is true.

    >>> import ndviz as nv
    >>> nv.show([[1, 2, 3], [4, 5, 6]], names=["y", "x"])
    int64  (y 2, x 3)  48 B  cpu(0)  owner
    ████████████  min 1  max 6  mean 3.5  std 1.71
       0  1  2
    0  1  2  3
    1  4  5  6
    >>> nv.show([[1, 2, 3], [4, 5, 6]], names=["y", "x"], collapse={"y": "sum"}).notes[0]
    'showing sum over y of x[:, :]'
    """
    keywords = locals() | style_keywords(cmap, precision, width)
    del keywords["x"], keywords["exact"]
    tree = as_tree(x)
    if not is_collection(tree) or ((asked := _for_one_array(keywords)) and _is_stack(tree)):
        return picture_of(look(open_view(_noting_gradient(x), **keywords), exact=exact))
    if asked:
        raise ValueError(
            f"{asked[0]}= applies to one array, but this {type(x).__name__} is a collection "
            "of them. Show one of its members, or stack them."
        )
    return _table(tree, title, exact, gradients=hasattr(x, "named_parameters"))


def _for_one_array(keywords: Mapping[str, Any]) -> list[str]:
    """Those that were given and do not apply to a table."""
    defaults = (show.__kwdefaults__ or {}).items()
    given = (name for name, usual in defaults if keywords.get(name, usual) is not usual)
    return [name for name in given if name not in _FOR_ANY_ARRAY]


def _is_stack(x: Any) -> bool:
    """Whether it lists arrays of one shape, such as each layer's attention."""
    shapes = [getattr(item, "shape", None) for item in x] if isinstance(x, list | tuple) else [None]
    return shapes[0] is not None and all(shape == shapes[0] for shape in shapes)


def _noting_gradient(x: Any) -> Source:
    source = as_source(x)
    if (gradient := gradient_of(x)) is not None and not (own := as_source(gradient)).absent:
        texts = special_texts(compute_statistics(own)).values()
        source.remarks += tuple(f"⚠ its .grad has {text}" for text in texts)
    return source


def _table(collection: Any, title: str | None, exact: bool, gradients: bool) -> Picture:
    rows = marked(rows_of(collection, exact=exact, gradients=gradients))
    short = folded(rows)
    table, every = table_html(short, "name", HTML_LIMIT - 3000) if rows else "", ""
    if len(short) < len(rows) <= (room := HTML_LIMIT - 3000 - len(table)) // _ROW_BYTES:
        every = table_html(rows, "name", room)
    html = render(
        "collection.html",
        title=title,
        totals=totals(rows),
        table=table,
        every=every,
        is_folded=len(short) < len(rows),
    )
    head = (printable(title or ""), "  ".join(totals(rows)))
    text, brief = (
        "\n".join(filter(None, (*head, table_text(*listed))))
        for listed in ((rows, None), (short, TEXT_LIMIT))
    )
    summaries = {
        row.name: summary_from(row.statistics) if row.statistics and row.is_read else None
        for row in rows
    }
    return Picture(str(html), text, None, summaries, (), _brief=brief)
