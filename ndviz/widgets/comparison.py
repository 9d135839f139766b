"""Explorers of two arrays and their difference, which move as one."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from IPython.display import display
from ipywidgets import Box, Layout
from traitlets import link

from ndviz.analysis.comparison.verdict import Verdict
from ndviz.analysis.comparison.views import Difference
from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.scan import SAMPLE_SIZE, even_steps, scan_sample
from ndviz.scene.checks import Style
from ndviz.scene.palettes import DIVERGING
from ndviz.scene.scale import fit_scale
from ndviz.sources.source import Source
from ndviz.widgets.base import static_bundle
from ndviz.widgets.slices.widget import link_views

_GAP = 16


class LinkedExplorers(Box):  # type: ignore[misc]
    """A box whose three `children` explore actual, expected and their difference."""

    _leaves_one_still = True

    def __init__(self, views: Sequence[Any], still: Callable[[], str]) -> None:
        super().__init__(views, layout=Layout(flex_flow="row wrap", grid_gap=f"8px {_GAP}px"))
        self._still: Callable[[], str] | None = still

    def _ipython_display_(self) -> None:
        # As for one explorer, the static picture is hidden while the first of them is on the page.
        if self._still:
            still = static_bundle(self.children[0]._uid, self._still(), "<linked explorers>")
            display(still, raw=True)
            self.children[0]._display_live(self)

    def _display_(self) -> Any:
        """Return the explorers for marimo, which shows anywidgets but no box of ipywidgets."""
        return sys.modules["marimo"].hstack(list(self.children), justify="start", wrap=True)

    def close(self) -> None:
        """Close the three explorers and release the arrays."""
        if self.comm is not None:
            self._still = None
            for widget in (*self.children, self.layout):
                widget.close()
        super().close()


def linked_explorers(
    verdict: Verdict, explore: Callable[..., Any], style: Style, still: Callable[[], str]
) -> LinkedExplorers:
    """Return three linked explorers. `still` gives the HTML to show when they are not live."""
    actual = verdict.actual
    expected = verdict.expected
    if verdict.differences is None:
        raise ValueError(
            f"The shapes {actual.shape} and {expected.shape} have no elements in common. "
            "To explore them, give both one shape first. The comparison's .hints may say how."
        )
    if verdict.max_abs is None or not actual.size:
        raise ValueError("These arrays hold no numbers to subtract. Explore each one by itself.")
    difference = Difference(actual, expected, verdict.tolerance)
    width = max(200, (style.width - _GAP) // 2)
    common = {"width": width, "channel_axis": None, "names": difference.names}
    shared_colours = _shared_colours(actual, expected, style.cmap)
    explorers = [
        explore(actual, title="actual", **common, **shared_colours),
        explore(expected, title="expected", **common, **shared_colours),
        explore(difference, title="actual − expected", **common, **_difference_colours(verdict)),
    ]
    link_views(*explorers)
    for name in ("cmap", "vmin", "vmax"):
        link((explorers[0], name), (explorers[1], name))
    if verdict.worst is not None:
        explorers[0].index = verdict.worst
    return LinkedExplorers(explorers, still)


def _shared_colours(actual: Source, expected: Source, cmap: str | None) -> dict[str, Any]:
    """Return keywords that put both arrays on one scale, which is fitted to a sample of each."""
    steps = even_steps(actual.shape, 16 * SAMPLE_SIZE)
    samples = [scan_sample(x, overall_quantity(x.dtype), steps).sample for x in (actual, expected)]
    with np.errstate(all="ignore"):
        scale = fit_scale(np.concatenate(samples), cmap=cmap, log=False)
        low = float(scale.low)
        high = float(scale.high)
    if low == high:
        margin = max(1, abs(low))
        low -= margin
        high += margin
    if not np.isfinite([low, high]).all():
        return {"cmap": scale.cmap}
    return {"cmap": scale.cmap, "vmin": low, "vmax": high}


def _difference_colours(verdict: Verdict) -> dict[str, Any]:
    """Return keywords for a scale that is symmetric about 0 and reaches the largest difference."""
    largest = next((float(one.error) for one in verdict.examples if one.role == "largest"), 0)
    if not 0 < largest < np.inf:
        return {}
    return {"cmap": DIVERGING, "vmin": -largest, "vmax": largest}
