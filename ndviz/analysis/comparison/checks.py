"""Tests a claim that two arrays are equal on every value, and gives up at the first that is not."""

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
from ndviz.sources.windows import Index, cell

_MAX_WITNESSES = 6


class RefutedError(Exception):
    """Ends a scan. Its argument, if any, is the index of a counterexample."""


@dataclass(frozen=True, slots=True)
class _Agreed:
    def __add__(self, other: "_Agreed") -> "_Agreed":
        return self


class Checker:
    """A cell that refuted one claim tends to refute the next, so those cells are tried first."""

    def __init__(self, tolerance: Tolerance, witnesses: list[Index]) -> None:
        self.tolerance, self._witnesses = tolerance, witnesses

    def agree(self, claimed: Source, known: Source) -> bool:
        return self._holds(claimed, known, partial(self._scan, claimed, known))

    def is_cast(self, origin: Source, dtype: np.dtype[Any], known: Source) -> bool:
        """Whether `known` agrees with `origin` after a cast to this type."""
        claimed, form = after_cast(origin, dtype), format_of(dtype)
        if not (isinstance(form, FloatFormat) and form.has_inf) or are_sparse(origin, known):
            return self.agree(claimed, known)
        before, agree = origin.dtype, partial(_agree, (known.dtype, claimed.dtype), self.tolerance)

        def fused(block: Block, result: Block) -> _Agreed | None:
            return _Agreed() if is_cast(result, block, form) else None

        def twin(block: Block, result: Block) -> _Agreed:
            return agree(cast_block(block, before, dtype), result)

        kernel = with_fallback(fused, twin, before, known.dtype)
        return self._holds(claimed, known, partial(origin.reduce, kernel, known))

    def _kernel(self, claimed: Source, known: Source) -> Callable[[Block, Block], _Agreed]:
        types = known.dtype, claimed.dtype
        fused, twin = partial(_agree_fused, self.tolerance), partial(_agree, types, self.tolerance)
        return with_fallback(fused, twin, *types)

    def _scan(self, claimed: Source, known: Source) -> None:
        if not are_sparse(known, claimed):
            claimed.reduce(self._kernel(claimed, known), known)
        elif first := sparse_pair(known, claimed).differences(self.tolerance, known.shape).first:
            raise RefutedError(first)

    def _holds(self, claimed: Source, known: Source, scan: Callable[[], object]) -> bool:
        kernel, shape = self._kernel(claimed, known), known.shape
        try:
            for witness in self._witnesses:
                if len(witness) == len(shape):
                    window = cell([min(i, n - 1) for i, n in zip(witness, shape, strict=True)])
                    with np.errstate(all="ignore"):
                        kernel(claimed.block(window), known.block(window))
            scan()
        except RefutedError as refuted:
            self._witnesses = list(dict.fromkeys([*refuted.args, *self._witnesses]))
            del self._witnesses[_MAX_WITNESSES:]
            return False
        return True


def _agree_fused(tolerance: Tolerance, claimed: Block, known: Block) -> _Agreed | None:
    if (compared := compare_blocks(known, claimed, tolerance)) is None:
        return None
    if compared[0].mismatches:
        raise RefutedError(compared[0].first)
    return _Agreed()


def _agree(types: Types, tolerance: Tolerance, claimed: Block, known: Block) -> _Agreed:
    pair = Pair(types, known, claimed)
    if pair.xp.any(bad := pair.mismatched(tolerance)):
        raise RefutedError(pair.cells.first(bad))
    return _Agreed()
