"""The operations that know no library. Each library's rules translate its calls into these.

Each function takes steps and the shape of the result, and returns an `Effect` with a map.
"""

from ndviz.tracing.operations.arithmetic import (
    aligned,
    attention,
    cast,
    elementwise,
    mixed,
    ranked,
    reduced,
    sum_of_products,
    with_ndim,
)
from ndviz.tracing.operations.formulas import INFIX_REDUCTIONS, reduction_formula
from ndviz.tracing.operations.moves import (
    broadcast,
    joined,
    lined_up_axes,
    moved,
    ordered,
    overwritten,
    permuted,
    picked,
    reshaped,
    sliced,
    stacked,
)
from ndviz.tracing.operations.neighbours import convolved, pooled, running, scattered
from ndviz.tracing.operations.unmapped import leaked, new, outside, unknown, unnamed

__all__ = [
    "INFIX_REDUCTIONS", "aligned", "attention", "broadcast", "cast", "convolved", "elementwise",
    "joined", "leaked", "lined_up_axes", "mixed", "moved", "new", "ordered", "outside",
    "overwritten", "permuted", "picked", "pooled", "ranked", "reduced", "reduction_formula",
    "reshaped", "running", "scattered", "sliced", "stacked", "sum_of_products", "unknown",
    "unnamed", "with_ndim",
]  # fmt: skip
