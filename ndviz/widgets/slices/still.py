"""The picture that an explorer leaves in the notebook: `show` of the slice in view."""

from dataclasses import replace
from typing import Any

from ndviz.analysis.scan import even_steps
from ndviz.display.look.view import view_of
from ndviz.display.settings import Settings, Style
from ndviz.scene.text import shape_text
from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import as_source
from ndviz.sources.windows import shape_of
from ndviz.widgets.slices.geometry import window_of
from ndviz.widgets.slices.paints import whole_scale
from ndviz.widgets.slices.pooled import is_line
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.viewer import Viewer
from ndviz.widgets.slices.wording import window_code

STILL_LIMIT = 100_000
"""Bytes. The script and the stylesheet, which saved widget state holds, take the rest of 150 kB."""
_SAMPLE = 2**18


def still_html(viewer: Viewer, state: ViewState) -> str:
    source, names, window = viewer.source, state.subject.names, window_of(state)
    is_quick = not viewer.is_blank and viewer.is_quick(state)
    if viewer.is_blank or (not is_quick and (state.collapse or source.lazy)):
        unread = source if viewer.is_blank else _unread(viewer)
        return view_of(unread, Settings(names=names, title=state.title)).html

    if not is_quick:
        steps = even_steps(shape_of(window), _SAMPLE)
        window = tuple(slice(p.start, p.stop, n) for p, n in zip(window, steps, strict=True))
    title = f"{window_code(state, window)} of {source.dtype_name} {shape_text(source.shape, names)}"
    if state.collapse or len(state.subject.parts) > 1:
        drawn = viewer.reader.drawn(state, window, keep=is_quick)
        title = f"{state.part} of {title}" if state.quantity.convert else title
    else:
        drawn = viewer.reader.raw(window, keep=is_quick)
    kept = [a for a in range(len(window)) if a not in state.sliders and a not in state.collapse]
    values = drawn.read(window).reshape([shape_of(window)[axis] for axis in kept])
    labels: dict[int, list[Any]] = {}
    remarks = ["a sample, so a NaN may be missed"] * (not is_quick)
    for axis in kept:
        part = window[axis]
        positions = range(part.start, part.stop, part.step or 1)
        if axis in viewer.settings.labels:
            labels[kept.index(axis)] = [viewer.settings.labels[axis][at] for at in positions]
        elif positions != range(len(positions)):
            labels[kept.index(axis)] = list(positions)
            remarks.append("ticks count in x, and indices in this part")
    place = {axis: number for number, axis in enumerate(kept)} | {None: None}
    cmap, vmin, vmax = _colours(viewer, state)
    settings = Settings(
        names=[names[axis] for axis in kept] if names else None,
        labels=labels,
        rows=place[state.rows],
        cols=place[state.cols],
        channel=place[state.channel_axis],
        guess_channel=False,
        vmin=vmin,
        vmax=vmax,
        log=state.log_scale,
        title=" · ".join(filter(None, (state.title, title, *dict.fromkeys(remarks)))),
    )
    for width in (state.width, *(less for less in (450, 300, 200) if less < state.width)):
        style = Style(cmap, state.precision, width)
        html = view_of(as_source(values), replace(settings, style=style)).html
        if len(html.encode()) <= STILL_LIMIT:
            break
    return html


def _colours(viewer: Viewer, state: ViewState) -> tuple[str | None, Any, Any]:
    """The map and its ends, so that a value has the colour that it has in the live view."""
    is_heat_map = state.channel_axis is None and not is_line(state)
    found = viewer.known(state) if is_heat_map and not state.has_own_range else None
    if found and (scale := whole_scale(state, found)):
        return scale.cmap, scale.low, scale.high
    return state.cmap, state.vmin, state.vmax


def _unread(viewer: Viewer) -> AbsentSource:
    reason = "this view takes long to read, so only the live explorer shows it"
    return AbsentSource(viewer.source.shape, viewer.source.dtype, reason)
