"""Still pictures for the explorers in a box of ipywidgets, which never displays its children."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets import Box


def watch_boxes() -> None:
    """From now on, displaying a box first displays the still of each explorer in it."""
    shell: Any = get_ipython()
    if shell:
        shell.display_formatter.ipython_display_formatter.for_type(Box, _display)


def _display(box: Any) -> None:
    if not getattr(box, "_leaves_one_still", False):
        for explorer in _explorers([box]):
            explorer._leave_still()
    if not hasattr(box, "_ipython_display_"):  # Only ipywidgets 7 and some subclasses have it.
        raise NotImplementedError  # IPython then displays the box as it would have.
    box._ipython_display_()


def _explorers(widgets: Iterable[Any]) -> Iterator[Any]:
    """Those at any depth. A box that holds some is followed from then on."""
    for widget in widgets:
        if hasattr(widget, "_leave_still"):
            yield widget
        # A Stack puts only one child on the page, so nothing would hide the others' stills.
        elif isinstance(widget, Box) and widget._model_name != "StackModel":
            if found := list(_explorers(widget.children)):
                widget.observe(_pass_on, "children")
            yield from found


def _pass_on(change: Any) -> None:
    """The still of an explorer that leaves would come into sight. A newcomer takes its place."""
    now = list(_explorers(change["new"]))
    gone = [one for one in _explorers(change["old"]) if one._stills and one not in now]
    for old, new in zip_longest(gone, [one for one in now if not one._stills][: len(gone)]):
        stills, old._stills = old._stills, None
        if new is None:
            stills.update({"text/plain": ""}, raw=True)
        else:
            new._stills = stills
            new._update_still()
