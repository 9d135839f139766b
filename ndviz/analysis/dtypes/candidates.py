"""Which types an array could be kept in, and the smallest that loses nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.casts import CastCounts, count_cast
from ndviz.analysis.dtypes.formats import format_of, holds
from ndviz.analysis.scan import even_steps
from ndviz.core.kinds import kind_of
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Source
from ndviz.sources.windows import strided

_REAL = (
    *("bool", "uint8", "int8", "float8_e4m3fn", "float8_e5m2", "uint4", "int4", "float4_e2m1fn"),
    *("uint16", "int16", "float16", "bfloat16", "uint32", "int32", "float32", "int64", "float64"),
)
_SAMPLE = 2**18


@dataclass(frozen=True, slots=True)
class Candidate:
    dtype: np.dtype[Any]
    counts: CastCounts
    sampled: bool
    """Whether the counts are of a sample. That is only so if the sample already loses something."""
    smallest: bool = False


def width_of(dtype: np.dtype[Any]) -> int:
    """The bits that one value needs."""
    return format_of(dtype).bits * (1 + (kind_of(dtype) == "complex"))


def candidates_for(source: Source) -> list[Candidate]:
    """The usual types up to the array's own size, by the memory that they take."""
    current = np.dtype(source.dtype.type)
    names = (
        ["float32", "float64", "complex64", "complex128"]
        if kind_of(current) == "complex"
        else _REAL
    )
    types = [dtype for dtype in map(np.dtype, names) if dtype.itemsize <= current.itemsize]
    sample = source
    if source.size > _SAMPLE:
        sample = as_source(source.read(strided(source.shape, even_steps(source.shape, _SAMPLE))))
    rows = []
    for dtype in sorted(dict.fromkeys([current, *types]), key=lambda dtype: dtype.itemsize):
        counts = count_cast(sample, dtype)
        if sample is not source and counts.lossless and not holds(dtype, current):
            rows.append(Candidate(dtype, count_cast(source, dtype), sampled=False))
        else:
            rows.append(Candidate(dtype, counts, sample is not source and not counts.lossless))
    best = next(row for row in rows if row.counts.lossless)
    return [Candidate(row.dtype, row.counts, row.sampled, row is best) for row in rows]
