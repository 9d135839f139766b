"""The shell that the explorers share: a model under a lock, requests, and a still picture."""

from threading import RLock
from typing import Any, Generic, TypeVar
from uuid import uuid4

import anywidget
from IPython.display import DisplayHandle, display
from markupsafe import Markup
from traitlets import Unicode

from ndviz.core.formatting import one_line
from ndviz.display.markup import bundle, render
from ndviz.widgets.boxes import watch_boxes

Model = TypeVar("Model")
_VIEW = "application/vnd.jupyter.widget-view+json"
_NEEDS_A_NOTEBOOK = "This is a widget, which needs a notebook. In a terminal, try nv.show."


def script(*paths: str) -> str:
    """Modules under `widgets/`, as text: given a path, anywidget keeps every instance alive."""
    return bundle(*(f"widgets/{path}" for path in ("dom.js", *paths)))


def stylesheet(*paths: str) -> str:
    return bundle(*(f"widgets/{path}" for path in ("base.css", *paths)))


def still_bundle(uid: str, picture: str, text: str, number: int = 0) -> dict[str, str]:
    """The output that shows a picture for as long as the widget `uid` is not on the page."""
    html = render("still.html", uid=uid, picture=Markup(picture), number=number)
    return {"text/html": str(html), "text/plain": f"{text}\n{_NEEDS_A_NOTEBOOK}"}


def error_text(error: BaseException) -> str:
    """A refusal explains itself. Any other error needs its type."""
    is_refusal = type(error) in (ValueError, TypeError, IndexError)
    return one_line(error if is_refusal else f"{type(error).__name__}: {error}", 500)


def _with_nones(value: Any) -> Any:
    """JupyterLite hands over JavaScript's null as an object of Pyodide's own."""
    if isinstance(value, dict):
        return {key: _with_nones(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nones(item) for item in value]
    return None if type(value).__name__ == "JsNull" else value


class LiveView(anywidget.AnyWidget, Generic[Model]):
    """A widget around a plain model, which holds the arrays until `close`.

    The page sends requests, so that Python can refuse them: `_perform` carries one out, and
    `_answer` then tells the page.

    JupyterLab never falls back from a widget to its HTML, so the still picture is an output of its
    own. CSS hides it while an element of class `ndviz-live-<uid>` is on the page: `mount` in
    dom.js makes that element.
    """

    _uid = Unicode().tag(sync=True)
    _error = Unicode().tag(sync=True)

    def __init__(self, model: Model | None, **traits: Any) -> None:
        self._model, self._lock = model, RLock()
        self._stills: DisplayHandle | None = None
        self._still_number = 0
        super().__init__(_uid=uuid4().hex[:12], **traits)
        self.on_msg(self._on_request)
        watch_boxes()

    def _perform(self, request: dict[str, Any]) -> None:
        raise NotImplementedError

    def _answer(self, request: dict[str, Any], error: str) -> None:
        self._error = error

    def _still_html(self) -> str:
        raise NotImplementedError

    def _open(self) -> Model:
        if self._model is None:
            raise ValueError("this explorer has been closed")
        return self._model

    def _on_request(self, widget: Any, request: dict[str, Any], buffers: Any) -> None:
        if self.comm is None:
            return
        request = _with_nones(request)
        wants_receipt = request.pop("receipt", False)
        try:
            self._perform(request)
        except Exception as error:  # A refusal, a library's error, or the user's own observer.
            self._answer(request, error_text(error))
        else:
            self._answer(request, "")
        if wants_receipt:
            self.send({"kind": "receipt"})

    def _still(self) -> dict[str, str]:
        with self._lock:
            return still_bundle(self._uid, self._still_html(), repr(self), self._still_number)

    def _update_still(self) -> None:
        if self._stills and self.comm is not None:
            self._still_number += 1
            self._stills.update(self._still(), raw=True)
            self.send({"kind": "still", "number": self._still_number})

    def _leave_still(self) -> None:
        self._stills = display(self._still(), raw=True, display_id=self._uid)

    def _ipython_display_(self) -> None:
        self._leave_still()
        self._display_live(self)

    def _display_live(self, widget: Any) -> None:
        """This widget, or a box around it: anywidget's metadata is what Colab needs for both."""
        data, metadata = self._repr_mimebundle_() or ({}, {})
        live = {_VIEW: data[_VIEW] | {"model_id": widget.model_id}}
        display(live | {"text/html": "", "text/plain": ""}, metadata=metadata, raw=True)

    def close(self) -> None:
        """Remove the widget from the page and release what it holds."""
        with self._lock:
            self._model = None
        if self.comm is not None:
            self.layout.close()
        super().close()
