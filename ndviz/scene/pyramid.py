"""A file's coarser copies of an image, which stand in for it in a view that is zoomed out."""

from dataclasses import replace
from math import prod
from operator import le
from typing import NamedTuple

from ndviz.analysis.scan import Scan, even_steps, scan_sample
from ndviz.scene.reader import QUICK, Reader
from ndviz.scene.view import View
from ndviz.sources.derived import masking
from ndviz.sources.source import Source
from ndviz.sources.stretched import Stretched
from ndviz.sources.windows import Index, Window, shape_of


class Level(NamedTuple):
    source: Source
    """In the shape of the array."""
    note: str


def has_pyramid(view: View) -> bool:
    """Whether the view can be drawn at once from the levels of a file on this machine."""
    source = view.layer.source
    if not source.levels or source.device == "remote" or view.collapse or view.is_profile:
        return False
    coarsest = _stretched(source.levels[-1], view)
    is_large = source.lazy or prod(shape_of(view.window)) > QUICK
    return is_large and _cost(coarsest, view.window) <= QUICK


def level_for(view: View, window: Window, factors: Index) -> Level | None:
    """The coarsest that has a value for each pixel, or a coarser one if that would be slow."""
    if not has_pyramid(view):
        return None
    source = view.layer.source
    levels = [_stretched(one, view) for one in (source, *source.levels)]
    shrinks = [[view.shape[a] / one.own_shape[a] for a in view.spatial] for one in levels]
    wanted = [factors[axis] for axis in view.spatial]
    fitting = (n for n, shrink in enumerate(shrinks) if all(map(le, map(round, shrink), wanted)))
    number = max(fitting, default=0)
    while _cost(levels[number], window) > QUICK:
        number += 1
    if not number:
        return None
    note = f"from level {number} of the file's pyramid, at 1/{round(max(shrinks[number]))} size"
    return Level(
        masking(levels[number], view.layer.missing), f"{note}, which may lack a rare value"
    )


def overview(view: View) -> Source:
    return masking(view.layer.source.levels[-1], view.layer.missing)


def overview_scan(reader: Reader, view: View) -> Scan:
    """Of the coarsest level, so that the colours stay as the view moves. It names no cell."""

    def work() -> Scan:
        source = overview(view)
        scan = scan_sample(source, view.layer.quantity, even_steps(source.shape, 2**20))
        return scan._replace(drawn=replace(scan.drawn, argmin=None, argmax=None))

    return reader.remembered("overview", view.layer.part, work)


def _stretched(level: Source, view: View) -> Stretched:
    """An overlay's levels are so already."""
    return level if isinstance(level, Stretched) else Stretched(level, view.shape)


def _cost(level: Stretched, window: Window) -> int:
    return prod(shape_of(level.own_window(window)))
