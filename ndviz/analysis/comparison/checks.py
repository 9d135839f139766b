"""Checks a claim that two arrays are equal, and stops at the first value that disproves it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ndviz.analysis.comparison.fused import compare_blocks, is_cast
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.compiled import with_fallback
from ndviz.analysis.dtypes.formats import FloatFormat, format_of
from ndviz.analysis.dtypes.rounding import after_cast, cast_block
from ndviz.sources.source import Block, Source
from ndviz.sources.windows import Index, element_window

_MAX_PROBES = 6


class RefutedError(Exception):
    """Stops a scan early. Its argument, if it has one, is the index of a counterexample."""


@dataclass(frozen=True, slots=True)
class _Agreed:
    """The result for a block that agrees. A block that does not agree raises instead."""

    def __add__(self, other: "_Agreed") -> "_Agreed":
        return self


class Checker:
    """Checks claims on every value, but tries the `probes` first.

    An element that disproved one claim tends to disprove the next, so it becomes a probe.
    """

    def __init__(self, tolerance: Tolerance, probes: list[Index]) -> None:
        self.tolerance = tolerance
        self._probes = probes

    def agree(self, claimed: Source, known: Source) -> bool:
        return self._holds(claimed, known, partial(self._scan, claimed, known))

    def is_cast(self, origin: Source, dtype: np.dtype[Any], known: Source) -> bool:
        """Return whether `known` agrees with `origin` after a cast to this type."""
        claimed = after_cast(origin, dtype)
        form = format_of(dtype)
        if not (isinstance(form, FloatFormat) and form.has_inf) or are_sparse(origin, known):
            return self.agree(claimed, known)
        # The kernels may be sent to a cluster, so they must not refer to a whole array.
        origin_dtype = origin.dtype
        check = partial(_check_with_arrays, (known.dtype, claimed.dtype), self.tolerance)

        def compiled_kernel(block: Block, result: Block) -> _Agreed | None:
            if is_cast(result, block, form):
                return _Agreed()
            return None

        def array_kernel(block: Block, result: Block) -> _Agreed:
            return check(cast_block(block, origin_dtype, dtype), result)

        kernel = with_fallback(compiled_kernel, array_kernel, origin_dtype, known.dtype)
        return self._holds(claimed, known, partial(origin.reduce, kernel, known))

    def _kernel(self, claimed: Source, known: Source) -> Callable[[Block, Block], _Agreed]:
        types = (known.dtype, claimed.dtype)
        compiled_kernel = partial(_check_compiled, self.tolerance)
        array_kernel = partial(_check_with_arrays, types, self.tolerance)
        return with_fallback(compiled_kernel, array_kernel, *types)

    def _scan(self, claimed: Source, known: Source) -> None:
        if not are_sparse(known, claimed):
            claimed.reduce(self._kernel(claimed, known), known)
            return
        differences = sparse_pair(known, claimed).differences(self.tolerance, known.shape)
        if differences.first:
            raise RefutedError(differences.first)

    def _holds(self, claimed: Source, known: Source, scan: Callable[[], object]) -> bool:
        try:
            self._check_probes(claimed, known)
            scan()
        except RefutedError as refuted:
            self._probes = list(dict.fromkeys([*refuted.args, *self._probes]))[:_MAX_PROBES]
            return False
        return True

    @np.errstate(all="ignore")
    def _check_probes(self, claimed: Source, known: Source) -> None:
        kernel = self._kernel(claimed, known)
        for probe in self._probes:
            if len(probe) == len(known.shape):
                inside = [min(at, size - 1) for at, size in zip(probe, known.shape, strict=True)]
                kernel(claimed.block(element_window(inside)), known.block(element_window(inside)))


def _check_compiled(tolerance: Tolerance, claimed: Block, known: Block) -> _Agreed | None:
    compared = compare_blocks(known, claimed, tolerance)
    if compared is None:
        return None
    differences, _ = compared
    if differences.mismatches:
        raise RefutedError(differences.first)
    return _Agreed()


def _check_with_arrays(types: Types, tolerance: Tolerance, claimed: Block, known: Block) -> _Agreed:
    pair = Pair(types, known, claimed)
    is_mismatch = pair.mismatched(tolerance)
    if pair.xp.any(is_mismatch):
        raise RefutedError(pair.elements.first(is_mismatch))
    return _Agreed()
