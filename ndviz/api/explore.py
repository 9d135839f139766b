"""Move through an array's slices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ndviz.api.options import current_style
from ndviz.core.axes import Axis
from ndviz.display.colour import channel_of
from ndviz.display.progress import progress_bar
from ndviz.display.settings import settings_for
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
    log_scale: bool = False,
) -> Explorer:
    """A widget that goes from a whole array down to one exact value. It takes `show`'s keywords.

    `index` is the cursor: a position for each axis, or a mapping such as `{"z": 37}` for some.
    `collapse` maps axes to "max", "min", "mean" or "sum", and `facets` lays axes out side by
    side; every other axis off the plane gets a slider. `viewport` zooms and
    `region` selects: each maps axes to a start and a stop. `profile` plots an axis through the
    cursor. `part` is a record's field, or "magnitude", "phase", "real" or "imaginary". `per_slice`
    fits the colours to what is in view, and `log_scale` spaces them by ratios. `exact=True` reads
    the whole array before it returns, however large or lazy it is.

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
    from ndviz.widgets.slices.state import blank_state
    from ndviz.widgets.slices.viewer import Viewer
    from ndviz.widgets.slices.widget import Explorer

    source, style = as_source(x), current_style(cmap, precision, width)
    settings = settings_for(
        source, style, names=names, labels=labels, rows=rows, cols=cols, channel_axis=channel_axis
    )
    viewer = Viewer(source, settings)
    state = blank_state(viewer.subject)
    state = state.changed(part=state.part if part is None else part)
    state = state.changed(collapse=collapse, facets=facets)

    # To guess that floats are colours takes values from all over the array.
    can_guess = not viewer.is_blank and (not source.lazy or source.dtype == "u1")
    channel = channel_of(source, settings) if can_guess or settings.channel is not None else None
    if settings.channel is None and channel not in state.sliders:
        channel = None
    free = [axis for axis in state.sliders if axis != channel]
    plane = settings.plane([axis for axis in free if source.shape[axis] > 1] or free[-1:])
    state = state.changed(
        rows=plane[0],
        cols=plane[1],
        channel_axis=channel,
        collapse=state.collapse,
        facets=state.facets,
        index=state.index if index is None else index,
        viewport=viewport,
        region=region,
        profile=profile,
        cmap=style.cmap,
        vmin=vmin,
        vmax=vmax,
        per_slice=per_slice,
        log_scale=log_scale,
        precision=style.precision,
        width=style.width,
        title=title,
    )
    if exact and not viewer.is_blank:
        with progress_bar(source) as progress:
            viewer.scan(state).finish(progress)
    return Explorer(viewer, state)
