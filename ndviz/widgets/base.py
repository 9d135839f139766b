"""What the explorers share: their assets, and a still picture for when there is no kernel."""

import re
from importlib.resources import files
from typing import Any
from uuid import uuid4

import anywidget
from IPython.display import DisplayHandle, display
from markupsafe import Markup
from traitlets import Unicode

from ndviz.display.markup import render

_NEEDS_A_NOTEBOOK = "This is a widget, which needs a notebook. In a terminal, try nv.show."
# A module's imports of its neighbours, its exports but the default, and its comments.
_MODULE_SYNTAX = re.compile(
    r'^import [^;]*? from "\.[^"]*";$|^export (?!default)|^ */\*\*.*?\*/|^ *//[^\n]*$',
    re.MULTILINE | re.DOTALL,
)


def asset(path: str) -> str:
    """A file under `widgets/`, as text: given a path, anywidget keeps every instance alive."""
    return files("ndviz.widgets").joinpath(path).read_text(encoding="utf-8")


def script(*paths: str) -> str:
    """ES modules, each after those it imports, as the single module that anywidget loads.

    They come to share one scope, so their top-level names must differ.
    """
    joined = _MODULE_SYNTAX.sub("", "\n".join(map(asset, ("dom.js", *paths))))
    return re.sub(r"\n\s+", "\n", joined)


def stylesheet(*paths: str) -> str:
    return "\n".join(map(asset, ("base.css", *paths)))


def still_bundle(uid: str, picture: str, text: str) -> dict[str, str]:
    """The output that shows a picture for as long as the widget `uid` is not on the page."""
    html = render("still.html", uid=uid, picture=Markup(picture))
    return {"text/html": str(html), "text/plain": f"{text}\n{_NEEDS_A_NOTEBOOK}"}


class LiveView(anywidget.AnyWidget):
    """A widget that leaves a picture in the notebook.

    JupyterLab never falls back from a widget to its HTML, so the picture is an output of its own.
    CSS hides it while an element of class `ndviz-live-<uid>` is on the page: `mount` in dom.js
    makes that element.
    """

    _uid = Unicode().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        self._stills: DisplayHandle | None = None
        super().__init__(_uid=uuid4().hex[:12], **traits)

    def _still_html(self) -> str:
        raise NotImplementedError

    def _still(self) -> dict[str, str]:
        return still_bundle(self._uid, self._still_html(), repr(self))

    def _update_still(self) -> None:
        if self._stills and self.comm is not None:
            self._stills.update(self._still(), raw=True)

    def _ipython_display_(self) -> None:
        self._stills = display(self._still(), raw=True, display_id=self._uid)
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data | {"text/html": "", "text/plain": ""}, metadata=metadata, raw=True)

    def close(self) -> None:
        """Remove the widget from the page and release what it holds."""
        if self.comm is not None:
            self.layout.close()
        super().close()
