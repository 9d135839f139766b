"""Finds where two runs of a model diverge: the first layer whose error is new.

Rounding errors add up from layer to layer. So a layer's error is not new if it is only a few times
the largest error before it, and still near the noise that rounding explains.
"""

from collections.abc import Mapping

from ndviz.analysis.comparison.samples import typical_size
from ndviz.analysis.comparison.verdict import Verdict

# Any layer may multiply the error by 3, as long as it stays within 8 times the noise limit.
_GROWTH = 3
_MAX_GROWN = 8
# A normalisation may multiply a small error by 8, as long as it stays within twice that limit.
_AMPLIFICATION = 8
_MAX_AMPLIFIED = 2
_MAX_SINGLE_ERROR = 16  # One value may be off by this many times the relative error of all.


def diverging_key(verdicts: Mapping[str, Verdict]) -> str | None:
    max_error = 0.0
    noise_limit = 0.0
    for key, verdict in verdicts.items():
        noise_limit = max(noise_limit, verdict.limits.noise)
        amplified = min(_AMPLIFICATION * max_error, _MAX_AMPLIFIED * noise_limit)
        inherited = min(max(_GROWTH * max_error, amplified), _MAX_GROWN * noise_limit)
        if verdict.actual.dtype != verdict.expected.dtype:
            # The narrower run has rounded its inputs and weights, even before its first layer.
            inherited = max(inherited, verdict.limits.rtol / 2)
        if verdict.conflicts or not (verdict.is_rounding or _is_inherited(verdict, inherited)):
            return key
        max_error = max(max_error, verdict.rel_error or 0)
    return None


def _is_inherited(verdict: Verdict, inherited: float) -> bool:
    """Return whether a relative error that came in with the layer's input explains its output's.

    Such an error need not look like noise any more: an activation gives it one sign, and a
    softmax gathers it in a few values. So only its size is judged.
    """
    differences = verdict.differences
    if differences is None or differences.max_error is None or differences.unmatched:
        return False
    if not (inherited and verdict.limits.rtol) or differences.norms.rel_error > inherited:
        return False
    if not differences.has_error:
        return True
    size = verdict.size_at_max_error + typical_size(verdict.expected)
    return bool(differences.max_error.value <= _MAX_SINGLE_ERROR * inherited * size)
