"""Why two arrays differ. A reason is given only after it has held on every value."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ndviz.analysis.comparison.checks import Checker
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.fits import allowed_constants, plainest
from ndviz.analysis.comparison.hints import Hint, named_axis, reversal, spelled, widening
from ndviz.analysis.comparison.keepdims import forgotten_keepdims
from ndviz.analysis.comparison.orders import likely_orders
from ndviz.analysis.comparison.samples import wide
from ndviz.analysis.comparison.search import Search, can_search
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float, own_rounding
from ndviz.analysis.comparison.views import Flipped, Permuted, Reshaped, Trimmed
from ndviz.analysis.dtypes.formats import holds
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.cache import cached
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, long_axes

_FINE = ("float64", "float32", "float16", "bfloat16")
_COARSE = ("float8_e4m3fn", "float8_e5m2", "int64")
_WRAPPING = ("int32", "int16", "uint16", "int8", "uint8")
_WIDE_INTERVAL = 0.05  # As a share of the constant that lies in it.
_MIN_LOSS = 1 / 64  # Of the step between two values of a type.


def further_reasons(
    actual: Source, expected: Source, tolerance: Tolerance, differences: Differences | None
) -> tuple[Hint, ...]:
    """For arrays that have no `plain_reasons`."""
    if actual.size != expected.size or not (can_search(actual) and can_search(expected)):
        return ()
    search = Search(actual, expected, tolerance, differences)
    if hint := search.hint() or (differences and forgotten_keepdims(actual, expected)):
        return (hint,)
    return tuple(_shifted(actual, expected, search.closeness, differences)) if differences else ()


def plain_reasons(
    actual: Source, expected: Source, differences: Differences | None
) -> tuple[Hint, ...]:
    """Single mistakes that hold to the types' own rounding, the simplest first.

    `differences` is None if the shapes differ.
    """
    actual, expected = cached(actual), cached(expected)
    if actual.size != expected.size or not actual.size:
        return ()
    rounding = own_rounding(actual.dtype, expected.dtype)
    witnesses = [tuple(size // 2 for size in actual.shape), (0,) * len(actual.shape)]
    if differences is None:
        return tuple(_reordered(actual, expected, Checker(rounding, witnesses)))

    # The first scan may have seen a cast. Any other reason would leave nothing to round.
    if differences.rounded_side == "actual":
        return (_cast_hint("actual", expected.dtype, actual.dtype),)
    if differences.rounded_side == "expected":
        return (_cast_hint("expected", actual.dtype, expected.dtype),)

    telling = (differences.gap.index if differences.gap else None, differences.first)
    witnesses = [index for index in telling if index is not None] + witnesses
    checker = Checker(rounding, witnesses)
    # If rounding alone explains the difference, it would excuse a wrong reason as well.
    within_rounding = checker.agree(expected, actual)
    if within_rounding:
        checker = Checker(Tolerance(), witnesses)
        if checker.agree(expected, actual):  # Only NaNs differ, since equal_nan is off.
            return ()
    hints = [*_reordered(actual, expected, checker), *_flipped(actual, expected, checker)]
    hints.sort(key=lambda hint: hint.kind == "reshaped")
    if kind_of(actual.dtype) in NUMBER_KINDS:
        if not within_rounding:  # Before a cast: 257 times a byte also wraps around to that byte.
            scaled = _scaled(actual, expected, rounding, witnesses)
            offset = _offset(actual, expected, rounding, witnesses)
            # Far from zero both may hold, and "+ 1800" is then plainer than "* 1.000001".
            hints += sorted([*scaled, *offset], key=_ends_in_fraction)
        hints += _rounded(actual, expected, Checker(Tolerance(), witnesses), differences)

    def closeness(claimed: Source, known: Source) -> str | None:
        return "" if checker.agree(claimed, known) else None

    return (*hints, *_shifted(actual, expected, closeness, differences))


def _ends_in_fraction(hint: Hint) -> bool:
    constant = hint.text.split()[-1]
    return not constant.removeprefix("-").isdigit()


def _long_sizes(shape: Index) -> list[int]:
    return [size for size in shape if size > 1]


def _reordered(actual: Source, expected: Source, checker: Checker) -> Iterator[Hint]:
    """A transpose and a mistaken reshape both list the values in some other order of axes."""
    shape, straight = actual.shape, tuple(long_axes(expected.shape))
    if shape != expected.shape and checker.agree(Reshaped(expected, shape), actual):
        if order := _with_unit_axes(straight, expected.shape, shape):
            yield Hint("transposed", f"the axes are permuted: actual is expected.transpose{order}")
        reason = "the same values in the same order"
        if len(shape) < len(expected.shape) and _long_sizes(shape) == _long_sizes(expected.shape):
            reason += ", but an axis of length 1 is gone, as after a sum without keepdims=True"
        yield Hint("reshaped", f"{reason}: actual is expected.reshape({shape})")
        return
    mistakes: list[Hint] = []
    for flat, turned in ((actual, expected), (expected, actual)):
        units = tuple(axis for axis, size in enumerate(turned.shape) if size == 1)
        names = ("actual", "expected") if flat is actual else ("expected", "actual")
        for long in likely_orders(flat, turned, checker.tolerance):
            is_transpose = _long_sizes(flat.shape) == [turned.shape[axis] for axis in long]
            if list(long) == sorted(long) or (mistakes and not is_transpose):
                continue
            permuted = _with_unit_axes(long, turned.shape, flat.shape)
            view: Source = Permuted(turned, order := permuted or units + long)
            if not checker.agree(view if permuted else Reshaped(view, flat.shape), flat):
                continue
            claim = f"{names[0]} is {names[1]}.transpose{order}"
            claim += "" if permuted else f".reshape({flat.shape})"
            if is_transpose:
                yield Hint("transposed", f"the axes are permuted: {claim}")
                return
            mistakes.append(Hint("reshaped", f"reshaped where a transpose was meant: {claim}"))
    yield from mistakes


def _with_unit_axes(long: Index, shape: Index, wanted: Index) -> Index | None:
    """A whole permutation that gives the wanted shape, from the order of the long axes."""
    if len(shape) != len(wanted) or [shape[axis] for axis in long] != _long_sizes(wanted):
        return None
    units, others = (axis for axis, size in enumerate(shape) if size == 1), iter(long)
    return tuple(next(units if size == 1 else others) for size in wanted)


def _flipped(actual: Source, expected: Source, checker: Checker) -> Iterator[Hint]:
    long = tuple(long_axes(actual.shape))
    for axes in dict.fromkeys([*combinations(long, 1), *combinations(long[-6:], 2), long]):
        if axes and checker.agree(Flipped(expected, axes), actual):
            reason = reversal(actual.shape, actual.names or expected.names, axes)
            code = f"np.flip(expected, {axes if axes[1:] else axes[0]})"
            yield Hint("flipped", f"{reason}: actual is {code}")
            return


def _shifted(
    actual: Source,
    expected: Source,
    closeness: Callable[[Source, Source], str | None],
    differences: Differences,
) -> Iterator[Hint]:
    assert differences.spread
    for axis, size in enumerate(actual.shape):
        if size < 2 or actual.size // size * (size - 1) < (2 if size > 2 else 4):
            continue
        for later in (True, False):
            edge = 0 if later else size - 1
            if differences.spread.low[axis] == differences.spread.high[axis] == edge:
                continue  # A shift that leaves out every mismatch explains none.
            ours = Trimmed(actual, axis, first=later)
            theirs = Trimmed(expected, axis, first=not later)
            if (how := closeness(theirs, ours)) is not None:
                lead, name = ":, " * axis, named_axis(actual.names or expected.names, axis)
                parts = ("1:", ":-1") if later else (":-1", "1:")
                yield Hint(
                    "shifted",
                    f"shifted by {'+1' if later else '−1'} along {name}{how}: "
                    f"actual[{lead}{parts[0]}] is expected[{lead}{parts[1]}]",
                )
                return


def _rounded(
    actual: Source, expected: Source, checker: Checker, differences: Differences
) -> Iterator[Hint]:
    for name, result, origin in (("actual", actual, expected), ("expected", expected, actual)):
        suspects: list[Any] = [result.dtype.type]
        for suspect in _suspects(origin.dtype, differences.mismatches):
            if _loses_as_much_as(np.dtype(suspect), result, differences):
                suspects.append(suspect)
        for dtype in dict.fromkeys(map(np.dtype, suspects)):
            if not holds(dtype, origin.dtype) and checker.is_cast(origin, dtype, result):
                yield _cast_hint(name, origin.dtype, dtype)
                return


@np.errstate(all="ignore")
def _loses_as_much_as(dtype: np.dtype[Any], result: Source, differences: Differences) -> bool:
    """Whether the largest error is of the size that a cast to this type usually makes.

    Any cast turns 1.0000001 into 1 and 1e-9 into 0, so such values are no sign of one.
    """
    if differences.unmatched or not differences.gap:
        return True
    gap = differences.gap
    form = coarser_float(dtype)
    if form is None:
        return bool(gap.value >= _MIN_LOSS)
    value = result.value_at(gap.index)
    if value is np.ma.masked:
        return True
    size = float(np.abs(wide(np.asarray(value))))
    return bool(size and gap.value >= _MIN_LOSS * float(form.eps) * size)


def _cast_hint(result: str, before: np.dtype[Any], after: np.dtype[Any]) -> Hint:
    origin = "expected" if result == "actual" else "actual"
    return Hint("rounded", f"{_effect(before, after)}: {result} is {origin}.astype({after.name!r})")


def _suspects(before: np.dtype[Any], mismatches: int) -> Iterator[str]:
    """The types that values of this one may have passed through."""
    if kind_of(before) == "complex":
        yield from ("complex128", "complex64")
        return
    yield from _FINE
    if mismatches > 2:  # Any round number near another is its cast: 1 is 1.1 in a float8.
        yield from _COARSE
    if kind_of(before) == "int":
        yield from _WRAPPING


def _effect(before: np.dtype[Any], after: np.dtype[Any]) -> str:
    if kind_of(before) == "complex" != kind_of(after):
        return "the imaginary part is lost"
    if kind_of(after) != "int":
        return f"rounded through {after}"
    is_whole = kind_of(before) == "int"
    return f"wrapped around in {after}" if is_whole else "truncated to whole numbers"


def _scaled(
    actual: Source, expected: Source, rounding: Tolerance, witnesses: list[Index]
) -> Iterator[Hint]:
    allowed = allowed_constants(actual, expected, rounding, witnesses, factor=True)
    if allowed is None:
        return
    real, imaginary = map(plainest, allowed.low, allowed.high)
    low, high = float(allowed.low[0]), float(allowed.high[0])
    claim = f"* {spelled(real, imaginary)}"
    if not imaginary and 1e-300 < abs(real) < 1:
        claim = min(claim, f"/ {spelled(plainest(1 / high, 1 / low))}", key=len)
    what = "scaled" if real or imaginary else "all zero"
    cast = widening(expected.dtype, actual.dtype, claim)
    yield Hint("scaled", f"{what}: actual is expected{cast} {claim}")


def _offset(
    actual: Source, expected: Source, rounding: Tolerance, witnesses: list[Index]
) -> Iterator[Hint]:
    allowed = allowed_constants(actual, expected, rounding, witnesses, factor=False)
    if allowed is None:
        return
    form = coarser_float(actual.dtype, expected.dtype)
    if form and allowed.high[0] - allowed.low[0] > _WIDE_INTERVAL * abs(allowed.high[0]):
        # Beside large values, the usual slack would let 1800 be shortened to 2000.
        one_step = Tolerance(float(form.eps), rounding.atol)
        allowed = allowed_constants(actual, expected, one_step, witnesses, factor=False) or allowed
    first, second = map(plainest, allowed.low, allowed.high)
    amount = spelled(first, second) if form else str(int(first) + int(second))
    if amount != "0":
        claim = f"- {amount[1:]}" if amount.startswith("-") else f"+ {amount}"
        cast = widening(expected.dtype, actual.dtype, claim)
        yield Hint("offset", f"offset: actual is expected{cast} {claim}")
