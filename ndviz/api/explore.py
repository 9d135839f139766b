"""Move through an array's slices."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from ndviz.api.options import style_keywords
from ndviz.api.show import picture_of
from ndviz.core.axes import Axis
from ndviz.display.progress import progress_bar
from ndviz.scene.defaults import open_view
from ndviz.scene.view import WIDTH
from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive
from ndviz.sources.files.formats import is_array_file
from ndviz.sources.members import member_source

if TYPE_CHECKING:
    from ndviz.widgets.slices.widget import Explorer


def explore(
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
) -> Explorer:
    """A widget that goes from a whole array down to one exact value. It takes `show`'s keywords.

    `index` is the cursor: a position for each axis, or a mapping such as `{"z": 37}` for some.
    Each axis that is not on the plane, collapsed or among the `facets` gets a slider. `viewport`
    is the zoom and `region` the selection. With no `width` it is as wide as the cell.
    `exact=True` reads the whole array before it returns,
    however large or lazy it is.

    >>> import numpy as np
    >>> x = np.zeros((5, 30, 40))
    >>> x[3, 20, 10] = np.nan
    >>> w = explore(x, names=["z", "y", "x"])
    >>> w.goto("nan")
    (3, 20, 10)
    >>> w.region = {"y": (18, 22)}
    >>> x[w.selection].shape
    (4, 40)
    >>> w.close()
    """
    keywords = {name: value for name, value in locals().items() if name not in ("x", "exact")}
    from ndviz.widgets.arguments import Argument, argument_node
    from ndviz.widgets.slices.naming import Naming, overlays_of
    from ndviz.widgets.slices.viewer import Viewer
    from ndviz.widgets.slices.widget import Explorer

    keywords |= style_keywords(cmap, precision, width)
    member, array = _one_array(x)
    opened = open_view(as_source(array), live=True, **keywords)
    fills = width is None and opened.width == WIDTH
    opened = opened.with_fields(fills=fills)
    written = partial(argument_node, sys._getframe(1), "explore")
    naming = Naming(
        Argument(x, written("x", is_first=True)),
        overlays_of(Argument(overlay, written("overlay"))),
        None if labels is None else Argument(labels, written("labels")),
        member,
    )
    viewer = Viewer(opened.layer.values)
    if exact and not viewer.blank:
        with progress_bar(viewer.source) as progress:
            viewer.scan(opened).finish(progress)
    viewer.known_scan(opened)
    return Explorer(viewer, opened, naming, picture_of)


def _one_array(x: Any) -> tuple[str | None, Any]:
    """A file that holds just the levels of one image stands for the finest, whose key is given."""
    if isinstance(x, PathLike) or (isinstance(x, str) and is_array_file(x)):
        raise TypeError(f"explore takes an array, not a path: try nv.explore(nv.load({str(x)!r}))")
    if isinstance(x, Archive):
        for key, member in x.sources():
            if (source := member_source(member)).levels:
                return key, source
    return None, x
