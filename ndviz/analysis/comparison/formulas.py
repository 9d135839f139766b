"""Arithmetic that turns some of expected's values into actual's, with the plainest constants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10

import numpy as np

from ndviz.analysis.comparison.arrangements import Match
from ndviz.analysis.comparison.fits import plainest
from ndviz.analysis.comparison.hints import HintKind, spelled, widening
from ndviz.analysis.comparison.samples import wide
from ndviz.sources.derived import Derived
from ndviz.sources.source import Block, HostArray, Source

Steps = tuple[tuple[str, HostArray], ...]
"""Each operator, and a column of constants: one, or one for each position of an axis."""

_OPERATORS: dict[str, np.ufunc] = {"*": np.multiply, "/": np.divide, "+": np.add, "-": np.subtract}
_CONSTANT_NAMES = {"*": "factors", "/": "divisors", "+": "offsets", "-": "offsets"}
_MAX_LISTED = 16
_ALLOWANCE = 3  # Times the least residual, for a plainer formula.
_MIN_LEVELS = 4
_HUGE = 1e300  # A larger constant could overflow as it is rounded.


@dataclass(frozen=True, slots=True)
class Formula:
    steps: Steps = ()
    axis: int | None = None
    ending: str = ""
    """Either "truncated" or "rounded", if the result is made whole."""

    @property
    def kind(self) -> HintKind:
        return "scaled" if any(sign in "*/" for sign, _ in self.steps) else "offset"

    @property
    def reasons(self) -> list[str]:
        words = {"scaled" if sign in "*/" else "offset" for sign, _ in self.steps}
        return [*sorted(words, reverse=True), *filter(None, [self.ending])]

    @property
    def spent(self) -> int:
        return sum(constants.size for _, constants in self.steps)

    def code(self, template: str, expected: Source, actual: Source) -> str:
        """`template` is an arrangement's."""
        rank = len(actual.shape)
        steps = [f"{sign} {self._text(sign, column, rank)}" for sign, column in self.steps]
        steps = [step.replace("+ -", "- ").replace("- -", "+ ") for step in steps]
        code = template.format("expected")
        if self.axis is None and steps and not self.ending:
            code += widening(expected.dtype, actual.dtype, *steps)
        for number, step in enumerate(steps):
            code = f"({code}) {step}" if number and step[0] == "/" else f"{code} {step}"
        if not self.ending:
            return code + self._ranges()
        return f"{'np.round' * (self.ending == 'rounded')}({code}).astype({actual.dtype.name!r})"

    def _text(self, sign: str, constants: HostArray, rank: int) -> str:
        texts = ", ".join(map(spelled, constants.ravel().tolist()))
        if self.axis is None:
            return texts
        array = _CONSTANT_NAMES[sign] if constants.size > _MAX_LISTED else f"np.array([{texts}])"
        later = ", None" * (rank - 1 - self.axis)
        return array + (later and f"[:{later}]")

    def _ranges(self) -> str:
        """What stands for the constants that are too many to list."""
        ranges = [
            f"{constants.size:,} {_CONSTANT_NAMES[sign]} "
            f"from {spelled(float(constants.min()))} to {spelled(float(constants.max()))}"
            for sign, constants in self.steps
            if constants.size > _MAX_LISTED
        ]
        return f", with {' and '.join(ranges)}" if ranges else ""

    def applied(self, source: Source) -> Source:
        return Derived(source, self._block, np.dtype(float)) if self.steps else source

    def _block(self, block: Block) -> HostArray:
        if self.ending:  # In the array's own type, whose rounding decides where a value is cut.
            ((sign, constant),) = self.steps
            values = wide(_OPERATORS[sign](block.values, constant.item()))
            return np.asarray(np.round(values) if self.ending == "rounded" else np.trunc(values))
        values = wide(block.values)
        for sign, constants in self.steps:
            if self.axis is not None:
                start = block.origin[self.axis]
                constants = constants[start : start + values.shape[self.axis]]
            later = 0 if self.axis is None else values.ndim - 1 - self.axis
            _OPERATORS[sign](values, constants.reshape(-1, *(1,) * later), out=values)
        return values


