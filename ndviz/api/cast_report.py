"""What a cast would do to an array."""

from dataclasses import dataclass
from typing import Any

from ndviz.analysis.dtypes.casts import check_castable
from ndviz.analysis.dtypes.formats import Fate, as_dtype
from ndviz.api.options import current_style
from ndviz.api.result import Result
from ndviz.display.dtypes.cast import cast_view
from ndviz.scene.defaults import open_view
from ndviz.sources.adapters import as_source


@dataclass(frozen=True, repr=False, eq=False)
class CastReport(Result):
    """What `cast_report` found. It keeps no reference to the array.

    `exact`, `rounded`, `underflowed`, `overflowed` and `invalid` count the unmasked values.
    `max_abs_error` is over the rounded and underflowed ones, and `worst` is the index of the
    first that has it; if there are none, they are 0 and `None`.
    """

    _html: str
    _text: str
    exact: int
    rounded: int
    underflowed: int
    overflowed: int
    invalid: int
    max_abs_error: float
    worst: tuple[int, ...] | None
    _width: int = 0

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._text

    @property
    def _page_width(self) -> int:
        return self._width or super()._page_width


def cast_report(x: Any, dtype: Any, *, width: int | None = None) -> CastReport:
    """Count and picture what a cast to `dtype` would do to each value, without making the copy.

    A value stays `exact` (NaN to NaN too); is `overflowed` if it is finite but out of range after
    rounding, or for an integer type truncation; `underflowed` if it becomes zero in a float type;
    `invalid` if it is a NaN, an infinity, a zero or a negative that the type does not have; and
    `rounded` if it changes in any other way. `width` is the room for the picture, in pixels.

    >>> import ndviz as nv
    >>> r = nv.cast_report([1.0, 0.1, 65520.0, 1e-9], "float16")
    >>> r.exact, r.rounded, r.overflowed, r.underflowed, r.worst
    (1, 1, 1, 1, (1,))
    """
    source, target = as_source(x), as_dtype(dtype)
    check_castable(source, target)
    width = current_style(None, None, width).width
    view = cast_view(open_view(source, width=width), target)
    counts = {fate.name: view.counts.counts[fate] for fate in Fate}
    error, index = 0.0, None
    if view.worst and view.counts.worst:
        error, index = view.worst.error or view.counts.worst.value, view.worst.index
    return CastReport(
        view.html, view.text, **counts, max_abs_error=error, worst=index, _width=width
    )
