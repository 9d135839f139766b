"""The single mistakes that can make two arrays differ: a transpose, a flip, a factor, a cast.

Each function here proposes a claim, such as "actual is expected, flipped". It gives a hint only
after a `Checker` has confirmed that claim on every value.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ndviz.analysis.comparison.checks import Checker
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.fits import allowed_constants, shortest_between
from ndviz.analysis.comparison.hints import (
    TRANSPOSED,
    Hint,
    axes_code,
    cast_code,
    equation_hint,
    flip_reason,
    named_axis,
    number_code,
)
from ndviz.analysis.comparison.keepdims import forgotten_keepdims
from ndviz.analysis.comparison.orders import likely_orders
from ndviz.analysis.comparison.samples import as_doubles
from ndviz.analysis.comparison.search import Search, can_search
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float, own_rounding
from ndviz.analysis.comparison.views import Flipped, Permuted, Reshaped, Trimmed
from ndviz.analysis.dtypes.formats import holds
from ndviz.core.extra_dtypes import extra_dtypes
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.cache import cached
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, long_axes

Closeness = Callable[[Source, Source], str | None]
"""Says how closely two arrays agree, as the end of a clause, or gives None if they do not."""

_FINE_TYPES = ("float64", "float32", "float16", "bfloat16")
_COARSE_TYPES = ("float8_e4m3fn", "float8_e5m2", "int64")
_WRAPPING_TYPES = ("int32", "int16", "uint16", "int8", "uint8")
_WIDE_INTERVAL = 0.05  # This is a share of the constant that lies in the interval.
_MIN_LOSS = 1 / 64  # This is a share of the step between two values of a type.
_OTHER_SIDE = {"actual": "expected", "expected": "actual"}


def single_mistake_hints(
    actual: Source, expected: Source, differences: Differences | None
) -> tuple[Hint, ...]:
    """Return the single mistakes that hold within the types' own rounding, the simplest first.

    `differences` is None if the shapes differ.
    """
    actual = cached(actual)
    expected = cached(expected)
    if actual.size != expected.size or not actual.size:
        return ()
    rounding = own_rounding(actual.dtype, expected.dtype)
    probes = [tuple(size // 2 for size in actual.shape), (0,) * len(actual.shape)]
    if differences is None:
        return tuple(_reordered(actual, expected, Checker(rounding, probes)))

    # The first pass may have seen a cast. Any other reason would leave nothing to round.
    if differences.rounded_side == "actual":
        return (_cast_hint("actual", expected.dtype, actual.dtype),)
    if differences.rounded_side == "expected":
        return (_cast_hint("expected", actual.dtype, expected.dtype),)

    if differences.first is not None:
        probes.insert(0, differences.first)
    if differences.max_error:
        probes.insert(0, differences.max_error.index)
    checker = Checker(rounding, probes)
    # If rounding alone explains the difference, it would excuse a wrong reason as well.
    within_rounding = checker.agree(expected, actual)
    if within_rounding:
        checker = Checker(Tolerance(), probes)
        if checker.agree(expected, actual):  # Only NaNs differ, because equal_nan is off.
            return ()
    hints = [*_reordered(actual, expected, checker), *_flipped(actual, expected, checker)]
    hints.sort(key=lambda hint: hint.kind == "reshaped")
    if kind_of(actual.dtype) in NUMBER_KINDS:
        # A factor comes before a cast, because 257 times a byte also wraps around to that byte.
        if not within_rounding:
            hints += _scaled_or_offset(actual, expected, rounding, probes)
        hints += _rounded(actual, expected, Checker(Tolerance(), probes), differences)

    def closeness(claimed: Source, known: Source) -> str | None:
        if checker.agree(claimed, known):
            return ""
        return None

    return (*hints, *_shifted(actual, expected, closeness, differences))


def searched_hints(
    actual: Source, expected: Source, tolerance: Tolerance, differences: Differences | None
) -> tuple[Hint, ...]:
    """Return the reasons that take a search. Call this only if no single mistake was found."""
    if actual.size != expected.size or not (can_search(actual) and can_search(expected)):
        return ()
    search = Search(actual, expected, tolerance, differences)
    if hint := search.hint():
        return (hint,)
    if differences is None:
        return ()
    if hint := forgotten_keepdims(actual, expected):
        return (hint,)
    return tuple(_shifted(actual, expected, search.closeness, differences))


def _long_sizes(shape: Index) -> list[int]:
    return [size for size in shape if size > 1]


def _reordered(actual: Source, expected: Source, checker: Checker) -> list[Hint]:
    """Look for a reshape, a transpose, or a reshape that was written where a transpose belongs."""
    if actual.shape != expected.shape and checker.agree(Reshaped(expected, actual.shape), actual):
        return list(_same_order_hints(actual.shape, expected.shape))
    sides = {"actual": actual, "expected": expected}
    wrong_reshapes: list[Hint] = []
    for subject, other in _OTHER_SIDE.items():
        result = sides[subject]
        origin = sides[other]
        unit_axes = tuple(axis for axis, size in enumerate(origin.shape) if size == 1)
        for long_order in likely_orders(result, origin, checker.tolerance):
            is_transpose = _long_sizes(result.shape) == [origin.shape[axis] for axis in long_order]
            is_unmoved = list(long_order) == sorted(long_order)
            if is_unmoved or (wrong_reshapes and not is_transpose):
                continue
            full_order = _with_unit_axes(long_order, origin.shape, result.shape)
            order = full_order or unit_axes + long_order
            claimed: Source = Permuted(origin, order)
            code = f"{other}.transpose{order}"
            if not full_order:
                claimed = Reshaped(claimed, result.shape)
                code += f".reshape({result.shape})"
            if not checker.agree(claimed, result):
                continue
            if is_transpose:
                return [equation_hint("transposed", TRANSPOSED, code, subject=subject)]
            reason = "a reshape was probably used where a transpose was needed"
            wrong_reshapes.append(equation_hint("reshaped", reason, code, subject=subject))
    return wrong_reshapes


def _same_order_hints(actual: Index, expected: Index) -> Iterator[Hint]:
    """Describe two shapes that hold the same values in the same row order."""
    if order := _with_unit_axes(tuple(long_axes(expected)), expected, actual):
        yield equation_hint("transposed", TRANSPOSED, f"expected.transpose{order}")
    reason = "only the shape differs"
    if len(actual) < len(expected) and _long_sizes(actual) == _long_sizes(expected):
        reason = "an axis of length 1 is missing, as after a sum without keepdims=True"
    yield equation_hint("reshaped", reason, f"expected.reshape({actual})")


def _with_unit_axes(long_order: Index, shape: Index, wanted: Index) -> Index | None:
    """Complete an order of the long axes to a permutation that gives the wanted shape."""
    if len(shape) != len(wanted) or [shape[axis] for axis in long_order] != _long_sizes(wanted):
        return None
    unit_axes = (axis for axis, size in enumerate(shape) if size == 1)
    other_axes = iter(long_order)
    return tuple(next(unit_axes if size == 1 else other_axes) for size in wanted)


def _flipped(actual: Source, expected: Source, checker: Checker) -> Iterator[Hint]:
    """Try each axis, each pair among the last six, and all the axes together."""
    long = tuple(long_axes(actual.shape))
    for axes in dict.fromkeys([*combinations(long, 1), *combinations(long[-6:], 2), long]):
        if axes and checker.agree(Flipped(expected, axes), actual):
            reason = flip_reason(actual.shape, actual.names or expected.names, axes)
            yield equation_hint("flipped", reason, f"np.flip(expected, {axes_code(axes)})")
            return


def _shifted(
    actual: Source, expected: Source, closeness: Closeness, differences: Differences
) -> Iterator[Hint]:
    locations = differences.locations
    assert locations
    for axis, size in enumerate(actual.shape):
        if not _is_shift_convincing(size, actual.size):
            continue
        for is_forward in (True, False):
            uncompared_index = 0 if is_forward else size - 1
            if locations.low[axis] == locations.high[axis] == uncompared_index:
                continue  # A shift that leaves out every mismatch explains none.
            claimed = Trimmed(expected, axis, first=not is_forward)
            how = closeness(claimed, Trimmed(actual, axis, first=is_forward))
            if how is not None:
                yield _shift_hint(
                    named_axis(actual.names or expected.names, axis), axis, is_forward, how
                )
                return


def _is_shift_convincing(axis_size: int, array_size: int) -> bool:
    """Return whether a shift leaves enough values to compare that they do not agree by chance."""
    compared = array_size // axis_size * (axis_size - 1)
    if axis_size == 2:
        return compared >= 4
    return compared >= 2


def _shift_hint(axis_name: str, axis: int, is_forward: bool, how: str) -> Hint:
    earlier_axes = ":, " * axis
    without_first = f"[{earlier_axes}1:]"
    without_last = f"[{earlier_axes}:-1]"
    if is_forward:
        reason = f"the values are shifted by +1 along {axis_name}{how}"
        code = f"expected{without_last}"
        return equation_hint("shifted", reason, code, subject=f"actual{without_first}")
    reason = f"the values are shifted by −1 along {axis_name}{how}"
    code = f"expected{without_first}"
    return equation_hint("shifted", reason, code, subject=f"actual{without_last}")


def _rounded(
    actual: Source, expected: Source, checker: Checker, differences: Differences
) -> Iterator[Hint]:
    for subject, result, origin in (("actual", actual, expected), ("expected", expected, actual)):
        suspects = [np.dtype(result.dtype.type)]
        for name in _suspected_types(origin.dtype, differences.mismatches):
            if _is_usual_loss(np.dtype(name), result, differences):
                suspects.append(np.dtype(name))
        for dtype in dict.fromkeys(suspects):
            if not holds(dtype, origin.dtype) and checker.is_cast(origin, dtype, result):
                yield _cast_hint(subject, origin.dtype, dtype)
                return


@np.errstate(all="ignore")
def _is_usual_loss(dtype: np.dtype[Any], result: Source, differences: Differences) -> bool:
    """Return whether the largest error has the size that a cast to this type usually causes.

    Any cast turns 1.0000001 into 1 and 1e-9 into 0, so such values are no sign of one.
    """
    max_error = differences.max_error
    if differences.unmatched or not max_error:
        return True
    form = coarser_float(dtype)
    if form is None:
        return bool(max_error.value >= _MIN_LOSS)
    value = result.value_at(max_error.index)
    if value is np.ma.masked:
        return True
    size = float(np.abs(as_doubles(np.asarray(value))))
    return bool(size and max_error.value >= _MIN_LOSS * float(form.eps) * size)


def _suspected_types(before: np.dtype[Any], mismatches: int) -> Iterator[str]:
    """Yield the types that values of this type may have been cast to on their way."""
    extra_dtypes()  # It lets NumPy read a name such as "bfloat16".
    if kind_of(before) == "complex":
        yield from ("complex128", "complex64")
        return
    yield from _FINE_TYPES
    # One or two values may look like a coarse cast by chance: 1.1 becomes 1 in a float8.
    if mismatches > 2:
        yield from _COARSE_TYPES
    if kind_of(before) == "int":
        yield from _WRAPPING_TYPES


def _cast_hint(subject: str, before: np.dtype[Any], after: np.dtype[Any]) -> Hint:
    if kind_of(before) == "complex" and kind_of(after) != "complex":
        reason = "the imaginary part is lost"
    elif kind_of(after) != "int":
        reason = f"the values were rounded to {after}"
    elif kind_of(before) == "int":
        reason = f"the values wrapped around in {after}"
    else:
        reason = "the values were truncated to whole numbers"
    code = f"{_OTHER_SIDE[subject]}.astype({after.name!r})"
    return equation_hint("rounded", reason, code, subject=subject)


def _scaled_or_offset(
    actual: Source, expected: Source, rounding: Tolerance, probes: list[Index]
) -> list[Hint]:
    scaling = _scaling(actual, expected, rounding, probes)
    offset = _offset(actual, expected, rounding, probes)
    # Far from zero both may hold, and "+ 1800" is then simpler than "* 1.000001".
    operations = sorted(filter(None, [scaling, offset]), key=_has_fraction)
    hints = []
    for sign, constant in operations:
        operation = f"{sign} {constant}"
        code = f"expected{cast_code(expected.dtype, actual.dtype, operation)} {operation}"
        if sign in "+-":
            hints.append(equation_hint("offset", "the values are offset by a constant", code))
        elif constant == "0":
            hints.append(equation_hint("scaled", "the values are all zero", code))
        else:
            hints.append(equation_hint("scaled", "the values are scaled", code))
    return hints


def _has_fraction(operation: tuple[str, str]) -> bool:
    _, constant = operation
    return not constant.removeprefix("-").isdigit()


def _scaling(
    actual: Source, expected: Source, rounding: Tolerance, probes: list[Index]
) -> tuple[str, str] | None:
    """Return "*" or "/", and the code of the constant that turns expected into actual."""
    allowed = allowed_constants(actual, expected, rounding, probes, factor=True)
    if allowed is None:
        return None
    real, imaginary = map(shortest_between, allowed.low, allowed.high)
    factor = number_code(real, imaginary)
    if not imaginary and 1e-300 < abs(real) < 1:
        reciprocal = shortest_between(1 / float(allowed.high[0]), 1 / float(allowed.low[0]))
        divisor = number_code(reciprocal)
        if len(divisor) < len(factor):
            return "/", divisor
    return "*", factor


def _offset(
    actual: Source, expected: Source, rounding: Tolerance, probes: list[Index]
) -> tuple[str, str] | None:
    """Return "+" or "-", and the code of the constant that turns expected into actual."""
    allowed = allowed_constants(actual, expected, rounding, probes, factor=False)
    if allowed is None:
        return None
    form = coarser_float(actual.dtype, expected.dtype)
    if form and allowed.high[0] - allowed.low[0] > _WIDE_INTERVAL * abs(allowed.high[0]):
        # Beside large values, the usual slack would let 1800 be shortened to 2000.
        one_step = Tolerance(float(form.eps), rounding.atol)
        allowed = allowed_constants(actual, expected, one_step, probes, factor=False) or allowed
    first, second = map(shortest_between, allowed.low, allowed.high)
    if form:
        constant = number_code(first, second)
    else:
        constant = str(int(first) + int(second))
    if constant == "0":
        return None
    if constant.startswith("-"):
        return "-", constant[1:]
    return "+", constant
