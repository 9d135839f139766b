"""The widget around a Workbench."""

from __future__ import annotations

from typing import Any

from traitlets import Dict, Unicode, observe, validate

from ndviz.widgets.base import LiveView, script, stylesheet
from ndviz.widgets.shape.workbench import Attempt, Workbench


class ShapeExplorer(LiveView[Workbench]):
    """A widget in which to change an array's shape by hand, and read the code that does it.

    `explore_shape` makes one.

    Attributes
    ----------
    expression : str
        The current expression. It can be set and observed. Setting one that does not work raises a
        ValueError.

    Examples
    --------
    >>> import ndviz as nv
    >>> explorer = nv.explore_shape(nv.zeros((2, 3)), expression="x.T")
    >>> explorer.result.shape
    (3, 2)
    >>> explorer.close()
    """

    _esm = script("../display/explain/explain.js", "shape/shape.js")
    _css = stylesheet("../display/explain/explain.css", "shape/shape.css")

    # This trait is not synced. The page asks by message, so that Python can refuse.
    expression = Unicode("x")
    _frame = Dict().tag(sync=True)

    def __init__(self, workbench: Workbench) -> None:
        self._checked: Attempt | None = None
        super().__init__(workbench, expression=workbench.now.expression, _frame=workbench.frame())

    @property
    def result(self) -> Any:
        """The array that `expression` gives."""
        return self._open().result

    def close(self) -> None:
        self._checked = None
        super().close()

    @validate("expression")
    def _check(self, proposal: Any) -> str:
        workbench = self._open()
        text = str(proposal["value"])
        if text == workbench.now.expression:
            self._checked = workbench.now
        else:
            self._checked = workbench.attempt(text)
        return text

    @observe("expression")
    def _move(self, change: Any) -> None:
        with self._lock, self.hold_sync():
            workbench = self._open()
            attempt = self._checked
            if attempt is None or attempt.expression != change["new"]:
                attempt = workbench.attempt(change["new"])
            workbench.move_to(attempt)
            self._frame = workbench.frame()
            self._error = ""

    def _perform(self, request: dict[str, Any]) -> None:
        action = request.get("action")
        text = str(request.get("text", ""))
        with self._lock:
            if action == "undo":
                self._open().undo()
                self.expression = self._open().now.expression
            elif action == "type":
                self.expression = text.strip() or "x"
            else:
                self.expression = self._open().after(str(action), int(request["axis"]), text)

    def _static_html(self) -> str:
        return self._open().picture()

    def __repr__(self) -> str:
        if self._model is None:
            return "ShapeExplorer(closed)"
        return f"ShapeExplorer({self.expression!r}, shape={self._model.now.last.shape})"
