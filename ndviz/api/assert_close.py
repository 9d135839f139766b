"""A comparison for a test."""

from typing import Any

import numpy as np

from ndviz.analysis.comparison.noise import is_plainly_rounding
from ndviz.analysis.comparison.tolerance import checked_bound
from ndviz.analysis.comparison.verdict import Verdict, verdict_by_rounding
from ndviz.api.compare import comparison_by
from ndviz.api.options import current_style
from ndviz.sources.source import Progress, Source

__unittest = True  # As `__tracebackhide__` does for pytest, it leaves our frame out of a failure.


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
) -> None:
    """Raise `AssertionError` with the whole report of `compare`, unless the two are close.

    By default integers must be equal, and floats may differ by what rounding in the coarser type
    explains, relative to the array's own scale. With `rtol` or `atol`, each value must satisfy
    `abs(actual - expected) <= atol + rtol * abs(expected)`, and the other bound allows rounding.

    >>> import numpy as np, ndviz as nv
    >>> x = np.linspace(0, 2 * np.pi, 9)
    >>> nv.assert_close(np.cos(x - np.pi / 2), np.sin(x))
    >>> nv.assert_close(x / 8, x)
    Traceback (most recent call last):
    AssertionError: 8 of 9 values differ (88.9%)
    ...
    hint: scaled: actual is expected / 8
    ...
    """
    __tracebackhide__ = True
    is_plain = rtol is None and atol is None and type(actual) is type(expected) is np.ndarray
    if is_plain and is_plainly_rounding(actual, expected, bool(equal_nan)):
        return
    relative = None if rtol is None else checked_bound("rtol", rtol)
    absolute = None if atol is None else checked_bound("atol", atol)

    def rule(a: Source, b: Source, progress: Progress | None) -> Verdict:
        return verdict_by_rounding(a, b, relative, absolute, bool(equal_nan), progress)

    comparison = comparison_by(rule, actual, expected, current_style(None, None, None))
    if not comparison:
        raise AssertionError(repr(comparison))
