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
from ndviz.widgets.base import still_bundle
from ndviz.widgets.slices.widget import link_views

_GAP = 16


class LinkedExplorers(Box):  # type: ignore[misc]
    """Its `children` explore actual, expected and their difference."""

    _leaves_one_still = True

    def __init__(self, views: Sequence[Any], still: Callable[[], str]) -> None:
        super().__init__(views, layout=Layout(flex_flow="row wrap", grid_gap=f"8px {_GAP}px"))
        self._still: Callable[[], str] | None = still

    def _ipython_display_(self) -> None:
        # As for one explorer, the still picture is hidden while the first of them is on the page.
        if self._still:
            still = still_bundle(self.children[0]._uid, self._still(), "<linked explorers>")
            display(still, raw=True)
            self.children[0]._display_live(self)

    def _display_(self) -> Any:
        """Called by marimo, which shows anywidgets but not the boxes of ipywidgets."""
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
    actual, expected = verdict.actual, verdict.expected
    if verdict.found is None:
        raise ValueError(
            f"shapes {actual.shape} and {expected.shape} have no cells in common to explore. "
            "Give them one shape first; .hints may say how."
        )
    if verdict.max_abs is None or not actual.size:
        raise ValueError("these arrays hold no numbers to subtract: explore each by itself")
    difference = Difference(actual, expected, verdict.tolerance)
    width = max(200, (style.width - _GAP) // 2)
    common = {"width": width, "channel_axis": None, "names": difference.names}
    shared = _shared_range(actual, expected, style.cmap)
    reach = next((float(one.gap) for one in verdict.examples if one.role == "largest"), 0)
    own = {"cmap": DIVERGING, "vmin": -reach, "vmax": reach} if 0 < reach < np.inf else {}
    views = [
        explore(actual, title="actual", **common, **shared),
        explore(expected, title="expected", **common, **shared),
        explore(difference, title="actual − expected", **common, **own),
    ]
    link_views(*views)
    for name in ("cmap", "vmin", "vmax"):
        link((views[0], name), (views[1], name))
    if verdict.worst is not None:
        views[0].index = verdict.worst
    return LinkedExplorers(views, still)


def _shared_range(actual: Source, expected: Source, cmap: str | None) -> dict[str, Any]:
    steps = even_steps(actual.shape, 16 * SAMPLE_SIZE)
    surveys = [scan_sample(x, overall_quantity(x.dtype), steps) for x in (actual, expected)]
    with np.errstate(all="ignore"):
        scale = fit_scale(np.concatenate([one.sample for one in surveys]), cmap=cmap, log=False)
        low, high = float(scale.low), float(scale.high)
    if low == high:
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    ends = {"vmin": low, "vmax": high} if np.isfinite([low, high]).all() else {}
    return {"cmap": scale.cmap, **ends}
