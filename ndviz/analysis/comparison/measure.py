"""One pass over two arrays of one shape."""

from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.fused import compare_blocks
from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.compiled import with_fallback
from ndviz.sources.source import Block, Progress, Source


def differences_of(
    actual: Source, expected: Source, tolerance: Tolerance, progress: Progress | None = None
) -> Differences:
    """Read each value of two arrays of one shape once."""
    types = (actual.dtype, expected.dtype)
    shape = actual.shape
    if not actual.size:
        return Differences()
    if are_sparse(actual, expected):
        return sparse_pair(actual, expected).differences(tolerance, shape)

    def compiled_kernel(first: Block, second: Block) -> Differences | None:
        compared = compare_blocks(first, second, tolerance, shape)
        if compared is None:
            return None
        differences, _ = compared
        return differences.with_values(first, second)

    def array_kernel(first: Block, second: Block) -> Differences:
        pair = Pair(types, first, second)
        differences = count_differences(pair, pair.mismatched(tolerance), types, shape, tolerance)
        return differences.with_values(first, second)

    kernel = with_fallback(compiled_kernel, array_kernel, *types, needs_memory=True)
    return actual.reduce(kernel, expected, progress=progress)
