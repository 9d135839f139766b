"""The widget around a Workbench."""

from __future__ import annotations

from typing import Any

from traitlets import Dict, Unicode, observe, validate

from ndviz.widgets.base import LiveView, script, stylesheet
from ndviz.widgets.shape.workbench import Attempt, Workbench


class ShapeExplorer(LiveView[Workbench]):
    """Change an array's shape by hand, and read the code that does it.

    `expression` is settable and observable; one that cannot be worked out raises a ValueError.
    `result` is the array that it gives.
    """

    _esm = script("../display/explain/explain.js", "shape/shape.js")
    _css = stylesheet("../display/explain/explain.css", "shape/shape.css")

    # Not synced: the page asks by message, so that Python can refuse.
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
        workbench, text = self._open(), str(proposal["value"])
        self._checked = (
            workbench.now if text == workbench.now.expression else workbench.attempt(text)
        )
        return text

    @observe("expression")
    def _move(self, change: Any) -> None:
        with self._lock, self.hold_sync():
            workbench, checked = self._open(), self._checked
            is_checked = checked is not None and checked.expression == change["new"]
            workbench.move_to(
                checked if checked and is_checked else workbench.attempt(change["new"])
            )
            self._frame, self._error = workbench.frame(), ""

    def _perform(self, request: dict[str, Any]) -> None:
        action, text = request.get("action"), str(request.get("text", ""))
        with self._lock:
            if action == "undo":
                self._open().undo()
                self.expression = self._open().now.expression
            elif action == "type":
                self.expression = text.strip() or "x"
            else:
                self.expression = self._open().after(str(action), int(request["axis"]), text)

    def _still_html(self) -> str:
        return self._open().picture()

    def __repr__(self) -> str:
        if self._model is None:
            return "ShapeExplorer(closed)"
        return f"ShapeExplorer({self.expression!r}, shape={self._model.now.last.shape})"
