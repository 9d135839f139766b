"""The compiled loops, from kernel/module.c. A place counts a block's elements in row order."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

_Index: TypeAlias = tuple[int, ...]
_Block: TypeAlias = tuple[NDArray[Any], int, _Index]
"""The values, the number of their type, and their axes from the slowest to the fastest."""
_Grid: TypeAlias = tuple[_Index, _Index, float, bool]
"""The factors, the part of each first pixel before the block, a value's weight, and `extremes`."""
_Sample: TypeAlias = tuple[int, int, NDArray[Any] | None]
"""The first position in memory order, the step, and where to write."""
_Layers: TypeAlias = dict[str, bytearray]
"""Each layer starts with its pixels, which are doubles in the block's axis order."""
_Tally: TypeAlias = tuple[int, int]
"""A count, and the first place."""
_Peak: TypeAlias = tuple[float, int]
"""The largest value, and its first place, which is -1 if there is none."""
_Moments: TypeAlias = tuple[int, float, float, float]
"""A count, an origin, the sum of distances from it, and the squared deviation from the mean."""
_Norms: TypeAlias = tuple[float, ...]
"""The fields of a `Norms`."""

def scan(
    block: _Block, scale: float, grid: _Grid | None, sample: _Sample, /
) -> tuple[_Layers, int, tuple[tuple[_Tally, ...], int, int, int, _Moments], int]:
    """Return the layers, whether it could finish, the statistics, and how many values were sampled.

    The statistics are NaN, +inf and -inf; the zeros; the places of the min and the max;
    and the moments of the values times `scale`. With a scale of 0 none are taken.
    The moments of 64-bit integers are those of their distances from the block's first value.
    """

def compare(
    actual: _Block,
    expected: _Block,
    tolerance: tuple[float, float, bool],
    coarser: tuple[float, float, float, int],
    grid: _Grid | None,
    wants_flags: bool,
    /,
) -> tuple[
    tuple[_Layers, ...],
    int,
    bytearray | None,
    _Tally,
    _Tally,
    _Peak,
    _Peak,
    float,
    int,
    int,
    _Norms,
]:
    """`coarser` is a float type's epsilon, smallest and largest size, and a side to test as a cast.

    Return the panels, whether it could finish, a flag for each cell if any is a mismatch, the
    mismatches, the unmatched pairs, the largest error, the most steps, the epsilon of the type that
    those steps are counted in, the side that was rounded or -1, the pairs of NaNs, and the norms.
    """

def fit(
    actual: _Block, expected: _Block, is_factor: bool, rtol: float, atol: float, /
) -> tuple[int, float, float, int, int]:
    """Return whether it could finish, and the fields of an `Allowed`."""

def cast(
    block: _Block,
    target: tuple[int, float, float, float, float, bool, bool, bool, bool],
    grid: _Grid | None,
    magnitudes: _Sample,
    /,
) -> tuple[_Layers, int, tuple[_Tally, ...], _Peak, _Peak, _Norms, tuple[int, int]]:
    """Return the pooled fates, whether it could finish, each fate's tally, the worst error, the
    furthest overflow, the norms, and the entries in `magnitudes` of the smallest and largest size.
    """

def levels(
    values: NDArray[Any], low: float, high: float, top: int, offset: float, to: NDArray[Any], /
) -> None:
    """`Scale.levels` of contiguous doubles, for a linear scale of finite width."""

def limit_instructions(widest: int, /) -> int:
    """Use the widest instruction set up to this one that the processor has, and return it."""
