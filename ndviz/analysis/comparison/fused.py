"""How two blocks differ, and their pooled panels, from one pass of the compiled loops."""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.pair import Types
from ndviz.analysis.comparison.spread import spread_of_flags
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.kinds import kind_of
from ndviz.analysis.partial import Extreme
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooling
from ndviz.sources.source import Block
from ndviz.sources.windows import Index

_PANELS = ("mismatches", "actual", "expected", "difference")
_SIDES = {0: "actual", 1: "expected"}


def compare_blocks(
    actual: Block,
    expected: Block,
    tolerance: Tolerance,
    shape: Index | None = None,
    pooling: Pooling | None = None,
) -> tuple[Differences, dict[str, Patch]] | None:
    """None if the loops cannot do it exactly. The spread needs the whole array's `shape`."""
    first, second = compiled.operand_of(actual), compiled.operand_of(expected)
    if first is None or second is None:
        return None
    coarser = _coarser((first.values.dtype, second.values.dtype))
    panels, is_done, flags, mismatches, unmatched, gap, steps, step_eps, rounded_side = (
        compiled.loops.compare(
            first,
            second._replace(axis_order=first.axis_order),
            (tolerance.rtol, tolerance.atol, tolerance.equal_nan),
            coarser,
            pooling.grid(actual) if pooling else None,
            shape is not None,
        )
    )
    if not is_done:
        return None

    def first_of(count: int, place: int) -> Index | None:
        return compiled.index_at(actual, place) if count else None

    widest = ulps = spread = None
    if gap[1] >= 0:
        widest = Extreme(Fraction(gap[0]), compiled.index_at(actual, gap[1]))
    if steps[1] >= 0:
        count = steps[0] if step_eps == coarser[0] else steps[0] * (step_eps / coarser[0])
        ulps = Extreme(count, compiled.index_at(actual, steps[1]))
    if flags and shape is not None:
        where = compiled.laid_out(flags, np.bool_, actual.values.shape, first.axis_order)
        spread = spread_of_flags(Block(where, actual.origin), mismatches[0], shape)
    differences = Differences(
        mismatches=mismatches[0],
        first=first_of(*mismatches),
        unmatched=unmatched[0],
        first_unmatched=first_of(*unmatched),
        gap=widest,
        ulps=ulps,
        spread=spread,
        rounded_side=None if unmatched[0] else _SIDES.get(rounded_side),
    )
    if pooling is None:
        return differences, {}
    patches = (pooling.patch_from(layers, actual, first.axis_order) for layers in panels)
    return differences, dict(zip(_PANELS, patches, strict=True))


@lru_cache(maxsize=256)
def _coarser(types: Types) -> tuple[float, float, int]:
    """The coarser float type's epsilon and least value, and the side that may be a cast to it."""
    if (form := coarser_float(*types)) is None:
        return 0, 0, -1
    may_be_cast = types[0] != types[1] and all(kind_of(dtype) == "float" for dtype in types)
    return float(form.eps), float(form.smallest), types.index(form.dtype) if may_be_cast else -1
