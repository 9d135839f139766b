"""Which types an array could be kept in, and the smallest that loses nothing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.casts import CastCounts, count_cast
from ndviz.analysis.dtypes.formats import format_of, holds, part_count
from ndviz.analysis.scan import even_steps
from ndviz.core.extra_dtypes import extra_dtypes
from ndviz.core.kinds import kind_of
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Source
from ndviz.sources.windows import strided

_REAL_TYPES = (
    *("bool", "uint8", "int8", "float8_e4m3fn", "float8_e5m2", "uint4", "int4", "float4_e2m1fn"),
    *("uint16", "int16", "float16", "bfloat16", "uint32", "int32", "float32", "int64", "float64"),
)
_SAMPLE_SIZE = 2**18


@dataclass(frozen=True, slots=True)
class Candidate:
    dtype: np.dtype[Any]
    counts: CastCounts
    sampled: bool
    """The counts come from a sample. That is so only if the sample already loses something."""
    smallest: bool = False


def width_of(dtype: np.dtype[Any]) -> int:
    """Return the number of bits that one value needs."""
    return format_of(dtype).bits * part_count(dtype)


def candidates_for(source: Source) -> list[Candidate]:
    """Try the usual types that are no larger than the array's own, the smallest first."""
    extra_dtypes()  # It lets NumPy read a name such as "bfloat16".
    current = np.dtype(source.dtype.type)
    names: tuple[str, ...] = _REAL_TYPES
    if kind_of(current) == "complex":
        names = ("float32", "float64", "complex64", "complex128")
    types = [dtype for dtype in map(np.dtype, names) if dtype.itemsize <= current.itemsize]
    types = sorted(dict.fromkeys([current, *types]), key=lambda dtype: dtype.itemsize)
    sample = source
    if source.size > _SAMPLE_SIZE:
        window = strided(source.shape, even_steps(source.shape, _SAMPLE_SIZE))
        sample = as_source(source.read(window))
    candidates = [_candidate(source, sample, dtype) for dtype in types]
    best = next(candidate for candidate in candidates if candidate.counts.lossless)
    return [replace(candidate, smallest=candidate is best) for candidate in candidates]


def _candidate(source: Source, sample: Source, dtype: np.dtype[Any]) -> Candidate:
    counts = count_cast(sample, dtype)
    if sample is source or holds(dtype, source.dtype):
        return Candidate(dtype, counts, sampled=False)
    if counts.lossless:  # Only every value can show that nothing is lost.
        return Candidate(dtype, count_cast(source, dtype), sampled=False)
    return Candidate(dtype, counts, sampled=True)
