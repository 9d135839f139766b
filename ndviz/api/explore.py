"""Move through an array's slices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ndviz.api.options import current_style
from ndviz.api.show import picture_of
from ndviz.core.axes import Axis
from ndviz.display.progress import progress_bar
from ndviz.scene.defaults import open_view
from ndviz.sources.adapters import as_source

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
    cmap: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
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
) -> Explorer:
    """A widget that goes from a whole array down to one exact value. It takes `show`'s keywords.

    `index` is the cursor: a position for each axis, or a mapping such as `{"z": 37}` for some.
    Each axis that is not on the plane, collapsed or among the `facets` gets a slider. `viewport`
    is the zoom and `region` the selection. `exact=True` reads the whole array before it returns,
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
    from ndviz.widgets.slices.viewer import Viewer
    from ndviz.widgets.slices.widget import Explorer

    keywords |= current_style(cmap, precision, width).keywords
    view = open_view(as_source(x), live=True, **keywords)
    viewer = Viewer(view.layer.values)
    if exact and not viewer.blank:
        with progress_bar(viewer.source) as progress:
            viewer.scan(view).finish(progress)
    viewer.known_scan(view)
    return Explorer(viewer, view, picture_of)
