"""The function `explore`, which opens a widget for moving through the slices of an array."""

from __future__ import annotations

import sys
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from ndviz.api.keywords import takes_picture_keywords, with_defaults
from ndviz.api.options import style_keywords
from ndviz.api.show import picture_of
from ndviz.display.progress import progress_bar
from ndviz.scene.defaults import open_view
from ndviz.scene.view import DEFAULT_WIDTH
from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive
from ndviz.sources.files.formats import is_array_file
from ndviz.sources.trees import member_source

if TYPE_CHECKING:
    from ndviz.widgets.slices.widget import Explorer


@takes_picture_keywords
def explore(x: Any, **given: Any) -> Explorer:
    """Open a widget that takes you from a whole array down to one exact value.

    It takes the same keywords as `show`. Here `index` is the cursor, `viewport` is the zoom, and
    `region` is the selection. Each axis that no keyword places gets a slider. Without `width`, the
    widget is as wide as the notebook's cell.

    Parameters
    ----------
    x : array
        An array of any library and any size. It stays in the kernel.
    {keywords}

    Returns
    -------
    Explorer
        The widget. Make it the last line of a cell to display it.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.zeros((5, 30, 40))
    >>> x[3, 20, 10] = np.nan
    >>> w = explore(x, names=["z", "y", "x"])
    >>> w.goto("nan")
    (3, 20, 10)
    >>> w.region = {"y": (18, 22)}
    >>> x[w.selection].shape
    (4, 40)
    >>> w.close()
    """
    # The widget libraries are slow to import, so `import ndviz` leaves them out.
    from ndviz.widgets.arguments import Argument, argument_node
    from ndviz.widgets.slices.naming import Naming, overlays_of
    from ndviz.widgets.slices.viewer import Viewer
    from ndviz.widgets.slices.widget import Explorer

    keywords = with_defaults("explore", given)
    keywords |= style_keywords(keywords["cmap"], keywords["precision"], keywords["width"])
    exact = keywords.pop("exact")
    member, array = _one_array(x)
    view = open_view(as_source(array), live=True, **keywords)
    view = view.with_fields(fills_page=given.get("width") is None and view.width == DEFAULT_WIDTH)

    written = partial(argument_node, sys._getframe(1), "explore")
    by_code = {
        name: Argument(keywords[name], written(name))
        for name in ("labels", "coords", "points")
        if keywords[name] is not None
    }
    overlays = overlays_of(Argument(keywords["overlay"], written("overlay")))
    naming = Naming(Argument(x, written("x", is_first=True)), overlays, member=member, **by_code)

    viewer = Viewer(view.layer.values)
    if exact and not viewer.why_blank:
        with progress_bar(viewer.source) as progress:
            viewer.scan(view).finish(progress)
    # This scans a small array now, so that the traits start with its colours.
    viewer.known_scan(view)
    return Explorer(viewer, view, naming, picture_of)


def _one_array(x: Any) -> tuple[str | None, Any]:
    """Return the array to explore. For a file with a pyramid, also return that member's key."""
    if isinstance(x, PathLike) or (isinstance(x, str) and is_array_file(x)):
        raise TypeError(f"explore takes an array, not a path. Try nv.explore(nv.load({str(x)!r})).")
    if isinstance(x, Archive):
        for key, member in x.sources():
            source = member_source(member)
            if source.levels:
                return key, source
    return None, x
