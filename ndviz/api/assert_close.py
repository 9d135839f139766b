"""Compare two arrays in a test."""

from dataclasses import replace
from typing import Any

from ndviz.analysis.comparison.rounding import allowance_for
from ndviz.analysis.comparison.tolerance import Tolerance, checked_bound
from ndviz.analysis.comparison.verdict import Verdict, verdict_on
from ndviz.api.compare import comparison_by
from ndviz.api.options import current_style
from ndviz.sources.source import Progress, Source

# This hides our frame in unittest's report, as `__tracebackhide__` does in pytest's.
__unittest = True


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_metadata: bool = True,
    msg: str | None = None,
) -> None:
    """Raise `AssertionError` with the whole report of `compare`, unless two arrays are close.

    By default integers must be equal, and floats may differ only by what rounding in the coarser
    type explains. When in doubt it fails, and the report ends with a tolerance that would pass.

    Parameters
    ----------
    actual, expected : array_like or collection of arrays
        The result to check, and what it should be.
    rtol, atol : float, optional
        If either is given, each value must satisfy
        `abs(actual - expected) <= atol + rtol * abs(expected)`, and the other one is 0.
    equal_nan : bool, default False
        Whether a NaN matches a NaN.
    check_metadata : bool, default True
        Whether units, column labels, coordinates and axis names must agree, if both have them.
    msg : str, optional
        A message to put before the report.

    Raises
    ------
    AssertionError
        If the arrays are not close.

    Examples
    --------
    >>> import numpy as np, ndviz as nv
    >>> x = np.linspace(0, 2 * np.pi, 9)
    >>> nv.assert_close(np.cos(x - np.pi / 2), np.sin(x))
    >>> nv.assert_close(x / 8, x)
    Traceback (most recent call last):
    AssertionError: 8 of 9 values differ (88.9%)
    ...
    Hint: The values are scaled: actual is expected / 8
    ...
    If this difference is acceptable, atol=6 would pass.
    """
    __tracebackhide__ = True
    if not isinstance(msg, str | None):
        raise TypeError(f"msg must be a string, not {type(msg).__name__}.")
    given = None
    if rtol is not None or atol is not None:
        relative = 0 if rtol is None else checked_bound("rtol", rtol)
        absolute = 0 if atol is None else checked_bound("atol", atol)
        given = Tolerance(relative, absolute, bool(equal_nan))

    def rule(a: Source, b: Source, progress: Progress | None) -> Verdict:
        if given is not None:
            return verdict_on(a, b, given, progress)
        allowance = allowance_for(a, b, bool(equal_nan))
        return replace(verdict_on(a, b, allowance.tolerance, progress), used_allowance=allowance)

    style = current_style(None, None, None)
    comparison = comparison_by(rule, actual, expected, style, bool(check_metadata))
    if not comparison:
        raise AssertionError("\n".join(filter(None, [msg, repr(comparison), comparison._advice()])))
