"""The tolerance that rounding explains. It is the default of `assert_close`, and "only rounding".

Every value may be off by its own rounding, and by what is left when a sum cancels. A long
calculation adds noise to that. Noise is allowed only as far as the errors look like it:

- It is small beside the array's spread, so an offset excuses nothing.
- It is everywhere, so the fewer values are off, the less any of them may be off.
- It has both signs, so errors that lean one way get no allowance.

A slice that holds only small values gets an allowance in proportion to those.
The allowance is worked out from samples. Then every value is checked against it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot, sqrt
from statistics import median
from typing import Literal

import numpy as np

from ndviz.analysis.comparison.limits import Limits, limits_of, rounding_format
from ndviz.analysis.comparison.scales import Sample, Scales
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import LocalTolerance, Tolerance
from ndviz.analysis.dtypes.formats import FloatFormat
from ndviz.sources.source import HostArray, Source

Objection = Literal["few", "large", "biased", "coarse"]
"""Why no noise is allowed: too few values to tell, or errors that do not look like it."""

_LEAST_VALUES = 16  # Among fewer, noise cannot be told from a mistake.
_BANDS = 8
_COMMON = 0.1  # If this share of the values differ at all, errors are common.
_SLICE_MARGIN = 2  # A sample may miss a slice's largest value.
_MOST_CANCELLED = 0.01  # Of a slice's largest value. More would hide an error in a small slice.
# A lean is the share of errors with one sign, less the share with the other.
_LEAN_OF_ALL = 0.8
_LEAN_OF_ERRORS = 0.9
_LEAN_OF_ZEROS = 0.5
_STEP_TO_RMS = 1 / sqrt(12)  # The rms error of rounding, in steps.
_MOST_SIGMAS = 10
_FLOAT8_LEVELS = 16  # The most mantissas that a float8 has, from 0 to 1.


@dataclass(frozen=True, slots=True)
class Allowance:
    tolerance: Tolerance
    objection: Objection | None = None


@np.errstate(all="ignore")
def allowance_for(actual: Source, expected: Source, equal_nan: bool) -> Allowance:
    limits = limits_of(actual.dtype, expected.dtype)
    form = rounding_format(actual.dtype, expected.dtype)
    if form is None or actual.shape != expected.shape or not actual.size:
        return Allowance(Tolerance(limits.rtol, 0, equal_nan))
    if are_sparse(actual, expected):
        actual, expected = sparse_pair(actual, expected).sources
    errors = _Errors(Scales(actual, expected), limits, form)
    objection = errors.objection()
    level = 0 if objection else errors.level()
    return Allowance(replace(errors.tolerance(level), equal_nan=equal_nan), objection)


class _Errors:
    """The errors in the samples. A `level` of noise is a share of each value's scale.

    That scale is the array's spread, plus the part of the value that is no offset.
    """

    def __init__(self, scales: Scales, limits: Limits, form: FloatFormat) -> None:
        self._scales, self._limits, self._form = scales, limits, form
        # Values that are all the same have no spread, and their size stands in for it.
        cancelled = limits.cancellation * (scales.spread or scales.size)
        self._cancelled = min(cancelled, limits.most_cancellation)
        # Below the normal range, a type's steps stop shrinking with its values.
        self._underflow = float(form.smallest) * limits.rtol / float(form.eps)
        # Larger values have larger errors, but the part of them that is an offset does not count.
        self._varying_share = min(1, scales.spread / scales.size) if scales.size else 0

    def tolerance(self, level: float) -> Tolerance:
        rtol = self._limits.rtol + level * self._varying_share
        atol = float(self._atol(level, np.array(np.inf)))
        atols = {}
        for axis in self._scales.slices:
            own = self._atol(level, self._scales.largest_in_slices(axis))
            if own.min() < atol:
                atols[axis] = own
        return LocalTolerance(rtol, atol, atols=atols) if atols else Tolerance(rtol, atol)

    def _atol(self, level: float, largest: HostArray) -> HostArray:
        """For slices with these largest values."""
        cancelled = np.minimum(self._cancelled, _MOST_CANCELLED * largest)
        noise = level * np.minimum(self._scales.spread, _SLICE_MARGIN * largest)
        return np.asarray(self._underflow + cancelled + noise)

    def objection(self) -> Objection | None:
        whole = self._scales.whole
        if whole.counts[0] < _LEAST_VALUES:
            return "few"
        if _rms(self._excess(whole)) >= self._limits.noise:
            return "large"
        if self._has_coarse_offset and not self._are_rows_only_shifted():
            return "large"
        if self._is_biased():
            return "biased"
        if _fits_float8(whole.actual) and not _fits_float8(whole.expected):
            return "coarse"
        return None

    def level(self) -> float:
        """How much noise one value may have, judging by that of the others."""
        limits, scales = self._limits, self._scales
        are_errors_common = self._are_errors_common()
        if self._has_coarse_offset and are_errors_common:
            return limits.most_noise  # It is known to be no more than a shift of each row.
        samples = [scales.whole]
        # Rounding an offset moves a whole row of logits, so there the rows may be uneven.
        if not scales.has_offset:
            samples += scales.slices.values()
        # Sums of a few roundings have long tails, so the level falls slowly as noise gets rarer.
        level = limits.most_noise * sqrt(min(map(self._evidence, samples)))
        if scales.spread and are_errors_common:
            # Among many errors of one rounding, a few will be of two.
            level += (limits.rtol * scales.size + self._cancelled) / (2 * scales.spread)
        return min(level, limits.most_noise)

    def _evidence(self, sample: Sample) -> float:
        """From 0 to 1, how common and how large the noise is in a typical band of slices.

        One wrong value or a few wrong slices add nothing, so they cannot excuse themselves.
        """
        evidence = []
        for band in np.array_split(self._excess(sample), _BANDS):
            excess = band[~np.isnan(band)]
            if excess.size >= _LEAST_VALUES:
                share_off = max(np.count_nonzero(excess) - 1, 0) / excess.size
                evidence.append(min(share_off, _rms(excess) / self._limits.noise))
        return median(evidence) if evidence else 1

    def _excess(self, sample: Sample) -> HostArray:
        """The noise of each value: what its error exceeds its own rounding by, over its scale.

        It is NaN for zeros and masks that match, since enough of them would hide any error.
        """
        sizes = np.abs(sample.expected)
        own = self._limits.rtol * sizes + self._cancelled + self._underflow
        beyond = np.abs(sample.actual - sample.expected) - own
        scale = self._scales.spread + self._varying_share * sizes
        matching = np.where(np.isnan(sample.ordinary), np.nan, 0)
        return np.asarray(np.where(beyond > 0, beyond / scale, matching))

    def _are_errors_common(self) -> bool:
        """Whether many values are not the nearest to expected's that the type has."""
        whole = self._scales.whole
        count = np.count_nonzero(np.abs(whole.actual - whole.ordinary) > self._steps / 2)
        return bool(count > max(1, _COMMON * whole.counts[0]))

    @cached_property
    def _steps(self) -> HostArray:
        """From each ordinary value of the whole sample to the next one that the type has."""
        sizes = np.abs(self._scales.whole.ordinary)
        steps = np.ldexp(float(self._form.eps) / 2, np.frexp(sizes)[1])
        return np.where(np.isnan(sizes), np.nan, steps)

    @cached_property
    def _has_coarse_offset(self) -> bool:
        """Whether merely storing the offset costs more than all the noise that is allowed."""
        storing_error = np.nanmedian(self._steps) * _STEP_TO_RMS
        most = self._limits.noise * self._scales.spread
        return self._scales.has_offset and bool(storing_error > most)

    def _are_rows_only_shifted(self) -> bool:
        """Whether actual is expected, rounded, after a constant is added to each row."""
        whole, length = self._scales.whole, self._scales.row_length
        unit = self._scales.size  # The squares of the errors themselves could overflow.
        errors = ((whole.actual - whole.ordinary) / unit).reshape(-1, length)
        errors = errors[np.count_nonzero(~np.isnan(errors), axis=1) >= _LEAST_VALUES]
        if not errors.size:
            return False
        unshifted = np.abs(errors - np.nanmean(errors, axis=1, keepdims=True))
        storing_error = _STEP_TO_RMS * _rms(self._steps / unit)
        allowed = hypot(storing_error, self._limits.row_noise * self._scales.spread / unit)
        stands_out = np.nanmax(unshifted) > _MOST_SIGMAS * allowed
        return bool(_rms(unshifted) <= allowed and not stands_out)

    def _is_biased(self) -> bool:
        """Whether the errors have one sign: all of them, or those of values of one size."""
        scales = self._scales
        ours, theirs = scales.whole.actual.real.ravel(), scales.whole.expected.real.ravel()
        # An error far below what is allowed for cancellation still shows which way they lean.
        own = self._limits.rtol * np.abs(theirs) + self._cancelled / 100 + self._underflow
        is_off = np.abs(ours - theirs) > own
        signs = np.where(is_off, np.sign(ours - theirs), 0)

        is_ordinary = ~np.isnan(scales.whole.ordinary.ravel())
        outwards = signs * np.sign(theirs)
        if max(abs(signs[is_ordinary].mean()), abs(outwards[is_ordinary].mean())) >= _LEAN_OF_ALL:
            return True
        if scales.has_offset:
            # Rounding an offset moves a whole row of logits the same way, but stretches nothing.
            stretch = _slope(theirs[is_ordinary], (ours - theirs)[is_ordinary])
            return abs(stretch) > self._limits.rtol + self._limits.noise

        # After a ReLU, noise can move a zero only upwards. But it moves few of them.
        at_zeros = signs[theirs == 0]
        if at_zeros.size and _leans(at_zeros.sum(), at_zeros.size, _LEAN_OF_ZEROS):
            return True

        # A value that is repeated has the same error each time, which is no further evidence.
        is_telling = is_off & is_ordinary & np.isfinite(ours)
        pairs = np.unique(theirs[is_telling] + 1j * ours[is_telling])
        values, signs = pairs.real, np.sign(pairs.imag - pairs.real)
        # The largest values are often one feature, whose weight is rounded the same way for all.
        is_small = np.abs(values) <= scales.size
        if _some_size_leans(values[is_small], signs[is_small]):
            return True
        is_spread_out = np.count_nonzero(is_telling) >= _COMMON * np.count_nonzero(is_ordinary)
        return bool(is_spread_out and _leans(np.sum(signs * np.sign(values)), signs.size))


