"""The shell that the explorers share: a model under a lock, requests, and a static picture.

A "still" is the static picture that an explorer leaves in the notebook. It is what a reader sees
when there is no kernel.
"""

import re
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
_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
# A line is left alone from its first quote or slash to its last, which protects every string.
_QUOTED_OR_PADDED = re.compile(r"""(?P<quoted>["'`/].*["'`/])| *(?P<sign>[=,;:?{}()<>|&*]) *""")
_NEEDS_A_NOTEBOOK = "This is a widget, which needs a notebook. In a terminal, try nv.show."


def script(*paths: str) -> str:
    """Return modules under `widgets/` as text. Given a path, anywidget would keep every widget."""
    code = bundle(*(f"widgets/{path}" for path in ("dom.js", *paths)))
    # A notebook saves the script of every widget, so the spaces beside punctuation are dropped.
    return _QUOTED_OR_PADDED.sub(lambda found: found["quoted"] or found["sign"], code)


def stylesheet(*paths: str) -> str:
    return bundle(*(f"widgets/{path}" for path in ("base.css", *paths)))


def static_bundle(uid: str, picture: str, text: str, number: int = 0) -> dict[str, str]:
    """Return an output that shows a picture for as long as the widget `uid` is not on the page."""
    html = render("still.html", uid=uid, picture=Markup(picture), number=number)
    return {"text/html": str(html), "text/plain": f"{text}\n{_NEEDS_A_NOTEBOOK}"}


def error_text(error: BaseException) -> str:
    """Return an error as one line. A refusal explains itself, but other errors need their type."""
    text = str(error)
    if type(error) not in (ValueError, TypeError, IndexError):
        text = f"{type(error).__name__}: {text}"
    return one_line(text, 500)


def _with_nones(value: Any) -> Any:
    """Convert JavaScript's null to None. JupyterLite hands it over as an object of Pyodide's."""
    if isinstance(value, dict):
        return {key: _with_nones(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nones(item) for item in value]
    if type(value).__name__ == "JsNull":
        return None
    return value


class LiveView(anywidget.AnyWidget, Generic[Model]):
    """A widget around a plain model, which holds the arrays until `close`.

    The page changes nothing itself. It sends requests, so that Python can refuse them. `_perform`
    carries a request out, and `_answer` then tells the page what happened.

    JupyterLab never falls back from a widget to its HTML, so the static picture is an output of its
    own. CSS hides it while an element of class `ndviz-live-<uid>` is on the page. `mount` in
    dom.js makes that element.
    """

    _uid = Unicode().tag(sync=True)
    _error = Unicode().tag(sync=True)

    def __init__(self, model: Model | None, **traits: Any) -> None:
        self._model = model
        self._lock = RLock()
        self._static_output: DisplayHandle | None = None
        self._still_number = 0
        super().__init__(_uid=uuid4().hex[:12], **traits)
        self.on_msg(self._on_request)
        watch_boxes()

    def _perform(self, request: dict[str, Any]) -> None:
        raise NotImplementedError

    def _answer(self, request: dict[str, Any], error: str) -> None:
        self._error = error

    def _static_html(self) -> str:
        raise NotImplementedError

    def _open(self) -> Model:
        if self._model is None:
            raise ValueError("This explorer has been closed. Open a new one.")
        return self._model

    def _on_request(self, widget: Any, request: dict[str, Any], buffers: Any) -> None:
        if self.comm is None:
            return
        request = _with_nones(request)
        wants_receipt = request.pop("receipt", False)
        try:
            self._perform(request)
        except Exception as error:
            # This may be a refusal, a library's error, or an error in the user's own observer.
            self._answer(request, error_text(error))
        else:
            self._answer(request, "")
        if wants_receipt:
            self.send({"kind": "receipt"})

    def _still(self) -> dict[str, str]:
        with self._lock:
            return static_bundle(self._uid, self._static_html(), repr(self), self._still_number)

    def _update_static(self) -> None:
        if self._static_output and self.comm is not None:
            self._still_number += 1
            self._static_output.update(self._still(), raw=True)
            self.send({"kind": "still", "number": self._still_number})

    def _leave_static(self) -> None:
        self._static_output = display(self._still(), raw=True, display_id=self._uid)

    def _ipython_display_(self) -> None:
        self._leave_static()
        self._display_live(self)

    def _display_live(self, widget: Any) -> None:
        """Display this widget or a box around it. Colab needs anywidget's metadata for both."""
        data, metadata = self._repr_mimebundle_() or ({}, {})
        live = {_WIDGET_MIME_TYPE: data[_WIDGET_MIME_TYPE] | {"model_id": widget.model_id}}
        display(live | {"text/html": "", "text/plain": ""}, metadata=metadata, raw=True)

    def close(self) -> None:
        """Remove the widget from the page, and release the arrays that it holds.

        Examples
        --------
        >>> import ndviz as nv
        >>> w = nv.explore_shape((2, 3))
        >>> w.close()
        """
        with self._lock:
            self._model = None
        if self.comm is not None:
            self.layout.close()
        super().close()
