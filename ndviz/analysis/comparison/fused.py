"""How two blocks differ, and their pooled panels, from one pass of the compiled loops."""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.pair import Types
from ndviz.analysis.comparison.spread import spread_of_flags
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.dtypes.formats import FloatFormat
from ndviz.analysis.norms import Norms
from ndviz.analysis.partial import Extreme
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooling
from ndviz.core.kinds import kind_of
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
    if (operands := compiled.operands_of(actual, expected)) is None:
        return None
    first, second = operands
    coarser = _coarser((first.values.dtype, second.values.dtype))
    (
        panels,
        is_done,
        flags,
        mismatches,
        unmatched,
        gap,
        steps,
        step_eps,
        rounded_side,
        nans,
        sums,
    ) = compiled.loops.compare(
        first,
        second,
        (tolerance.rtol, tolerance.least_atol, tolerance.equal_nan),
        coarser,
        pooling.grid(actual) if pooling else None,
        shape is not None,
    )
    if not is_done:
        return None
    if mismatches[0] and tolerance.least_atol < tolerance.atol:
        return None  # The loops take one atol, and some of these elements may have a larger one.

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
        nans=nans,
        norms=Norms(*map(Fraction, sums)),
    )
    if pooling is None:
        return differences, {}
    patches = (pooling.patch_from(layers, actual, first.axis_order) for layers in panels)
    return differences, dict(zip(_PANELS, patches, strict=True))


def is_cast(result: Block, origin: Block, form: FloatFormat) -> bool:
    """Whether the loops can tell that one block is the other cast to a type with infinities."""
    if (operands := compiled.operands_of(result, origin)) is None:
        return False
    anything = 0, np.inf, True
    _, is_done, _, _, unmatched, *_, rounded_side, _, _ = compiled.loops.compare(
        *operands, anything, _described(form, side=0), None, False
    )
    return bool(is_done) and not unmatched[0] and rounded_side == 0


@lru_cache(maxsize=256)
def _coarser(types: Types) -> tuple[float, float, float, int]:
    if (form := coarser_float(*types)) is None:
        return 0, 0, 0, -1
    may_be_cast = types[0] != types[1] and all(kind_of(dtype) == "float" for dtype in types)
    return _described(form, types.index(form.dtype) if may_be_cast else -1)


def _described(form: FloatFormat, side: int) -> tuple[float, float, float, int]:
    return float(form.eps), float(form.smallest), float(form.max), side
