"""Exact figures of an array."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, overload

import numpy as np

from ndviz.analysis.statistics import Statistics, compute_statistics
from ndviz.api.result import Result
from ndviz.core.formatting import axis_texts, printable, shape_text
from ndviz.display.header import rounded_statistics, statistics_text, zero_text
from ndviz.display.markup import render
from ndviz.display.progress import progress_bar
from ndviz.scene.legend import special_swatches, special_texts
from ndviz.scene.palettes import SEQUENTIAL, palette
from ndviz.sources.adapters import as_source, is_named
from ndviz.sources.derived import masking
from ndviz.sources.members import distinct_paths, member_source, members
from ndviz.sources.source import Source

_figures_of = attrgetter(*(field.name for field in fields(Statistics)))


@dataclass(frozen=True, repr=False)
class Summary(Statistics, Result):
    """What `summarize` found.

    `min`, `max`, `mean` and `std` (with ddof=0) are over the finite, unmasked values, and `None`
    where undefined; `min` and `max` are exact, in the array's own type. `nan`, `posinf`, `neginf`,
    `zeros` and `masked` are counts. `argmin`, `argmax`, `first_nan` and `first_inf` are index
    tuples, the first in row order, or `None`.
    """

    def __repr__(self) -> str:
        parts = (printable(self.dtype, 80), shape_text(self.shape), statistics_text(self))
        return "  ".join(parts).strip()

    def _repr_html_(self) -> str:
        html = render(
            "summary.html",
            dtype=printable(self.dtype, 80),
            axes=axis_texts(self.shape, None),
            figures=rounded_statistics(self),
            places={"min": self.argmin, "max": self.argmax},
            zeros=zero_text(self),
            marks=special_swatches(special_texts(self), palette(SEQUENTIAL)),
        )
        return str(html)


def summary_from(figures: Statistics) -> Summary:
    return Summary(*_figures_of(figures))


@overload
def summarize(x: Mapping[Any, Any], *, missing: Any = None) -> dict[str, Summary | None]: ...
@overload
def summarize(x: Any, *, missing: Any = None) -> Summary: ...
def summarize(x: Any, *, missing: Any = None) -> Summary | dict[str, Summary | None]:
    """Read every value of an array once, in blocks, and give its exact figures.

    `missing` is a value that stands for no data, such as -9999. Its cells count as masked.

    A mapping gives a dict with a summary for each key, or `None` where there are no values to
    read. The key of a nested member is its path, such as "encoder.layers[0]". `missing` applies
    to the members whose type could hold it.

    >>> import ndviz as nv
    >>> s = nv.summarize([[1.0, 3.0], [float("nan"), 5.0]])
    >>> s.mean, s.argmax, s.first_nan
    (3.0, (1, 1), (1, 0))
    >>> s
    float64  (2, 2)  min 1  max 5  mean 3  std 1.63  1 NaN at [1, 0]
    >>> nv.summarize({"weight": [2.0, 4.0], "bias": [0.5]})["weight"].mean
    3.0
    """
    if not is_named(x):
        return _summary(masking(as_source(x), missing))
    if np.ndim(missing):
        raise TypeError(f"missing must be one value, not {missing!r}")
    sources = ((path, member_source(member)) for path, member in distinct_paths(members(x)))
    return {path: _member_summary(source, missing) for path, source in sources}


def _member_summary(source: Source, missing: Any) -> Summary | None:
    if source.absent:
        return None
    with suppress(TypeError):  # A file's labels and times lie beside its numbers.
        source = masking(source, missing)
    return _summary(source)


def _summary(source: Source) -> Summary:
    with progress_bar(source) as progress:
        return summary_from(compute_statistics(source, progress=progress))
