"""The formulas of reductions."""

from ndviz.tracing.step import SOURCES_ONLY, Formula

INFIX_REDUCTIONS = {
    "sum": " + ", "cumsum": " + ", "cumulative_sum": " + ", "add.reduce": " + ",
    "add.accumulate": " + ", "prod": "*", "cumprod": "*", "cumulative_prod": "*",
    "multiply.reduce": "*", "multiply.accumulate": "*",
}  # fmt: skip
"""These reductions are written with an operator between their terms."""
_FUNCTIONS = {
    "max": "max", "cummax": "max", "min": "min", "cummin": "min", "mean": "mean", "any": "any",
    "all": "all", "nansum": "nansum", "logsumexp": "logsumexp",
}  # fmt: skip
"""These are a function of a list of numbers, which has no options and takes them in any order."""


def reduction_formula(name: str) -> Formula:
    """Return the formula of an element that is the reduction `name` of all its sources."""
    if name in INFIX_REDUCTIONS:
        return Formula("", INFIX_REDUCTIONS[name])
    if name in _FUNCTIONS:
        return Formula("", ", ", f"{_FUNCTIONS[name]}({{}})")
    return SOURCES_ONLY
