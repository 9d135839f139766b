"""The small histogram that stands between an array's least and greatest value."""

from base64 import b64encode
from operator import add, getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ndviz.analysis.scan import Scan
from ndviz.display import theme
from ndviz.scene.colouring import scale_basis
from ndviz.scene.scale import Scale, as_float, fit_scale

_BINS = 24
_HEIGHT = 16
_BREAK = -1
_WIDEST = 12  # Standard deviations. A narrower range has several bars, outliers and all.
# By a bar's place and height: its path in the image, and with its neighbour's, their character.
_PATHS = [
    {0: "", _BREAK: f"M{x},9v-1"} | {n: f"M{x},16v-{n}" for n in range(1, _HEIGHT + 1)}
    for x in range(1, 3 * _BINS, 3)
]
_BARS = {2 * _BREAK: "…"} | {n: " ▁▂▃▄▅▆▇█"[-(-n // 4)] for n in range(2 * _HEIGHT + 1)}


def bin_counts(values: NDArray[Any], scale: Scale, bins: int) -> NDArray[np.intp]:
    """How many finite values fall in each of `bins` equal parts of a scale.

    Parts that span fewer whole numbers than the others are made up for it, if the values are
    whole: even counts would otherwise look like a comb.
    """
    counts = _counted(values, scale, bins)
    is_few = not scale.log and scale.low + bins <= scale.high < scale.low + 32 * bins
    if not is_few or not _are_whole(values):
        return counts
    spanned = _counted(np.arange(np.ceil(scale.low), np.floor(scale.high) + 1), scale, bins)
    return np.asarray(counts * spanned.max() // np.maximum(spanned, 1))


def _are_whole(values: NDArray[Any]) -> bool:
    """The first value usually tells."""
    if values.size and values.flat[0] % 1:
        return False
    return bool((values == np.rint(values)).all())


def _counted(values: NDArray[Any], scale: Scale, bins: int) -> NDArray[np.intp]:
    counts = np.bincount(scale.levels(values, bins), minlength=bins + 1)
    counts[-2] += counts[-1]  # The greatest value belongs to the last part.
    return counts[:-1]


def bar_heights(scan: Scan) -> list[int]:
    """The histogram from the least to the greatest value, in pixels. There is a least value.

    Outliers get a bar of their own beyond a `_BREAK`, so that the rest have the room.
    """
    values, low, high = scan.sample, as_float(scan.drawn.min), as_float(scan.drawn.max)
    inner, std = Scale(low, high), scan.drawn.std
    if not isinstance(std, float) or high / 2 - low / 2 > _WIDEST / 2 * std:
        inner = fit_scale(scale_basis(scan), cmap="gray", log=False)
    inside, below, above = values, int(low < inner.low), int(high > inner.high)
    bins = room = _BINS - 4 * (below + above)
    if below or above:
        inside = values[(values >= inner.low) & (values <= inner.high)]
        below = max(below, int(np.count_nonzero(values < inner.low)))
        above = max(above, int(np.count_nonzero(values > inner.high)))
    if _are_whole(values):  # Or the bars would alternate with false gaps.
        bins = int(min(room, float(inner.high) - float(inner.low) + 1))
    counts = bin_counts(inside, inner, bins).tolist()
    if inner.low != inner.high:  # The sample may have missed the extremes, but they are there.
        counts[0], counts[-1] = counts[0] or 1, counts[-1] or 1
    if bins < room:
        counts = [counts[bar * bins // room] for bar in range(room)]
    most = max(*counts, below, above, 1)
    first, *heights, last = [-(-count * _HEIGHT // most) for count in (below, *counts, above)]
    if below:
        heights = [first, first, _BREAK, _BREAK, *heights]
    return [*heights, _BREAK, _BREAK, last, last] if above else heights


def histogram_image(heights: list[int]) -> str:
    """A `data:` URL. An SVG is safe inside an `img`, even in an untrusted notebook."""
    bars = "".join(map(getitem, _PATHS, heights))
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 72 16">'
        f'<path stroke="{theme.GREY}" stroke-width="2" d="{bars}"/></svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def sparkline(heights: list[int]) -> str:
    return "".join([_BARS[both] for both in map(add, heights[::2], heights[1::2])])
