"""How many values a cast keeps, changes and loses, and where, in one pass."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.cells import Cells, cells_like
from ndviz.analysis.dtypes.formats import Fate, IntFormat, format_of, scalar_of
from ndviz.analysis.dtypes.numerals import Number, distance, is_finite, parts_of
from ndviz.analysis.dtypes.rounding import MASKED, Outcome, outcome_of
from ndviz.analysis.norms import Norms, norms_of
from ndviz.analysis.partial import Extreme, higher, peak_of
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooling
from ndviz.analysis.scan import SAMPLE_SIZE, coprime_step, sampled_positions
from ndviz.analysis.widening import masked_cells, number_cells
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import Array, Block, Progress, Source
from ndviz.sources.windows import Index, Window

_TO_FLOAT = 0
_TO_INTEGER = 1
_TO_BOOL = 2
_EXPONENTS = range(-1074, 1024)  # Those of float64, as kernel/cast.h counts them.


@dataclass(frozen=True, slots=True)
class CastCounts:
    """What a cast does to some blocks. Adding two describes their union."""

    counts: Counter[int] = field(default_factory=Counter)
    """By fate, and `MASKED`."""
    firsts: dict[int, Index] = field(default_factory=dict)
    worst: Extreme | None = None
    magnitudes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Sampled values by binary exponent and fate. Each block's extremes count as 0 but appear."""
    patch: Patch | None = None
    furthest: Extreme | None = None
    """The overflowed value that is furthest out of range, and by how much."""
    norms: Norms = field(default_factory=Norms)
    """Over the finite values for which the cast defines a finite one."""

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
        """The first cell of each fate, but the worst of the overflows."""
        worst = {int(Fate.overflowed): self.furthest.index} if self.furthest else {}
        return list((self.firsts | worst).values())

    @property
    def most_harmed(self) -> Index:
        fate = max(self.firsts)
        peak = self.furthest if fate == Fate.overflowed else self.worst
        return peak.index if peak and fate != Fate.invalid else self.firsts[fate]

    @property
    def vanishes(self) -> bool:
        """Whether every value becomes zero, of which some were not. It needs the `magnitudes`."""
        is_lost = (fate == Fate.underflowed or exponent < 0 for exponent, fate in self.magnitudes)
        is_whole = self.counts[Fate.overflowed] + self.counts[Fate.invalid] == 0
        return is_whole and abs(self.norms.rel_error - 1) < 1e-9 and all(is_lost)


def check_castable(source: Source, target: np.dtype[Any]) -> None:
    for role, dtype in (("the array holds", source.dtype), ("the target is", target)):
        if kind_of(dtype) not in NUMBER_KINDS:
            raise TypeError(f"casts are judged between number types, but {role} {str(dtype)[:80]}")
    source.check_readable("the array")


