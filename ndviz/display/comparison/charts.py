"""The errors of two arrays against the tolerance, and those of two collections key by key."""

from math import ceil, floor, log10

import numpy as np

from ndviz.analysis.comparison.keys import Keys
from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.samples import paired_sample
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import count_text, printable
from ndviz.display import theme
from ndviz.display.chart import Chart, LogBars, chart_of, decade_text, spans
from ndviz.scene.palettes import bytes_of
from ndviz.scene.ticks import round_steps
from ndviz.sources.source import Block, HostArray

_WITHIN = "#9aa3b0ff"
_BEYOND = "#ee6f5cff"
_LEAD = "#c22525ff"
_ENDLESS = "#7a3cffff"
_SHADE = theme.GREY + "30"
_SAMPLE = 2**13
_HEIGHT = 56
_WIDTH = 280
_BARS = 36
_MIN_BAR = 2
_ENDLESS_ROOM = 24
_TICK_ROOM = 38
_KEY_PITCHES = range(2, 37)


@np.errstate(all="ignore")
def _ratios(verdict: Verdict, ours: HostArray, theirs: HostArray) -> tuple[HostArray, HostArray]:
    """The logarithm of each error over its tolerance, and whether it is a mismatch."""
    types, origin = (ours.dtype, theirs.dtype), (0,) * ours.ndim
    pair, tolerance = Pair(types, Block(ours, origin), Block(theirs, origin)), verdict.tolerance
    bad, ratios = pair.mismatched(tolerance), np.log10(pair.cells.widen(pair.gaps))
    kept = bad | (pair.gaps > 0)
    if tolerance.rtol or tolerance.atol:
        ratios -= np.log10(
            tolerance.atol + tolerance.rtol * np.abs(pair.cells.widen(pair.expected))
        )
    return np.where(np.isfinite(ratios), ratios, np.inf)[kept].astype(float), bad[kept]


def error_histogram(verdict: Verdict) -> Chart | None:
    """None for lazy arrays, since to sample them is to compute them again."""
    actual, expected, found = verdict.actual, verdict.expected, verdict.found
    if not (found and found.gap and found.gap.value) or actual.lazy or expected.lazy:
        return None
    parts = [_ratios(verdict, *paired_sample(actual, expected, _SAMPLE))]
    if is_sampled := actual.size > _SAMPLE:
        cells = [(one.actual, one.expected) for one in verdict.examples if one.gap]
        parts += [_ratios(verdict, np.array([a]), np.array([b])) for a, b in cells]
    ratios, bad = map(np.concatenate, zip(*parts, strict=True))
    is_finite, has_tolerance = np.isfinite(ratios), verdict.tolerance.rtol or verdict.tolerance.atol
    ends = np.append(ratios[is_finite], [-0.5, 0.5] if has_tolerance else [])
    low, high = floor(ends.min(initial=0)), floor(ends.max(initial=0)) + 1
    # A bar never lies across the tolerance.
    step = 1 / (_BARS // (high - low)) if high - low <= _BARS else ceil((high - low) / _BARS)
    first = floor(low / step)
    bars = ceil(high / step - 1e-9) - first
    pitch = (_WIDTH - _ENDLESS_ROOM) // bars
    places = np.clip(np.floor(ratios[is_finite] / step), first, first + bars - 1)
    if has_tolerance:
        places = np.where(bad[is_finite], np.maximum(places, 0), np.minimum(places, -1))
    counts = np.bincount(places.astype(int) - first, minlength=bars).tolist()
    endless = max(int(np.count_nonzero(~is_finite)), min(found.unmatched, 1))

    canvas, most = np.zeros((_HEIGHT, _WIDTH, 4), np.uint8), max(*counts, endless)
    limit = -first * pitch if has_tolerance else 0
    canvas[-1] = bytes_of(theme.LINE)
    canvas[:, :limit] = bytes_of(_SHADE)
    lefts = [*range(0, bars * pitch, pitch), _WIDTH - _ENDLESS_ROOM + 8]
    for left, count in zip(lefts, [*counts, endless], strict=True):
        if count:
            colour = _WITHIN if left < limit else _BEYOND if left < lefts[-1] else _ENDLESS
            top = _HEIGHT - max(_MIN_BAR, round(count / most * (_HEIGHT - 4)))
            canvas[top:, left : left + pitch - 1] = bytes_of(colour)
    every = next(n for n in round_steps() if n / step * pitch >= _TICK_ROOM)
    decades = range(ceil(low / every) * every, high, every)
    marks = [(decade_text(d), round((d / step - first) * pitch)) for d in decades]
    marks = [mark for mark in marks if mark[1] < lefts[-1] - 30] + [("∞", lefts[-1])] * bool(
        endless
    )
    key = "in tolerances; shaded: passes" if has_tolerance else "by size"
    key += "; zeros left out" + "; from a sample and the extremes" * is_sampled
    return chart_of(canvas, spans(marks, _WIDTH), key)


def key_plot(keys: Keys, room: int) -> Chart | None:
    """A bar for each key's relative error. Where keys share a bar, it shows the largest."""
    names, verdicts = list(keys.verdicts), list(keys.verdicts.values())
    errors = np.array([_error(verdict) for verdict in verdicts])
    limits = np.array([max(verdict.limits.noise, verdict.limits.rtol) for verdict in verdicts])
    if len(names) < 2 or not errors.any():
        return None
    seen = [log10(size) for size in (*errors, *limits) if 0 < size < np.inf] or [0]
    bars = LogBars(len(names), room, min(seen) - 0.7, max(seen) + 0.7, _KEY_PITCHES)
    canvas, pitch = bars.canvas, bars.pitch
    for bar, part in enumerate(bars.parts):
        canvas[bars.top(limits[part].max()) :, bar * pitch : (bar + 1) * pitch] = bytes_of(_SHADE)
    bars.rule()
    lead = None if keys.diverges is None else names.index(keys.diverges)
    gap = ceil(pitch / 6) * (pitch > 3)
    for bar, part in enumerate(bars.parts):
        error, is_rounding = errors[part].max(), all(one.is_rounding for one in verdicts[part])
        colour = (
            _WITHIN
            if is_rounding or part.stop <= (len(names) if lead is None else lead)
            else _BEYOND
        )
        colour = _ENDLESS if error == np.inf else _LEAD if keys.diverges in names[part] else colour
        left = bar * pitch + gap // 2
        canvas[bars.top(error) :, left : left + pitch - gap] = bytes_of(colour)

    key = f"relative error of each of {count_text(len(names))} keys, in order"
    key += "; shaded: the size of rounding errors" * bool(limits.any())
    key += "; violet: no measure, as for an infinity on one side" * bool(np.isinf(errors).any())
    return bars.chart(key, lead, printable(keys.diverges or "", 60))


def _error(verdict: Verdict) -> float:
    return np.inf if verdict.found is None or verdict.found.unmatched else verdict.rel_error or 0.0
