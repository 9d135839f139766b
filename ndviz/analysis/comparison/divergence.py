"""Where two runs of a model part: the first layer whose error the layers before do not explain."""

from collections.abc import Mapping

from ndviz.analysis.comparison.samples import typical_size
from ndviz.analysis.comparison.verdict import Verdict

_GROWTH = 3  # Rounding errors add up from layer to layer. To grow faster is to jump.
_MAX_GROWTH = 8  # Times the noise that the coarsest type so far explains.
_AMPLIFICATION = 8  # A normalisation can enlarge a small error this much in one layer.
_MAX_AMPLIFIED = 2  # Times the noise that the coarsest type so far explains.
_PEAK = 16  # Times the relative error of the whole, which the largest error may reach.


def diverging_key(verdicts: Mapping[str, Verdict]) -> str | None:
    largest = coarsest = 0.0
    for key, verdict in verdicts.items():
        coarsest = max(coarsest, verdict.limits.noise)
        amplified = min(_AMPLIFICATION * largest, _MAX_AMPLIFIED * coarsest)
        inherited = min(max(_GROWTH * largest, amplified), _MAX_GROWTH * coarsest)
        if verdict.actual.dtype != verdict.expected.dtype:
            # The narrower run has rounded its inputs and weights, even before its first layer.
            inherited = max(inherited, verdict.limits.rtol / 2)
        if verdict.conflicts or not (verdict.is_rounding or _is_inherited(verdict, inherited)):
            return key
        largest = max(largest, verdict.rel_error or 0)
    return None


def _is_inherited(verdict: Verdict, inherited: float) -> bool:
    """Whether a relative error that came in with the layer's input explains that of its output.

    Such an error need not look like noise any more: an activation gives it one sign, and a
    softmax gathers it in a few values. So only its size is judged.
    """
    found = verdict.measured
    if not (inherited and verdict.limits.rtol and found and found.gap) or found.unmatched:
        return False
    if found.norms.rel_error > inherited:
        return False
    if not found.gap.value:
        return True
    size = verdict.size_at_gap + typical_size(verdict.expected)
    return bool(found.gap.value <= _PEAK * inherited * size)