def fitted(
    ours: HostArray, theirs: HostArray, match: Match, axis: int | None = None
) -> Formula | None:
    """From doubles, with a row for each position of `axis`, or else one row."""
    if theirs.dtype.kind == "c" or ours.dtype.kind == "c":
        return Formula() if axis is None and match.near(ours, theirs).all() else None
    used = np.isfinite(ours) & np.isfinite(theirs)
    x, y = np.where(used, theirs, 0), np.where(used, ours, 0)

    def mean(values: HostArray) -> HostArray:
        total = np.sum(values, axis=1, keepdims=True, where=used)
        return np.asarray(total / np.maximum(used.sum(axis=1, keepdims=True), 1))

    def slope(x: HostArray, y: HostArray) -> HostArray:
        squares = mean(x * x)
        return np.where(squares > 0, mean(x * y) / squares, 1)

    def gaps(steps: Steps) -> HostArray:
        values = x
        for sign, constants in steps:
            values = _OPERATORS[sign](values, constants)
        return np.asarray(np.abs(values - y))

    def residual(steps: Steps) -> HostArray:
        return np.asarray(np.sqrt(mean(gaps(steps) ** 2)))

    factor, alone = slope(x - mean(x), y - mean(y)), slope(x, y)
    offset = mean(y) - factor * mean(x)
    if not match.near(y, x * factor + offset)[used].all():
        return None
    allowed = _ALLOWANCE * residual((("*", factor), ("+", offset))) + (
        match.precision + 1e-14
    ) * np.sqrt(mean(y * y))

    def shortened(*steps: tuple[str, HostArray]) -> Formula | None:
        if not (residual(steps) <= allowed).all() or not all(
            (abs(c) < _HUGE).all() for _, c in steps
        ):
            return None
        for digits in range(1, 16):
            plain = tuple((sign, _rounded(constants, digits)) for sign, constants in steps)
            if (residual(plain) <= allowed).all():
                return Formula(plain, axis)
        return Formula(steps, axis)

    for forms in (
        [()],
        [(("*", alone),), (("/", 1 / alone),)],
        [(("+", mean(y - x)),)],
        [
            (("*", factor), ("+", offset)),
            (("/", 1 / factor), ("+", offset)),
            (("-", -offset / factor), ("/", 1 / factor)),
        ],
    ):
        if found := [formula for steps in forms if (formula := shortened(*steps))]:
            best = min(found, key=_length)
            # One huge value can pull the fit its way, at the cost of all the others.
            gains = np.sign(gaps(()) - gaps(best.steps))[used]
            return best if 2 * gains.sum() > np.abs(gains).sum() else Formula()
    return None


def has_levels(ours: HostArray, theirs: HostArray) -> bool:
    """Whether the rows that changed hold enough different values: a line fits any two."""
    changed = np.sort(theirs[(ours != theirs).any(axis=1)], axis=1)
    levels = 1 + np.count_nonzero(np.diff(changed, axis=1) > 0, axis=1)
    return bool(levels.size and np.median(levels) >= _MIN_LEVELS)


def _length(formula: Formula) -> int:
    return sum(len(spelled(n)) for _, column in formula.steps for n in column.ravel().tolist())


def _rounded(constants: HostArray, digits: int) -> HostArray:
    """To one number of decimals, which gives the largest so many digits."""
    decimals = digits - 1 - floor(log10(np.abs(constants).max() or 1))
    return np.array([[round(number, decimals)] for number in constants.ravel().tolist()])


def whole_formulas(ours: HostArray, theirs: HostArray) -> Iterator[Formula]:
    """A factor and then a cast to integers. Each value allows an interval of factors."""
    used = np.isfinite(theirs) & (theirs != 0)
    x, y = np.abs(theirs[used]), np.abs(ours[used])
    if np.unique(y).size < 2 * _MIN_LEVELS:
        return
    for ending, lost in (("truncated", 0), ("rounded", 0.5)):
        low, high = ((y - lost) / x).max() * (1 - 1e-6), ((y - lost + 1) / x).min() * (1 + 1e-6)
        if 0 < low <= high:
            forms = ("*", plainest(low, high)), ("/", plainest(1 / high, 1 / low))
            formulas = (Formula(((sign, np.array([[n]])),), ending=ending) for sign, n in forms)
            yield from sorted(formulas, key=_length)
