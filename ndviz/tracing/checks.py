"""What can go wrong without an error, as told from a step's values, given as NumPy's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.tracing.code import reference
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Step

Findings = dict[str, str]
"""The text of each kind of remark."""

FLAT_WITHOUT_AXIS = {
    "roll", "repeat", "repeat_interleave", "take", "delete", "insert", "append", "cumsum",
    "cumprod", "nancumsum", "nancumprod", "argmax", "argmin", "nanargmax", "nanargmin",
}  # fmt: skip
FLATTENED = {"flattened": "No axis was given, so it works on all the cells as one flat line."}
AXIS_MOVED = {
    "axis-moved": "A slice stands between the indices, so the axis that they pick comes first."
}
WIDENED: dict[str, Callable[..., Any]] = {
    "add": np.add, "subtract": np.subtract, "multiply": np.multiply, "power": np.power,
    "negative": np.negative, "absolute": np.abs, "square": np.square, "cast": np.positive,
    "left_shift": lambda a, b: a * 2.0**b,
}  # fmt: skip
"""The cell by cell operations that can overflow an integer."""
_QUICK = 4096


class Specials(NamedTuple):
    nan: int = 0
    inf: int = 0


def specials_in(values: Iterable[Any]) -> Specials:
    """How many NaN and infinities some arrays and numbers hold, with any earlier counts."""
    nan = inf = 0
    for value in values:
        if isinstance(value, Specials):
            nan, inf = nan + value.nan, inf + value.inf
        array = np.asarray(value) if isinstance(value, float | complex | np.generic) else value
        if isinstance(array, np.ndarray) and kind_of(array.dtype) in ("float", "complex"):
            with np.errstate(all="ignore"):
                if not _is_surely_finite(array):
                    nan += int(np.count_nonzero(np.isnan(array)))
                    inf += int(np.count_nonzero(np.isinf(array)))
    return Specials(nan, inf)


def _is_surely_finite(array: Array) -> bool:
    """A product of a line with itself is the quickest pass there is, and makes no mask."""
    if array.size > _QUICK and array.dtype.char in "fd" and array.flags.forc:
        line = array.ravel("K")
        return bool(np.isfinite(np.dot(line, line)))
    return bool(np.isfinite(array).all())


def moves_picked_axis(key: Any) -> bool:
    """Whether a slice parts the indices of `key`, so that what they pick goes to the front.

    >>> moves_picked_axis((0, slice(None), [0, 1])), moves_picked_axis((slice(None), [0, 1]))
    (True, False)
    """
    items = key if isinstance(key, tuple) else (key,)
    picks = [i for i, k in enumerate(items) if not (k is None or k is ... or type(k) is slice)]
    is_parted = bool(picks) and picks[-1] - picks[0] >= len(picks)
    return is_parted and any(np.ndim(items[i]) for i in picks)


def nonfinite(
    last: tuple[Specials, Specials] | None, parts: Sequence[tuple[Specials, Specials]]
) -> Findings:
    """What came out of a call and was born in one of its parts. Each pair is (made, given)."""
    if last is None:
        return {}
    words = []
    if last[0].nan and any(made.nan and not given.nan for made, given in parts):
        words.append(f"{last[0].nan:,} NaN")
    if last[0].inf and any(made.inf and not given.inf for made, given in parts):
        words.append(f"{last[0].inf:,} {'infinity' if last[0].inf == 1 else 'infinities'}")
    text = f"{' and '.join(words)} made here, from values that had none."
    return {"nonfinite": text} if words else {}


def wrapped(
    result: Array, compute: Callable[..., Any], arguments: Sequence[Any], adds_up: bool = False
) -> Findings:
    """Compare an integer result with `compute` of the same arguments as floats.

    With `adds_up`, those that are no arrays are options, and stay as they are.
    """
    arrays = [np.asarray(a) if not adds_up or hasattr(a, "__array__") else None for a in arguments]
    is_numeric = all(a is None or kind_of(a.dtype) in REAL_KINDS for a in arrays)
    if result.dtype.kind not in "iu" or not is_numeric:
        return {}
    if not adds_up and result.size > _QUICK and _ends_fit(result.dtype, compute, arrays):
        return {}
    with np.errstate(all="ignore"):
        wide = (b if a is None else a.astype(float) for a, b in zip(arrays, arguments, strict=True))
        true = np.asarray(compute(*wide))
        # A wrapped value is off by a multiple of 2**bits, which no rounding of a float comes near.
        is_off = np.isfinite(true) & (np.abs(true - result) >= 2.0 ** (8 * result.itemsize - 1))
        limits = np.iinfo(result.dtype)
        if result.itemsize < 8:  # Only there is a float exact at the limits.
            is_off |= np.isfinite(true) & ((true >= limits.max + 1) | (true <= limits.min - 1))
    if not (count := np.count_nonzero(is_off)):
        return {}
    first = np.unravel_index(is_off.argmax(), is_off.shape)
    example = f"{np.broadcast_to(true, is_off.shape)[first]:.15g} became {result[first]}"
    return {"wrapped": f"{_values(int(count))} not fit in {result.dtype}: {example}."}


def _ends_fit(dtype: np.dtype[Any], compute: Callable[..., Any], arrays: Sequence[Any]) -> bool:
    """The extremes of these operations lie at those of their arguments: two quick passes."""
    ends = np.ix_(*(np.array([a.min(), a.max()], float) for a in arrays))
    with np.errstate(all="ignore"):
        true = compute(*ends)
    is_signed_power = compute is np.power and ends[0].min() < 0
    fits = np.iinfo(dtype).min <= true.min() and true.max() < np.iinfo(dtype).max + 1.0
    return bool(fits) and not is_signed_power


def wrapped_by_write(written: Any, dtype: np.dtype[Any]) -> Findings:
    values = np.asarray(written)
    if dtype.kind not in "iu" or values.dtype.kind not in "iuf" or values.dtype == dtype:
        return {}
    with np.errstate(all="ignore"):
        return wrapped(values.astype(dtype), np.positive, [values])


def lost_write(owner: Step) -> Findings:
    """For a write to an array that no variable holds, and whose memory is `owner`'s."""
    if owner.effect.kind != "move" or not owner.effect.operands:
        return {}
    copy, source = reference(owner.number), reference(owner.effect.operands[0])
    return {"lost-write": f"{copy} is a copy, so this write leaves {source} unchanged."}


def truncated(written: Any, dtype: np.dtype[Any]) -> Findings:
    """For values that are written into an array of `dtype`."""
    values = np.asarray(written)
    if dtype.kind not in "iu" or kind_of(values.dtype) != "float":
        return {}
    cut = values[np.isfinite(values) & (values != np.trunc(values))]
    if not cut.size:
        return {}
    lost = (
        "1 value loses its fraction"
        if cut.size == 1
        else f"{cut.size:,} values lose their fractions"
    )
    example = f"{float(cut[0]):.6g} became {int(cut[0])}"
    return {"truncated": f"The array holds {dtype}, so {lost}: {example}."}


def repeated(places: Array, remedy: str) -> Findings:
    """For the flat numbers of the cells that are written to, with -1 for none."""
    count = np.count_nonzero(np.unique(places[places >= 0], return_counts=True)[1] > 1)
    cells = "1 cell is" if count == 1 else f"{count:,} cells are"
    text = f"{cells} written more than once, but only one counts. To add them all, use {remedy}."
    return {"repeated-index": text} if count else {}


def _values(count: int) -> str:
    return "1 value does" if count == 1 else f"{count:,} values do"
