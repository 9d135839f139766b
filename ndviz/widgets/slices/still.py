"""The static picture of a view that took long to read, made from what was read for the screen."""

from dataclasses import replace
from math import ceil

import numpy as np
from markupsafe import Markup

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import printable
from ndviz.display.figure import raster_figure
from ndviz.display.header import header_of, statistics_line
from ndviz.display.look.frame import framed
from ndviz.display.markup import within_limit
from ndviz.scene.expressions import window_code
from ndviz.scene.layout import Screen, page_window
from ndviz.scene.view import View
from ndviz.widgets.slices.frame import Contents, left_margin, raster_of

_FRAME_BYTES = 5000  # The header and the caption take about this much.


@np.errstate(all="ignore")
def still_of(view: View, contents: Contents, scan: Scan | None, limit: int) -> str:
    """HTML of about `limit` bytes at most. It reads nothing of the array."""
    source = view.layer.source
    raster = raster_of(contents, Screen())
    if view.mode == "ortho":
        places = (f"{view.name(axis)} at {view.index[axis]}" for axis in sorted(view.spatial))
        raster = raster.noting(f"planes through {', '.join(places)}")
    statistics = statistics_line(scan, view.layer.quantity, source.size) if scan else None
    # The raster has the screen's own pixels, which may be smaller than those of CSS.
    width = left_margin(raster) + ceil(raster.size[1] / raster.layout.density)

    def html_with(allowance: int) -> str:
        figure = raster_figure(view, raster, allowance - _FRAME_BYTES)
        fitted = Markup('<div style="max-width:{}px">{}</div>').format(width, Markup(figure.html))
        return framed(
            replace(figure, html=fitted),
            printable(view.title or ""),
            header_of(source, view.names),
            statistics,
            raster.palette,
            code=window_code(view, page_window(view)),
        )

    return within_limit(html_with, limit)
