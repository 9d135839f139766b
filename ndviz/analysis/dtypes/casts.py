"""Counts in one pass how many values a cast keeps, changes and loses, and finds where they are.

The fate of a value is what the cast does to it: it stays exact, is rounded, overflows, and so on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.dtypes.formats import Fate, IntFormat, format_of, part_count, scalar_of
from ndviz.analysis.dtypes.numerals import Number, distance, is_finite, parts_of
from ndviz.analysis.dtypes.rounding import MASKED, CastOutcome, outcome_of
from ndviz.analysis.elements import Elements, elements_like
from ndviz.analysis.norms import Norms, norms_of
from ndviz.analysis.partial import Extreme, higher, max_of
from ndviz.analysis.patch import Patch
from ndviz.analysis.scan import SAMPLE_SIZE, coprime_step, sampled_positions
from ndviz.analysis.widening import masked_elements, numeric_elements
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import Array, Block, Progress, Source
from ndviz.sources.windows import Index, Window

_TO_FLOAT = 0
_TO_INTEGER = 1
_TO_BOOL = 2
_EXPONENTS = range(-1074, 1024)  # These are the exponents of float64, as kernel/cast.h counts them.


@dataclass(frozen=True, slots=True)
class CastCounts:
    """What a cast does to some blocks. The sum of two describes all their blocks."""

    counts: Counter[int] = field(default_factory=Counter)
    """The number of values with each fate, and of those that are `MASKED`."""
    firsts: dict[int, Index] = field(default_factory=dict)
    worst: Extreme | None = None
    magnitudes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """A sample, counted by binary exponent and fate. Each block's min and max get a key too."""
    patch: Patch | None = None
    furthest: Extreme | None = None
    """The overflowed value that is furthest out of range, with its distance from that range."""
    norms: Norms = field(default_factory=Norms)
    """The norms cover the finite values for which the cast stores a finite value."""

    def __add__(self, other: CastCounts) -> CastCounts:
        magnitudes = self.magnitudes.copy()
        magnitudes.update(other.magnitudes)  # Unlike +, this keeps the zeros.
        firsts = sorted([*self.firsts.items(), *other.firsts.items()], reverse=True)
        return CastCounts(
            self.counts + other.counts,
            dict(firsts),
            higher(self.worst, other.worst),
            magnitudes,
            self.patch and other.patch and self.patch + other.patch,
            higher(self.furthest, other.furthest),
            self.norms + other.norms,
        )

    @property
    def lossless(self) -> bool:
        return not any(self.counts[fate] for fate in Fate if fate)

    @property
    def notable(self) -> list[Index]:
        """The first element with each fate, except that for overflows it is the worst one."""
        worst = {}
        if self.furthest:
            worst = {int(Fate.overflowed): self.furthest.index}
        return list((self.firsts | worst).values())

    @property
    def most_harmed(self) -> Index:
        fate = max(self.firsts)
        if fate == Fate.invalid:
            return self.firsts[fate]
        if fate == Fate.overflowed:
            extreme = self.furthest
        else:
            extreme = self.worst
        if extreme:
            return extreme.index
        return self.firsts[fate]

    @property
    def vanishes(self) -> bool:
        """Whether every value becomes zero, though some were not. This needs the `magnitudes`."""
        is_lost = (fate == Fate.underflowed or exponent < 0 for exponent, fate in self.magnitudes)
        are_all_stored = self.counts[Fate.overflowed] + self.counts[Fate.invalid] == 0
        return are_all_stored and abs(self.norms.rel_error - 1) < 1e-9 and all(is_lost)


def check_castable(source: Source, target: np.dtype[Any]) -> None:
    for role, dtype in (("the array holds", source.dtype), ("the target is", target)):
        if kind_of(dtype) not in NUMBER_KINDS:
            raise TypeError(f"A cast report needs number types, but {role} {str(dtype)[:80]}.")
    source.check_readable("the array")


