"""Remarks on scores and probabilities: which axis sums to 1, and which labels are highest."""

from math import prod

import numpy as np

from ndviz.analysis.collapse import Collapsed
from ndviz.analysis.scan import Scan
from ndviz.core.extra_dtypes import finfo
from ndviz.core.formatting import brief, printable
from ndviz.core.kinds import kind_of
from ndviz.core.phrases import listed, verb
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.windows import shape_of, whole

_MAX_NAMED = 5
_MIN_LENGTH = 30
"""On a shorter line, every value has its label in sight anyway."""


def summing_notes(reader: Reader, view: View, scan: Scan | None) -> list[str]:
    """Return a sentence for each axis along which the values sum to 1."""
    if scan is None or scan.steps or kind_of(scan.statistics.dtype) != "float":
        return []
    statistics = scan.statistics
    if statistics.min is None or not 0 <= statistics.min < statistics.max:
        return []
    tolerance = max(1e-4, 2 * float(finfo(statistics.dtype).eps))
    # The mean tells at no cost which axes could sum to 1, so only those are added up.
    candidates = [
        axis
        for axis, size in enumerate(view.shape)
        if size > 1 and abs(statistics.mean * size - 1) < tolerance
    ]
    if not candidates or reader.stored.lazy:
        return []
    if not reader.is_quick(view.with_fields(collapse={}), whole(view.shape)):
        return []
    notes = []
    for axis in candidates:
        sums = Collapsed(reader.stored, axis, "sum").read()
        if np.all(abs(sums - 1) < tolerance):
            notes.append(f"The values sum to 1 along {view.phrase(axis)}.")
    return notes


def highest_labels(reader: Reader, view: View) -> list[str]:
    """Name the highest values of one long line whose positions have words as labels."""
    window = view.window
    axis = view.cols
    if axis is None or not view.has_words(axis) or view.facets:
        return []
    if not view.plane_kind.has_value_axis or prod(shape_of(window)) < _MIN_LENGTH:
        return []
    are_numbers = kind_of(view.layer.quantity.dtype) in ("float", "int")
    if not are_numbers or not reader.is_at_hand(view, window):
        return []
    values = reader.drawn(view, window).read(window).reshape(-1)
    heights = np.ma.filled(np.ma.masked_invalid(values.astype(float)), -np.inf)
    highest_first = np.argsort(-heights, kind="stable")[:_MAX_NAMED]
    labels = view.labels[axis][window[axis].start :]
    named = [
        f"“{printable(labels[at], 24)}” ({brief(values[at])})"
        for at in highest_first
        if heights[at] > heights.min()
    ]
    if not named:
        return []
    return [f"The highest {verb(len(named), 'is', 'are')} {listed(named)}."]
