"""What is said of scores and probabilities: which axis sums to 1, and which labels lead."""

from math import prod

import ml_dtypes
import numpy as np

from ndviz.analysis.collapse import Collapsed
from ndviz.analysis.scan import Scan
from ndviz.core.formatting import brief, printable
from ndviz.core.kinds import kind_of
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.windows import shape_of, whole

_MAX_PEAKS = 5
_MIN_UNLABELLED = 30  # Of fewer values, each has its label in sight.


def summing_notes(reader: Reader, view: View, scan: Scan | None) -> list[str]:
    """The mean tells which axes could, at no cost. Every lane of those is then added up."""
    if scan is None or scan.steps or kind_of(scan.statistics.dtype) != "float":
        return []
    found, slack = scan.statistics, max(1e-4, 2 * float(ml_dtypes.finfo(scan.statistics.dtype).eps))
    if found.min is None or not 0 <= found.min < found.max:
        return []
    likely = [
        a for a, size in enumerate(view.shape) if size > 1 and abs(found.mean * size - 1) < slack
    ]
    if (
        not likely
        or not reader.is_quick(view.with_fields(collapse={}), whole(view.shape))
        or reader.stored.lazy
    ):
        return []
    sums = {axis: Collapsed(reader.stored, axis, "sum").read() for axis in likely}
    return [
        f"sums to 1 along {view.name(a)}" for a, one in sums.items() if np.all(abs(one - 1) < slack)
    ]


def peak_texts(reader: Reader, view: View) -> list[str]:
    """The greatest values of one long line whose positions have names."""
    window, axis = view.window, view.cols
    is_named = view.is_line and view.has_words(axis) and not view.facets
    if axis is None or not is_named or prod(shape_of(window)) < _MIN_UNLABELLED:
        return []
    if not reader.is_at_hand(view, window) or kind_of(view.layer.quantity.dtype) not in (
        "float",
        "int",
    ):
        return []
    values = reader.drawn(view, window).read(window).reshape(-1)
    heights = np.ma.filled(np.ma.masked_invalid(values.astype(float)), -np.inf)
    best = [
        at for at in np.argsort(-heights, kind="stable")[:_MAX_PEAKS] if heights[at] > heights.min()
    ]
    labels = view.labels[axis][window[axis].start :]
    named = (f"“{printable(labels[at], 24)}” {brief(values[at])}" for at in best)
    return [f"highest: {', '.join(named)}"] if best else []
