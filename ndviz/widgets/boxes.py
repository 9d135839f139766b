"""Leaves static pictures for the explorers in a box, which never displays its children itself."""

from collections.abc import Iterable, Iterator
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets import Box


def watch_boxes() -> None:
    """From now on, display the static picture of each explorer in a box before the box itself."""
    shell: Any = get_ipython()
    if shell:
        shell.display_formatter.ipython_display_formatter.for_type(Box, _display)


def _display(box: Any) -> None:
    if not getattr(box, "_leaves_one_still", False):
        for explorer in _explorers([box]):
            explorer._leave_static()
    # Only ipywidgets 7 and some subclasses have this method.
    if not hasattr(box, "_ipython_display_"):
        # On this error, IPython displays the box as it would have without us.
        raise NotImplementedError
    box._ipython_display_()


def _explorers(widgets: Iterable[Any]) -> Iterator[Any]:
    """Yield the explorers at any depth, and start to observe each box that holds some."""
    for widget in widgets:
        if hasattr(widget, "_leave_static"):
            yield widget
        # A Stack puts only one child on the page, so nothing would hide the others' pictures.
        elif isinstance(widget, Box) and widget._model_name != "StackModel":
            found = list(_explorers(widget.children))
            if found:
                widget.observe(_pass_on_outputs, "children")
            yield from found


def _pass_on_outputs(change: Any) -> None:
    """Give the output of each explorer that leaves a box to a new one, or else empty it.

    Otherwise its static picture would come into sight.
    """
    present = list(_explorers(change["new"]))
    newcomers = [explorer for explorer in present if not explorer._static_output]
    for explorer in _explorers(change["old"]):
        output = explorer._static_output
        if not output or explorer in present:
            continue
        explorer._static_output = None
        if newcomers:
            newcomer = newcomers.pop(0)
            newcomer._static_output = output
            newcomer._update_static()
        else:
            output.update({"text/plain": ""}, raw=True)