def sample_step(size: int) -> int:
    return coprime_step(size // (4 * SAMPLE_SIZE), size)


def count_cast(
    source: Source,
    target: np.dtype[Any],
    pooling: Pooling | None = None,
    progress: Progress | None = None,
    window: Window | None = None,
) -> CastCounts:
    """With `pooling`, also gather each pixel's worst fate and the magnitudes, for a picture."""
    if not source.size:
        return CastCounts()
    step = sample_step(source.size)
    fused = partial(_fused_tally, target, pooling, step)
    twin = partial(_tally, source.dtype, target, pooling, step)
    kernel = compiled.with_fallback(fused, twin, source.dtype) if _is_compiled(target) else twin
    return source.reduce(kernel, window=window, progress=progress)


def _is_compiled(target: np.dtype[Any]) -> bool:
    """The compiled loops describe a type in doubles."""
    return format_of(target).dtype.itemsize <= 8


@cache
def _described(
    target: np.dtype[Any],
) -> tuple[int, float, float, float, float, bool, bool, bool, bool]:
    """A `Target` of kernel/cast.h."""
    form = format_of(target)
    if isinstance(form, IntFormat):
        kind = _TO_BOOL if form.dtype.kind == "b" else _TO_INTEGER
        return kind, float(form.min), float(form.max + 1), 0, 0, False, False, True, True
    limits = float(form.min), float(form.max), float(form.eps), float(form.smallest)
    return (
        _TO_FLOAT,
        *limits,
        form.has_inf,
        form.nan_pattern is not None,
        form.signed,
        form.has_zero,
    )


def _fused_tally(
    target: np.dtype[Any], pooling: Pooling | None, step: int, block: Block
) -> CastCounts | None:
    if (operand := compiled.operand_of(block)) is None:
        return None
    table = np.zeros(len(_EXPONENTS) * len(Fate), np.int64) if pooling else None
    layers, is_done, tallies, (error, worst_place), beyond, sums, ends = compiled.loops.cast(
        operand,
        _described(target),
        pooling.grid(block) if pooling else None,
        (sampled_positions(block.origin, step).start, step, table),
    )
    if not is_done:
        return None
    counts, firsts = Counter[int](), {}
    for fate, (count, place) in enumerate(tallies):
        if count:
            counts[fate], firsts[fate] = count, compiled.index_at(block, place)
    worst = Extreme(error, compiled.index_at(block, worst_place)) if error else None
    furthest = Extreme(beyond[0], compiled.index_at(block, beyond[1])) if beyond[1] >= 0 else None
    tally = CastCounts(counts, firsts, worst, furthest=furthest, norms=Norms(*map(Fraction, sums)))
    if pooling is None or table is None:
        return tally
    magnitudes = Counter[tuple[int, int]]()
    for entry in sorted({*np.flatnonzero(table).tolist(), *ends} - {-1}):
        magnitudes[_EXPONENTS[entry // len(Fate)], entry % len(Fate)] = int(table[entry])
    patch = pooling.patch_from(layers, block, operand.axis_order)
    return replace(tally, magnitudes=magnitudes, patch=patch)


def _tally(
    dtype: np.dtype[Any], target: np.dtype[Any], pooling: Pooling | None, step: int, block: Block
) -> CastCounts:
    cells = number_cells(block, dtype)
    outcome = outcome_of(cells, dtype, target)
    return tally_of(block, cells, outcome, cells, target, pooling, step)


def tally_of(
    block: Block,
    cells: Cells,
    outcome: Outcome,
    offered: Cells,
    target: np.dtype[Any],
    pooling: Pooling | None,
    step: int,
) -> CastCounts:
    """`offered` are the values that meet the target's range: the cells, or the cells scaled."""
    xp, fates, errors = cells.xp, outcome.fates, outcome.errors
    if (masked := masked_cells(block, cells)) is not None:
        fates, errors = xp.where(masked, MASKED, fates), xp.where(masked, 0, errors)
    counts, firsts = Counter[int](), {}
    for fate in range(int(xp.min(fates)), int(xp.max(fates)) + 1):
        if count := cells.count(where := fates == fate):
            counts[fate], firsts[fate] = count, cells.first(where)
    worst = None
    if counts[Fate.rounded] or counts[Fate.underflowed]:  # A clipped value has an error too.
        worst = peak_of(cells, xp.where(fates < int(Fate.overflowed), errors, 0))
    if worst and not worst.value:  # Only NaN imaginary parts were lost.
        worst = replace(worst, index=firsts[Fate.rounded])
    values = cells.flat if cells.kind == "complex" else cells.wide
    is_held = (
        xp.isfinite(values) & (fates != MASKED) & ((fates < int(Fate.overflowed)) | (errors > 0))
    )
    measured = xp.where(xp.isfinite(errors), errors, 0) if cells.kind == "complex" else errors
    norms = norms_of(cells, measured, xp.where(is_held, values, 0))
    furthest = _furthest(offered, fates, target) if counts[Fate.overflowed] else None
    tally = CastCounts(counts, firsts, worst, furthest=furthest, norms=norms)
    if not pooling:
        return tally
    patch = pooling.patch(cells_like(cells, fates, np.dtype(np.int8)))
    return replace(tally, magnitudes=_magnitudes(offered, fates, step), patch=patch)


def _furthest(cells: Cells, fates: Array, target: np.dtype[Any]) -> Extreme:
    xp, form = cells.xp, format_of(target)
    values = xp.abs(cells.flat) if cells.kind == "complex" else cells.wide
    excesses = xp.abs(xp.maximum(values - float(form.max), float(form.min) - values))
    return peak_of(cells, xp.where(fates == int(Fate.overflowed), excesses, -1))


def _magnitudes(cells: Cells, fates: Array, step: int) -> Counter[tuple[int, int]]:
    xp = cells.xp
    sizes = xp.abs(cells.flat if cells.kind in ("float", "complex") else cells.wide)
    drawn = (sizes > 0) & (sizes < xp.inf) & (fates != MASKED)
    if xp.all(drawn):
        ends = xp.argmin(sizes), xp.argmax(sizes)
    else:
        ends = xp.argmin(xp.where(drawn, sizes, xp.inf)), xp.argmax(xp.where(drawn, sizes, 0))
    magnitudes = Counter[tuple[int, int]]()
    picks = [(slice(int(end), int(end) + 1), 0) for end in ends]
    sample = slice(min(sampled_positions(cells.origin, step).start, cells.size), None, step)
    for pick, weight in (*picks, (sample, 1)):
        size, fate, kept = (cells.to_host(values[pick]) for values in (sizes, fates, drawn))
        keys = (np.frexp(size[kept])[1] - 1) * len(Fate) + fate[kept]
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
    """None unless the value is finite on both sides."""


@dataclass(frozen=True, slots=True)
class PlainCast:
    """A cast with no scale. A `Quantisation` answers the same calls."""

    source: Source
    target: np.dtype[Any]

    def count(
        self,
        pooling: Pooling | None,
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
    """A scalar of the target type, or None. `wraps`: as one integer type does in another."""
    form, kind = format_of(target), kind_of(target)
    if kind == "bool" and all(map(is_finite, parts)):
        return np.bool_(any(parts))
    if wraps and kind == "int":
        return scalar_of(int(parts[0]) % 2**form.bits, form.dtype)
    patterns = [form.store(part)[1] for part in (*parts, Fraction(0))[: 1 + (kind == "complex")]]
    scalars = [scalar_of(pattern, form.dtype) for pattern in patterns if pattern is not None]
    return np.array(scalars, form.dtype).view(target.type)[0] if None not in patterns else None
