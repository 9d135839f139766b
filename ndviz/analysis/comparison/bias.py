"""Whether errors tend to have one sign. Those of rounding seldom do.

The lean of some errors is the share with one sign, less the share with the other.
"""

import numpy as np

from ndviz.analysis.comparison.limits import Limits
from ndviz.analysis.comparison.scales import MIN_VALUES, Scales
from ndviz.sources.source import HostArray

COMMON = 0.1  # Errors are called common if this share of the values differ at all.
_LEAN_COUNTING_MATCHES = 0.8  # Values that match count too, so most values must be off.
_LEAN_AMONG_MISMATCHES = 0.9  # Only the values that are off count, however few they are.
_LEAN_AT_ZEROS = 0.5
_CHANCE_SIGMAS = 4


def is_shifted_or_scaled(scales: Scales, drift: float) -> bool:
    """Return whether nearly every value is off the same way, by more than `drift` of itself.

    Each such error may be within the value's own rounding, as 151 for 150 is in bfloat16.
    """
    is_used = ~np.isnan(scales.whole.ordinary) & np.isfinite(scales.whole.actual)
    actual = scales.whole.actual[is_used].real
    expected = scales.whole.expected[is_used].real
    # A value that is repeated has the same error each time, which is no further evidence.
    if np.unique(expected).size < MIN_VALUES:
        return False
    errors = actual - expected
    for relative_errors in (errors / expected, errors / np.abs(expected)):
        lean = abs(np.sign(relative_errors).mean())
        if lean >= _LEAN_COUNTING_MATCHES and abs(np.median(relative_errors)) > drift:
            return True
    return False


def is_biased(scales: Scales, limits: Limits, atol: float) -> bool:
    """Return whether the errors beyond rounding and `atol` have one sign, overall or by size."""
    actual = scales.whole.actual.real.ravel()
    expected = scales.whole.expected.real.ravel()
    errors = actual - expected
    is_off = np.abs(errors) > limits.rtol * np.abs(expected) + atol
    signs = np.where(is_off, np.sign(errors), 0)

    is_ordinary = ~np.isnan(scales.whole.ordinary.ravel())
    upward_lean = signs[is_ordinary].mean()
    outward_lean = (signs * np.sign(expected))[is_ordinary].mean()
    if max(abs(upward_lean), abs(outward_lean)) >= _LEAN_COUNTING_MATCHES:
        return True
    if scales.has_offset:
        # Rounding an offset moves a whole row of logits the same way, but stretches nothing.
        return abs(error_slope(scales)) > limits.rtol + limits.noise

    # After a ReLU, noise can move a zero only upwards. But it moves few of them.
    at_zeros = signs[expected == 0]
    if at_zeros.size and _leans(at_zeros.sum(), at_zeros.size, _LEAN_AT_ZEROS):
        return True

    is_evidence = is_off & is_ordinary & np.isfinite(actual)
    values, signs = _without_repeats(actual[is_evidence], expected[is_evidence])
    # The largest values are often one feature, whose weight is rounded the same way for all.
    is_small = np.abs(values) <= scales.magnitude
    if _some_size_leans(values[is_small], signs[is_small]):
        return True
    is_spread_out = np.count_nonzero(is_evidence) >= COMMON * np.count_nonzero(is_ordinary)
    return bool(is_spread_out and _leans(np.sum(signs * np.sign(values)), signs.size))


def are_errors_random(scales: Scales) -> bool:
    """Return whether there are many errors, with no mean and no slope beyond chance."""
    is_ordinary = ~np.isnan(scales.whole.ordinary)
    values = scales.whole.expected[is_ordinary].real / scales.magnitude
    errors = scales.whole.actual[is_ordinary].real / scales.magnitude - values
    if values.size < MIN_VALUES:
        return False
    chance = _CHANCE_SIGMAS * errors.std() / np.sqrt(errors.size)
    trend = error_slope(scales) * values.std()
    return bool(abs(errors.mean()) <= chance and abs(trend) <= chance)


def error_slope(scales: Scales) -> float:
    """Return the slope of the errors against expected. It is -1 if actual ignores expected."""
    is_ordinary = ~np.isnan(scales.whole.ordinary)
    values = scales.whole.expected[is_ordinary].real
    errors = scales.whole.actual[is_ordinary].real - values
    centred = values - values.mean()
    unit = np.abs(centred).max()  # The squares of the values themselves could overflow.
    return float(np.sum(centred / unit * (errors / unit)) / np.sum((centred / unit) ** 2))


def _without_repeats(actual: HostArray, expected: HostArray) -> tuple[HostArray, HostArray]:
    """Return each expected value and the sign of its error. A repeated pair counts once."""
    pairs = np.unique(np.column_stack([actual, expected]), axis=0)
    distinct_actual, distinct_expected = pairs.T
    return distinct_expected, np.sign(distinct_actual - distinct_expected)


def _some_size_leans(values: HostArray, signs: HostArray) -> bool:
    """Return whether the errors lean among values of one sign within one power of four."""
    _, powers_of_two = np.frexp(values)
    powers_of_four = powers_of_two // 2
    for has_this_sign in (values > 0, values < 0):
        _, groups = np.unique(powers_of_four[has_this_sign], return_inverse=True)
        totals = np.bincount(groups, signs[has_this_sign])
        if _leans(totals, np.bincount(groups)).any():
            return True
    return False


def _leans(
    total: HostArray, count: HostArray | int, min_lean: float = _LEAN_AMONG_MISMATCHES
) -> HostArray:
    """Return whether a sum of signs is most of their count, and far more than chance gives."""
    is_most = np.abs(total) >= min_lean * count
    return np.asarray(is_most & (np.abs(total) >= _CHANCE_SIGMAS * np.sqrt(count)))
