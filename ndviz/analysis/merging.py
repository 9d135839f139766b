"""The statistics of several arrays taken together, computed from the statistics of each.

Each mean and standard deviation is turned back into `Moments`, which add up exactly. So the merged
standard deviation is right even if the squares of the values are too large for a float.
"""

from collections.abc import Sequence
from dataclasses import replace

from ndviz.analysis.moments import Moments, fraction
from ndviz.analysis.specials import SPECIALS
from ndviz.analysis.statistics import Statistics, mean_and_std
from ndviz.core.kinds import NUMBER_KINDS, kind_of


def merge_statistics(parts: Sequence[Statistics]) -> Statistics:
    """Return the statistics of all the values that `parts` describe.

    The shape and the dtype are those of the first part. Indices such as `argmax` are None, because
    an index cannot say which array it belongs to. Times get a min and a max, but no mean or std.
    """
    first = parts[0]
    merged = Statistics(
        shape=first.shape,
        dtype=first.dtype,
        size=sum(part.size for part in parts),
        min=min((part.min for part in parts if part.min is not None), default=None),
        max=max((part.max for part in parts if part.max is not None), default=None),
        nan=sum(part.nan for part in parts),
        posinf=sum(part.posinf for part in parts),
        neginf=sum(part.neginf for part in parts),
        zeros=sum(part.zeros for part in parts),
        masked=sum(part.masked for part in parts),
    )
    with_mean = [part for part in parts if part.mean is not None]
    if not with_mean or kind_of(first.dtype) not in NUMBER_KINDS:
        return merged

    real = Moments()
    imaginary = Moments()
    for part in with_mean:
        count = part.size - sum(getattr(part, special) for special in SPECIALS)
        # Only the sum of the real and the imaginary variance is known, and only that is needed.
        real += Moments.from_mean_and_std(count, fraction(part.mean.real), fraction(part.std))
        imaginary += Moments.from_mean_and_std(count, fraction(part.mean.imag), fraction(0))
    mean, std = mean_and_std((real, imaginary), first.dtype)
    return replace(merged, mean=mean, std=std)
