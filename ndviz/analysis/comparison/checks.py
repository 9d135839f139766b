"""Tests a claim that two arrays are equal on every value, and gives up at the first that is not."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ndviz.analysis.comparison.fused import compare_blocks
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.compiled import with_fallback
from ndviz.sources.source import Block, Source
from ndviz.sources.windows import Index, cell

_MOST_WITNESSES = 6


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
        types, tolerance = (known.dtype, claimed.dtype), self.tolerance
        fused, twin = partial(_agree_fused, tolerance), partial(_agree, types, tolerance)
        kernel = with_fallback(fused, twin, *types)
        shape = known.shape
        try:
            for witness in self._witnesses:
                if len(witness) == len(shape):
                    window = cell([min(i, n - 1) for i, n in zip(witness, shape, strict=True)])
                    with np.errstate(all="ignore"):
                        kernel(claimed.block(window), known.block(window))
            if not are_sparse(known, claimed):
                claimed.reduce(kernel, known)
            elif first := sparse_pair(known, claimed).differences(tolerance, shape).first:
                raise RefutedError(first)
        except RefutedError as refuted:
            self._witnesses = list(dict.fromkeys([*refuted.args, *self._witnesses]))
            del self._witnesses[_MOST_WITNESSES:]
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