def sample_step(size: int) -> int:
    return coprime_step(size // (4 * SAMPLE_SIZE), size)


def count_cast(
    source: Source,
    target: np.dtype[Any],
    pooling: Downsampling | None = None,
    progress: Progress | None = None,
    window: Window | None = None,
) -> CastCounts:
    """Count the fates. With `pooling`, also gather each pixel's worst fate, and the magnitudes."""
    if not source.size:
        return CastCounts()
    step = sample_step(source.size)
    kernel: Callable[..., CastCounts]
    kernel = partial(_count_with_arrays, source.dtype, target, pooling, step)
    if format_of(target).dtype.itemsize <= 8:  # The compiled loops describe a type in doubles.
        compiled_kernel = partial(_count_compiled, target, pooling, step)
        kernel = compiled.with_fallback(compiled_kernel, kernel, source.dtype)
    return source.reduce(kernel, window=window, progress=progress)


class _Target(NamedTuple):
    """A type as kernel/cast.h takes it. For an integer type, `high` is one more than its max."""

    kind: int
    low: float
    high: float
    eps: float = 0
    smallest: float = 0
    has_inf: bool = False
    has_nan: bool = False
    is_signed: bool = True
    has_zero: bool = True


@cache
def _describe(target: np.dtype[Any]) -> _Target:
    form = format_of(target)
    if isinstance(form, IntFormat):
        kind = _TO_BOOL if form.dtype.kind == "b" else _TO_INTEGER
        return _Target(kind, float(form.min), float(form.max + 1))
    return _Target(
        _TO_FLOAT,
        float(form.min),
        float(form.max),
        float(form.eps),
        float(form.smallest),
        has_inf=form.has_inf,
        has_nan=form.nan_pattern is not None,
        is_signed=form.signed,
        has_zero=form.has_zero,
    )


def _count_compiled(
    target: np.dtype[Any], pooling: Downsampling | None, step: int, block: Block
) -> CastCounts | None:
    operand = compiled.operand_of(block)
    if operand is None:
        return None
    grid = table = None
    if pooling:
        grid = pooling.grid(block)
        table = np.zeros(len(_EXPONENTS) * len(Fate), np.int64)
    sampling = (sampled_positions(block.origin, step).start, step, table)
    scanned = compiled.loops.cast(operand, _describe(target), grid, sampling)
    layers, is_done, tallies, largest_error, furthest_overflow, sums, extreme_entries = scanned
    if not is_done:
        return None

    counts = Counter[int]()
    firsts = {}
    for fate, (count, position) in enumerate(tallies):
        if count:
            counts[fate] = count
            firsts[fate] = compiled.index_at(block, position)
    worst = furthest = None
    error, position = largest_error
    if error:
        worst = Extreme(error, compiled.index_at(block, position))
    excess, position = furthest_overflow
    if position >= 0:
        furthest = Extreme(excess, compiled.index_at(block, position))
    result = CastCounts(counts, firsts, worst, furthest=furthest, norms=Norms(*map(Fraction, sums)))
    if pooling is None or table is None:
        return result

    magnitudes = Counter[tuple[int, int]]()
    for entry in sorted({*np.flatnonzero(table).tolist(), *extreme_entries} - {-1}):
        exponent_number, fate = divmod(entry, len(Fate))
        magnitudes[_EXPONENTS[exponent_number], fate] = int(table[entry])
    patch = pooling.patch_from(layers, block, operand.axis_order)
    return replace(result, magnitudes=magnitudes, patch=patch)


def _count_with_arrays(
    dtype: np.dtype[Any],
    target: np.dtype[Any],
    pooling: Downsampling | None,
    step: int,
    block: Block,
) -> CastCounts:
    elements = numeric_elements(block, dtype)
    outcome = outcome_of(elements, dtype, target)
    return count_fates(block, elements, outcome, elements, target, pooling, step)


def count_fates(
    block: Block,
    elements: Elements,
    outcome: CastOutcome,
    scaled: Elements,
    target: np.dtype[Any],
    pooling: Downsampling | None,
    step: int,
) -> CastCounts:
    """Summarise an outcome. `scaled` is what is cast: the elements, divided by any scales."""
    xp = elements.xp
    fates = outcome.fates
    errors = outcome.errors
    masked = masked_elements(block, elements)
    if masked is not None:
        fates = xp.where(masked, MASKED, fates)
        errors = xp.where(masked, 0, errors)
    counts = Counter[int]()
    firsts = {}
    for fate in range(int(xp.min(fates)), int(xp.max(fates)) + 1):
        has_fate = fates == fate
        if count := elements.count(has_fate):
            counts[fate] = count
            firsts[fate] = elements.first(has_fate)

    worst = furthest = None
    if counts[Fate.rounded] or counts[Fate.underflowed]:
        # A clipped value has an error too, but it is reported as an overflow.
        worst = max_of(elements, xp.where(fates < int(Fate.overflowed), errors, 0))
        if not worst.value:  # Only NaN imaginary parts were lost.
            worst = replace(worst, index=firsts[Fate.rounded])
    if counts[Fate.overflowed]:
        furthest = _furthest(scaled, fates, target)
    norms = _norms(elements, fates, errors)
    result = CastCounts(counts, firsts, worst, furthest=furthest, norms=norms)
    if not pooling:
        return result
    patch = pooling.patch(elements_like(elements, fates, np.dtype(np.int8)))
    return replace(result, magnitudes=_magnitudes(scaled, fates, step), patch=patch)


def _norms(elements: Elements, fates: Array, errors: Array) -> Norms:
    xp = elements.xp
    is_stored_or_clipped = (fates < int(Fate.overflowed)) | (errors > 0)
    if elements.kind == "complex":
        values = elements.flat
        errors = xp.where(xp.isfinite(errors), errors, 0)
    else:
        values = elements.wide
    is_measured = xp.isfinite(values) & (fates != MASKED) & is_stored_or_clipped
    return norms_of(elements, errors, xp.where(is_measured, values, 0))


def _furthest(elements: Elements, fates: Array, target: np.dtype[Any]) -> Extreme:
    xp = elements.xp
    form = format_of(target)
    if elements.kind == "complex":
        values = xp.abs(elements.flat)
    else:
        values = elements.wide
    excesses = xp.abs(xp.maximum(values - float(form.max), float(form.min) - values))
    return max_of(elements, xp.where(fates == int(Fate.overflowed), excesses, -1))


def _magnitudes(elements: Elements, fates: Array, step: int) -> Counter[tuple[int, int]]:
    xp = elements.xp
    sizes = xp.abs(elements.flat if elements.kind in ("float", "complex") else elements.wide)
    is_drawn = (sizes > 0) & (sizes < xp.inf) & (fates != MASKED)
    smallest = int(xp.argmin(xp.where(is_drawn, sizes, xp.inf)))
    largest = int(xp.argmax(xp.where(is_drawn, sizes, 0)))
    start = min(sampled_positions(elements.origin, step).start, elements.size)
    # The extremes have the weight 0. They get a bar, but they do not distort the sample.
    selections = [
        (slice(smallest, smallest + 1), 0),
        (slice(largest, largest + 1), 0),
        (slice(start, None, step), 1),
    ]
    magnitudes = Counter[tuple[int, int]]()
    for positions, weight in selections:
        kept = elements.to_host(is_drawn[positions])
        exponents = np.frexp(elements.to_host(sizes[positions])[kept])[1] - 1
        keys = exponents * len(Fate) + elements.to_host(fates[positions])[kept]
        for key, count in zip(*np.unique(keys, return_counts=True), strict=True):
            magnitudes[divmod(int(key), len(Fate))] += int(count) * weight
    return magnitudes


@dataclass(frozen=True, slots=True)
class Change:
    """One value before and after a cast."""

    index: Index
    before: Any
    after: Any
    """A scalar of the target type, or None where no standard says what is stored."""
    error: Any
    """This is None unless the value is finite before and after."""


@dataclass(frozen=True, slots=True)
class PlainCast:
    """A cast with no scale. `Quantisation` has the same methods."""

    source: Source
    target: np.dtype[Any]

    def count(
        self,
        pooling: Downsampling | None,
        progress: Progress | None = None,
        window: Window | None = None,
    ) -> CastCounts:
        return count_cast(self.source, self.target, pooling, progress, window)

    def change_at(self, index: Index) -> Change:
        return change_at(self.source, self.target, index)


def change_at(source: Source, target: np.dtype[Any], index: Index) -> Change:
    before = source.value_at(index)
    after = stored_scalar(parts_of(before), target, wraps=kind_of(source.dtype) == "int")
    return Change(index, before, after, None if after is None else distance(before, after))


def stored_scalar(parts: tuple[Number, ...], target: np.dtype[Any], *, wraps: bool = False) -> Any:
    """Return a number as a scalar of the target type, or None if no standard says what is stored.

    With `wraps`, an integer that is out of range keeps its low bits.
    """
    form = format_of(target)
    kind = kind_of(target)
    if kind == "bool" and all(map(is_finite, parts)):
        return np.bool_(any(parts))
    if wraps and kind == "int":
        return scalar_of(int(parts[0]) % 2**form.bits, form.dtype)
    scalars = []
    for part in (*parts, Fraction(0))[: part_count(target)]:
        _, pattern = form.store(part)
        if pattern is None:
            return None
        scalars.append(scalar_of(pattern, form.dtype))
    return np.array(scalars, form.dtype).view(target.type)[0]
