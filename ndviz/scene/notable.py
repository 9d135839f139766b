"""Which facets hold something rare, and so are drawn on whatever page they lie."""

from math import prod

import numpy as np

from ndviz.analysis.pooling import Pooling
from ndviz.analysis.scan import Scan
from ndviz.scene.colouring import Colouring, colouring_for
from ndviz.scene.layout import page_window
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.windows import Index, origin_of, shape_of

MAX_NOTABLE = 12
_MAX_SEARCHED = 2**22  # Facets.


def notable_cells(reader: Reader, view: View, scan: Scan | None, *, wait: bool) -> list[Index]:
    """A cell of each such facet. Unless it may `wait` for a long pass, only of those known."""
    if scan is None or page_window(view) == (window := view.window):
        return []
    colouring = colouring_for(view, scan)
    firsts = [at for name, at in scan.firsts.items() if name not in colouring.palette.common]
    known = [*firsts, *(() if view.collapse else colouring.outliers.values())]
    in_view = [at for at in known if all(at[axis] == view.index[axis] for axis in view.fixed)]
    source, count = reader.stored, prod(view.shape[axis] for axis in view.facets)
    can_search = reader.is_quick(view, window) or (wait and not (scan.steps or source.lazy))
    if not known or not can_search or count > _MAX_SEARCHED:
        return in_view
    key = (
        origin_of(window),
        shape_of(window),
        view.facets,
        view.layer.part,
        *view.collapse.items(),
    )
    return [*in_view, *reader.remembered("notable", key, lambda: _search(reader, view, colouring))]


def _search(reader: Reader, view: View, colouring: Colouring) -> list[Index]:
    """One pass, with a pixel for each facet. Of many such facets it gives an even spread."""
    window = view.window
    factors = tuple(1 if axis in view.facets else n for axis, n in enumerate(shape_of(window)))
    pooled = Pooling(window, factors, extremes=True).run(reader.drawn(view, window))
    holds = np.zeros(pooled.mean.shape, bool)
    for name in pooled.specials.keys() - colouring.palette.common:
        holds |= pooled.specials[name]
    if not view.collapse:  # The fences are those of the values as they are stored.
        (low, high), (below, above) = pooled.ends, colouring.scale.fences
        holds |= (pooled.count > 0) & ((low < below) | (high > above))
    places = np.argwhere(holds)
    picks = np.linspace(0, len(places) - 1, min(len(places), MAX_NOTABLE)).round().astype(int)
    return [tuple(place) for place in places[picks].tolist()]
