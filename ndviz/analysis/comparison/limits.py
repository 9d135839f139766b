"""How much error each float type explains. `python -m benchmarks.ports` measures these limits."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ndviz.analysis.comparison.tolerance import coarser_float
from ndviz.analysis.dtypes.formats import FloatFormat

_FLOAT64_EPS = 2.0**-52
_FLOAT32_EPS = 2.0**-23
_FLOAT16_EPS = 2.0**-10
_BFLOAT16_EPS = 2.0**-7
_MAX_SINGLE_NOISE = 16
# bfloat16 has this many mantissa bits. A type with fewer is only used for storage.
_MIN_USUAL_BITS = 7


@dataclass(frozen=True, slots=True)
class Limits:
    """The errors that rounding in one type explains. For integers, all are 0."""

    rtol: float = 0
    """One value may be off by this share of itself."""
    drift: float = 0
    """This replaces `rtol` for errors that all go one way, as when a shared factor is rounded."""
    noise: float = 0
    """The errors beyond `rtol` may, on average, be this share of the array's spread."""
    row_noise: float = 0
    """This replaces `noise` within a row whose values share a large offset, once that is removed.
    """
    cancellation: float = 0
    """A sum that should be zero may leave this share of the array's spread."""
    max_cancellation: float = 0
    """A sum that should be zero may never leave more than this, however large the spread is."""

    @property
    def max_noise(self) -> float:
        """The limit of `noise` for a single value."""
        return _MAX_SINGLE_NOISE * self.noise


# No `rtol` and no `max_cancellation` exceeds the default of `torch.testing.assert_close`.
_FLOAT64 = Limits(
    rtol=512 * _FLOAT64_EPS,
    drift=512 * _FLOAT64_EPS,
    noise=4096 * _FLOAT64_EPS,
    row_noise=4096 * _FLOAT64_EPS,
    cancellation=16384 * _FLOAT64_EPS,
    max_cancellation=1e-7,
)
_FLOAT32 = Limits(
    rtol=10 * _FLOAT32_EPS,
    drift=4 * _FLOAT32_EPS,
    noise=64 * _FLOAT32_EPS,
    row_noise=128 * _FLOAT32_EPS,
    cancellation=128 * _FLOAT32_EPS,
    max_cancellation=1e-5,
)
# Half precision adds up in float32, so it cancels as float32 does.
# Its `drift` is a little more than the half epsilon by which a stored factor can be off.
_FLOAT16 = replace(
    _FLOAT32,
    rtol=_FLOAT16_EPS,
    drift=0.6 * _FLOAT16_EPS,
    noise=4 * _FLOAT16_EPS,
    row_noise=8 * _FLOAT16_EPS,
)
# There is little room here. DINOv2 has a `noise` of 2.1 epsilons and distilgpt2 a `row_noise`
# of 3.0, while a lost attention head often gives only a little more.
_BFLOAT16 = replace(
    _FLOAT32,
    rtol=2 * _BFLOAT16_EPS,
    drift=0.6 * _BFLOAT16_EPS,
    noise=2.5 * _BFLOAT16_EPS,
    row_noise=3.1 * _BFLOAT16_EPS,
)
_BY_MANTISSA_BITS = {52: _FLOAT64, 23: _FLOAT32, 10: _FLOAT16, 7: _BFLOAT16}


@lru_cache(maxsize=256)
def rounding_format(actual: np.dtype[Any], expected: np.dtype[Any]) -> FloatFormat | None:
    """Return the type whose rounding is allowed for, which is the coarser one.

    A result in float8 is a mistake unless float8 was expected, so it gets no allowance for that.
    """
    form = coarser_float(actual, expected)
    if form is None or form.mantissa_bits >= _MIN_USUAL_BITS:
        return form
    return coarser_float(expected)


@lru_cache(maxsize=256)
def limits_of(actual: np.dtype[Any], expected: np.dtype[Any]) -> Limits:
    form = rounding_format(actual, expected)
    if form is None:
        return Limits()
    for bits, limits in _BY_MANTISSA_BITS.items():
        if form.mantissa_bits >= bits:
            return limits
    return Limits(rtol=float(form.eps) / 2, drift=float(form.eps) / 2)


def default_rtol(actual: np.dtype[Any], expected: np.dtype[Any]) -> float:
    """Return the default of `compare`. It is never more than `assert_close` allows each value."""
    limits = limits_of(actual, expected)
    if limits is _FLOAT32:
        return 4 * _FLOAT32_EPS
    return limits.rtol


def search_rtol(actual: np.dtype[Any], expected: np.dtype[Any]) -> float:
    """Return how far one value may be from what a hint claims, when there is noise as well."""
    limits = limits_of(actual, expected)
    return max(limits.rtol, 4 * limits.noise)
