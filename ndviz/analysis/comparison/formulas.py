"""Fits the arithmetic that turns a sample of expected into actual, with the shortest constants.

A straight line is fitted first. Then simpler forms are tried: nothing, a factor alone, an offset
alone. The first whose residual is nearly as small wins, with its constants cut to few digits.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10
from typing import Literal

import numpy as np

from ndviz.analysis.comparison.arrangements import Matcher
from ndviz.analysis.comparison.fits import shortest_between
from ndviz.analysis.comparison.hints import HintKind, Names, cast_code, named_axis, number_code
from ndviz.analysis.comparison.samples import as_doubles
from ndviz.sources.derived import Derived
from ndviz.sources.source import Block, HostArray, Source

Operations = tuple[tuple[str, HostArray], ...]
"""Each has a sign, and a column of constants: one, or one for each index of an axis."""
ToInteger = Literal["truncated", "rounded"]

_UFUNCS: dict[str, np.ufunc] = {"*": np.multiply, "/": np.divide, "+": np.add, "-": np.subtract}
_CONSTANT_NAMES = {"*": "factors", "/": "divisors", "+": "offsets", "-": "offsets"}
_MAX_LISTED = 16
_RESIDUAL_ALLOWANCE = 3  # A simpler formula may have this many times the residual of the best.
_MIN_DISTINCT_VALUES = 4
_MAX_CONSTANT = 1e300  # A larger constant could overflow when it is rounded.


@dataclass(frozen=True, slots=True)
class Formula:
    operations: Operations = ()
    axis: int | None = None
    to_integer: ToInteger | None = None

    @property
    def kind(self) -> HintKind:
        if self._uses("*/"):
            return "scaled"
        return "offset"

    @property
    def free_parameters(self) -> int:
        return sum(constants.size for _, constants in self.operations)

    def _uses(self, signs: str) -> bool:
        return any(sign in signs for sign, _ in self.operations)

    def reason(self, names: Names) -> str:
        """Return a clause such as "the values are scaled and offset", or "" for no arithmetic."""
        verbs = []
        if self._uses("*/"):
            verbs.append("scaled")
        if self._uses("+-"):
            verbs.append("offset")
        if self.to_integer:
            verbs.append(f"{self.to_integer} to whole numbers")
        if not verbs:
            return ""
        reason = f"the values are {' and '.join(verbs)}"
        if self.axis is not None:
            reason += f" separately for each index of {named_axis(names, self.axis)}"
        return reason

    def code(self, template: str, expected: Source, actual: Source) -> str:
        """Return the whole expression. `template` is the code of an `Arrangement`."""
        operations = []
        for sign, constants in self.operations:
            text = f"{sign} {self._constants_code(sign, constants, len(actual.shape))}"
            operations.append(text.replace("+ -", "- ").replace("- -", "+ "))
        code = template.format("expected")
        if self.axis is None and operations and not self.to_integer:
            code += cast_code(expected.dtype, actual.dtype, *operations)
        for number, operation in enumerate(operations):
            if number and operation.startswith("/"):
                code = f"({code})"
            code += f" {operation}"
        if self.to_integer == "rounded":
            return f"np.round({code}).astype({actual.dtype.name!r})"
        if self.to_integer == "truncated":
            return f"({code}).astype({actual.dtype.name!r})"
        return code

    def _constants_code(self, sign: str, constants: HostArray, ndim: int) -> str:
        numbers = ", ".join(map(number_code, constants.ravel().tolist()))
        if self.axis is None:
            return numbers
        code = f"np.array([{numbers}])"
        if constants.size > _MAX_LISTED:
            code = _CONSTANT_NAMES[sign]
        later_axes = ndim - 1 - self.axis
        if later_axes:
            code += f"[:{', None' * later_axes}]"
        return code

    def unlisted_constants(self) -> str:
        """Return the end of a sentence on the constants that are too many to list, or ""."""
        ranges = []
        for sign, constants in self.operations:
            if constants.size > _MAX_LISTED:
                low = number_code(float(constants.min()))
                high = number_code(float(constants.max()))
                ranges.append(f"{constants.size:,} {_CONSTANT_NAMES[sign]} from {low} to {high}")
        if not ranges:
            return ""
        return f", with {' and '.join(ranges)}"

    def applied_to(self, source: Source) -> Source:
        if not self.operations:
            return source
        return Derived(source, self._apply, np.dtype(float))

    def _apply(self, block: Block) -> HostArray:
        if self.to_integer:
            # This computes in the array's own type, whose rounding decides where a value is cut.
            ((sign, constant),) = self.operations
            values = as_doubles(_UFUNCS[sign](block.values, constant.item()))
            if self.to_integer == "rounded":
                return np.asarray(np.round(values))
            return np.asarray(np.trunc(values))
        values = as_doubles(block.values)
        for sign, constants in self.operations:
            later_axes = 0
            if self.axis is not None:
                start = block.origin[self.axis]
                constants = constants[start : start + values.shape[self.axis]]
                later_axes = values.ndim - 1 - self.axis
            _UFUNCS[sign](values, constants.reshape(-1, *(1,) * later_axes), out=values)
        return values


class _Points:
    """The finite pairs of a sample, as `x` (expected) and `y` (actual). Each row has its fit."""

    def __init__(self, actual: HostArray, expected: HostArray) -> None:
        self.is_used = np.isfinite(actual) & np.isfinite(expected)
        self.x = np.where(self.is_used, expected, 0)
        self.y = np.where(self.is_used, actual, 0)

    def mean(self, values: HostArray) -> HostArray:
        total = np.sum(values, axis=1, keepdims=True, where=self.is_used)
        return np.asarray(total / np.maximum(self.is_used.sum(axis=1, keepdims=True), 1))

    def slope(self, x: HostArray, y: HostArray) -> HostArray:
        squares = self.mean(x * x)
        return np.where(squares > 0, self.mean(x * y) / squares, 1)

    def errors(self, operations: Operations) -> HostArray:
        values = self.x
        for sign, constants in operations:
            values = _UFUNCS[sign](values, constants)
        return np.asarray(np.abs(values - self.y))

    def residual(self, operations: Operations) -> HostArray:
        return np.asarray(np.sqrt(self.mean(self.errors(operations) ** 2)))

    def helps_most_points(self, operations: Operations) -> bool:
        gains = np.sign(self.errors(()) - self.errors(operations))[self.is_used]
        return bool(2 * gains.sum() > np.abs(gains).sum())


def fit_formula(
    actual: HostArray, expected: HostArray, matcher: Matcher, axis: int | None = None
) -> Formula | None:
    """Fit samples of doubles, which have a row for each index of `axis`, or else one row."""
    if expected.dtype.kind == "c" or actual.dtype.kind == "c":
        if axis is None and matcher.are_near(actual, expected).all():
            return Formula()
        return None
    points = _Points(actual, expected)
    mean_x = points.mean(points.x)
    mean_y = points.mean(points.y)
    factor = points.slope(points.x - mean_x, points.y - mean_y)
    offset = mean_y - factor * mean_x
    if not matcher.are_near(points.y, points.x * factor + offset)[points.is_used].all():
        return None
    line: Operations = (("*", factor), ("+", offset))
    rounding = (matcher.precision + 1e-14) * np.sqrt(points.mean(points.y**2))
    max_residual = _RESIDUAL_ALLOWANCE * points.residual(line) + rounding

    factor_alone = points.slope(points.x, points.y)
    # Each group holds different spellings of the same arithmetic. The simplest group is first.
    groups: list[list[Operations]] = [
        [()],
        [(("*", factor_alone),), (("/", 1 / factor_alone),)],
        [(("+", points.mean(points.y - points.x)),)],
        [line, (("/", 1 / factor), ("+", offset)), (("-", -offset / factor), ("/", 1 / factor))],
    ]
    for spellings in groups:
        shortened = [_shortened(spelling, points, max_residual) for spelling in spellings]
        formulas = [Formula(operations, axis) for operations in shortened if operations is not None]
        if formulas:
            best = min(formulas, key=_code_length)
            # One huge value can pull the fit its way, at the cost of all the others.
            if points.helps_most_points(best.operations):
                return best
            return Formula()
    return None


def _shortened(
    operations: Operations, points: _Points, max_residual: HostArray
) -> Operations | None:
    """Cut the constants to the fewest digits that fit. Return None if even all digits do not."""
    can_be_rounded = all((abs(constants) < _MAX_CONSTANT).all() for _, constants in operations)
    if not can_be_rounded or not (points.residual(operations) <= max_residual).all():
        return None
    for digits in range(1, 16):
        short = tuple((sign, _rounded(constants, digits)) for sign, constants in operations)
        if (points.residual(short) <= max_residual).all():
            return short
    return operations


def has_enough_distinct_values(actual: HostArray, expected: HostArray) -> bool:
    """Return whether the rows that changed hold enough different values. A line fits any two."""
    changed = np.sort(expected[(actual != expected).any(axis=1)], axis=1)
    counts = 1 + np.count_nonzero(np.diff(changed, axis=1) > 0, axis=1)
    return bool(counts.size and np.median(counts) >= _MIN_DISTINCT_VALUES)


def _code_length(formula: Formula) -> int:
    numbers = [number for _, column in formula.operations for number in column.ravel().tolist()]
    return sum(len(number_code(number)) for number in numbers)


def _rounded(constants: HostArray, digits: int) -> HostArray:
    """Round all to the number of decimals that leaves the largest with this many digits."""
    decimals = digits - 1 - floor(log10(np.abs(constants).max() or 1))
    return np.array([[round(number, decimals)] for number in constants.ravel().tolist()])


def integer_formulas(actual: HostArray, expected: HostArray) -> Iterator[Formula]:
    """Yield the formulas with a factor and then a cast to integers that fit a sample."""
    is_used = np.isfinite(expected) & (expected != 0)
    x = np.abs(expected[is_used])
    y = np.abs(actual[is_used])
    if np.unique(y).size < 2 * _MIN_DISTINCT_VALUES:
        return
    # Each integer came from an interval of width 1, which allows an interval of factors.
    interval_starts: dict[ToInteger, HostArray] = {"truncated": y, "rounded": y - 0.5}
    for to_integer, start in interval_starts.items():
        low = (start / x).max() * (1 - 1e-6)
        high = ((start + 1) / x).min() * (1 + 1e-6)
        if not 0 < low <= high:
            continue
        constants = {"*": shortest_between(low, high), "/": shortest_between(1 / high, 1 / low)}
        formulas = [
            Formula(((sign, np.array([[constant]])),), to_integer=to_integer)
            for sign, constant in constants.items()
        ]
        yield from sorted(formulas, key=_code_length)