def _some_size_leans(values: HostArray, signs: HostArray) -> bool:
    """The values are grouped by their sign and their power of four."""
    groups = np.frexp(values)[1] // 2 * 2 + (values < 0)
    members = np.unique(groups, return_inverse=True)[1]
    return bool(_leans(np.bincount(members, signs), np.bincount(members)).any())


def _leans(total: HostArray, count: HostArray | int, least: float = _LEAN_OF_ERRORS) -> HostArray:
    """Whether a total of signs is most of their count, and four times what chance would give."""
    return np.asarray((np.abs(total) >= least * count) & (np.abs(total) >= 4 * np.sqrt(count)))


def _slope(values: HostArray, errors: HostArray) -> float:
    """That of the straight line that fits the errors best."""
    centred = values - values.mean()
    unit = np.abs(centred).max()  # The squares of the values themselves could overflow.
    return float(np.sum(centred / unit * (errors / unit)) / np.sum((centred / unit) ** 2))


def _fits_float8(values: HostArray) -> bool:
    mantissas = np.frexp(values.real[np.isfinite(values)])[0] * _FLOAT8_LEVELS
    return bool((mantissas == np.round(mantissas)).all())


def _rms(values: HostArray) -> float:
    """NaNs are left out."""
    return sqrt(np.nanmean(values**2))
