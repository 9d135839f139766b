"""What the controls around the picture offer. The keys are those of `Controls` in types.js."""

from itertools import groupby, islice
from typing import Any

from ndviz.analysis.collapse import folds_of
from ndviz.analysis.scan import Scan, bin_size
from ndviz.core.formatting import printable
from ndviz.display import theme
from ndviz.display.figure import Figure
from ndviz.display.header import header_of, statistics_line
from ndviz.display.look.frame import framed
from ndviz.scene.checks import colour_obstacle
from ndviz.scene.colouring import colouring_for
from ndviz.scene.layers import opacities
from ndviz.scene.layout import facet_pages
from ndviz.scene.palettes import SEQUENTIAL, SPECIAL_CODES, palette
from ndviz.scene.ticks import axis_title
from ndviz.scene.view import View, parts_of

_COLOUR_MAPS = ("viridis", "gray", "magma", "inferno", "cividis", "vik", "coolwarm", "twilight")
_MAX_PARTS = 500
_SHOWN: tuple[str, ...] = (
    "rows",
    "cols",
    "part",
    "cmap",
    "vmin",
    "vmax",
    "per_slice",
    "pool",
    "scale_by",
    "width",
)
_SHOWN += ("origin", "view", "depth", "translucent")


def paging_of(view: View) -> list[int]:
    """For each axis, how many of its positions share a frame; 0 if all do."""
    moving = (*view.fixed, *(view.spatial if view.mode == "ortho" else ()))
    pages = dict.fromkeys(moving, 1) | facet_pages(view)
    return [pages.get(axis, 0) for axis in range(len(view.index))]


def controls_of(view: View, scan: Scan | None) -> dict[str, Any]:
    layer = view.layer
    colours = colouring_for(view, scan).palette if scan else palette(SEQUENTIAL)
    roles = ["slider", *folds_of(layer.quantity.dtype), "facets"]
    axes = [
        {
            "name": view.name(axis),
            "title": axis_title(view, axis),
            "size": size,
            "accent": theme.accent(axis),
            "role": _role(view, axis),
            "roles": roles if colour_obstacle(view, axis) else [*roles, "colour"],
            "marks": [
                [colours.fills[code], *run]
                for special, code in reversed(SPECIAL_CODES.items())
                for run in _runs(scan, special, axis, size)
            ],
        }
        for axis, size in enumerate(view.shape)
    ]
    head = framed(
        Figure(),
        view.title,
        header_of(layer.source, view.names),
        statistics_line(scan, layer.quantity, layer.source.size) if scan else None,
        colours,
    )
    solid = (*view.spatial, *view.fixed, *view.facets)
    parts = islice(parts_of(layer.source.dtype), _MAX_PARTS)
    return {
        "head": str(head),
        "name": layer.name,
        "fills": view.fills,
        "solid": view.rows is not None and len([a for a in solid if view.shape[a] > 1]) >= 3,
        "composite": layer.is_composite
        or (view.mode == "volume" and layer.channel_axis is not None),
        "arrow": "↑" if view.is_flipped else "↓",
        "collapsed": bool(view.collapse),
        "overlays": [
            [one.name, n] for one, n in zip(view.layers[1:], opacities(view), strict=True)
        ],
        "axes": axes,
        "paging": paging_of(view),
        "parts": [[part, printable(part, 40)] for part in dict.fromkeys([*parts, layer.part])],
        "cmaps": [
            *dict.fromkeys(
                [*_COLOUR_MAPS, layer.cmap if isinstance(layer.cmap, str) else SEQUENTIAL]
            )
        ],
        "zoomed": bool(view.viewport.keys() & set(view.spatial)),
        "settings": {name: view.get(name) for name in _SHOWN},
    }


def _role(view: View, axis: int) -> str:
    roles = {
        view.rows: "rows",
        view.cols: "cols",
        view.depth: "depth",
        view.layer.channel_axis: "colour",
    }
    return roles.get(axis) or view.collapse.get(axis, "facets" if axis in view.facets else "slider")


def _runs(scan: Scan | None, special: str, axis: int, size: int) -> list[tuple[int, int]]:
    """The stretches of an axis, each a start and a stop, that hold a special value."""
    entries = scan.special_bins if scan else ()
    bins = sorted(number for name, along, number in entries if (name, along) == (special, axis))
    runs = ([b for _, b in run] for _, run in groupby(enumerate(bins), lambda p: p[1] - p[0]))
    step = bin_size(size)
    return [(run[0] * step, min(size, (run[-1] + 1) * step)) for run in runs]
