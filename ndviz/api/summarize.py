"""Compute the exact statistics of an array."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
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
from ndviz.sources.adapters import as_source
from ndviz.sources.derived import masking
from ndviz.sources.source import Source
from ndviz.sources.trees import (
    as_tree,
    distinct_paths,
    is_collection,
    is_stack,
    member_source,
    members,
)

_fields_of = attrgetter(*(declared.name for declared in fields(Statistics)))


@dataclass(frozen=True, repr=False)
class Summary(Statistics, Result):
    """The result of `summarize`.

    Attributes
    ----------
    shape, dtype, size
        Those of the array.
    min, max : scalar or None
        The exact extremes of the finite, unmasked values, in the array's own type.
    mean, std : number or None
        The mean and the standard deviation (ddof=0) of the finite, unmasked values.
    nan, posinf, neginf, zeros, masked : int
        How many values there are of each kind.
    argmin, argmax, first_nan, first_inf : tuple of int or None
        The index of the first such value in row order.

    Examples
    --------
    >>> import ndviz as nv
    >>> summary = nv.summarize([3, 0, 7])
    >>> int(summary.max), summary.argmax, summary.zeros
    (7, (2,), 1)
    """

    _facts: tuple[str, ...] = field(default=(), compare=False)
    """These say where another library's array lives, and whether it needs a gradient."""

    def __repr__(self) -> str:
        parts = (
            printable(self.dtype, 80),
            shape_text(self.shape),
            *self._facts,
            statistics_text(self),
        )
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


def summary_from(statistics: Statistics) -> Summary:
    return Summary(*_fields_of(statistics))


@overload
def summarize(x: Mapping[Any, Any], *, missing: Any = None) -> dict[str, Summary | None]: ...
@overload
def summarize(x: Any, *, missing: Any = None) -> Summary: ...
def summarize(x: Any, *, missing: Any = None) -> Summary | dict[str, Summary | None]:
    """Compute the exact statistics of an array. Each value is read once, in blocks.

    Parameters
    ----------
    x : array_like or collection of arrays
        An array, or a mapping, a list, a tuple, a dataclass or a model that holds arrays. A plain
        list of arrays of one shape counts as one array, as it does in NumPy.
    missing : scalar, optional
        A value that stands for no data, such as -9999. It is counted as masked. In a collection,
        it applies to the arrays whose type could hold it.

    Returns
    -------
    Summary or dict
        A collection gives a dict with a summary for each path, such as "encoder.layers[0]". A
        member that has no values to read gets None.

    Examples
    --------
    >>> import ndviz as nv
    >>> s = nv.summarize([[1.0, 3.0], [float("nan"), 5.0]])
    >>> s.mean, s.argmax, s.first_nan
    (3.0, (1, 1), (1, 0))
    >>> s
    float64  (2, 2)  min 1  max 5  mean 3  std 1.63  1 NaN at [1, 0]
    >>> nv.summarize({"weight": [2.0, 4.0], "bias": [0.5]})["weight"].mean
    3.0
    """
    x = as_tree(x)
    if not is_collection(x) or is_stack(x):
        return _summary(masking(as_source(x), missing))
    if np.ndim(missing):
        raise TypeError(f"missing must be one value, not {missing!r}.")
    sources = ((path, member_source(member)) for path, member in distinct_paths(members(x)))
    return {path: _member_summary(source, missing) for path, source in sources}


def _member_summary(source: Source, missing: Any) -> Summary | None:
    if source.absent:
        return None
    # A file's labels and times cannot hold the missing value, so they stay as they are.
    with suppress(TypeError):
        source = masking(source, missing)
    return _summary(source)


def _summary(source: Source) -> Summary:
    with progress_bar(source) as progress:
        statistics = compute_statistics(source, progress=progress)
    return replace(summary_from(statistics), _facts=_facts_of(source))


def _facts_of(source: Source) -> tuple[str, ...]:
    if source.library not in ("torch", "jax", "cupy"):
        return ()
    about_gradient = [tag for tag in source.tags() if "grad" in tag]
    return (printable(source.device), *about_gradient)
