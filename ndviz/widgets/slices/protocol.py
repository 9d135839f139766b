"""The kernel's side of the conversation with the page. link.js has the other side.

The invariant: what is on screen is the current view, or is visibly covered.

The page has one request under way at a time, and each gets one reply with its `id`:

- `probe` asks what is under the pointer. While a reply says `looking`, a value is being read in the
  background, and the page asks again.
- `levels` asks for the current frame's values, with which a dragged range is painted at once.
- `view` carries the gestures made since the last request, and says what the page has: the
  controls of an `epoch` and, as `kept`, the key of the frame at its cursor. The reply has the
  cursor, its readout and the running jobs, and the controls and the frame unless the page has them.
  An `ahead` message follows for each neighbouring frame that the request listed.

When Python changes the view, a `view` message goes out unasked. A page whose request waits for a
running cell follows these, cursor and all, and says that its own change waits.

Within an epoch, frames differ only by the cursor (a page with WebGL turns a volume itself),
 so the page keeps them by key. Any other change
starts a new epoch, and the page drops them all. A long read gives no frame, or a sample that is not
`final`, and a job is listed as running until a reply has carried its result, so the page asks again
until it has. While the page has no frame for its cursor it covers the picture: at once if the
kernel has answered, and after 0.4 s if it has not.
"""

from dataclasses import replace
from typing import Any

from ndviz.scene.changes import changed
from ndviz.scene.cost import cost_of, is_lazy
from ndviz.scene.expressions import Spelling, show_call
from ndviz.scene.layout import Screen
from ndviz.scene.reader import QUICK
from ndviz.scene.view import TURN, View
from ndviz.widgets.base import error_text
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.gestures import index_at
from ndviz.widgets.slices.viewer import Viewer

Message = dict[str, Any]


class Replies:
    """Makes the messages, and numbers the epochs."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._epoch, self._basis = 0, tuple[object, ...]()

    def forget(self) -> None:
        """Start a new epoch, since the values have changed."""
        self._basis = ()

    def view(
        self, epoch: int | None, kept: str | None, viewer: Viewer, view: View, screen: Screen
    ) -> Message:
        """`epoch` and `kept` say what the page has."""
        viewer.jobs.collect()
        scan = None if viewer.blank else viewer.scan(view).value
        message: Message = {"epoch": self._number(view, screen, scan is None), "index": view.index}
        message["turn"] = view.turn
        if message["epoch"] != epoch:
            message["controls"] = controls_of(view, scan)
        if viewer.blank:
            return message | {"blank": True, "note": viewer.blank, "jobs": []}
        if is_quick := viewer.is_quick(view):
            viewer.jobs.drop("picture")
        try:
            message["key"] = frame_key(view)
            message["kept"] = message["epoch"] == epoch and kept == message["key"]
            if not message["kept"]:
                message["frame"], message["final"] = viewer.frame(view, screen, scan)
            message["call"] = show_call(view, self.spelling, is_scanned=scan is not None)
            viewer.lookups.collect()
            message["readout"] = viewer.readout(view, view.index)
            message["looking"] = viewer.lookups.is_busy
            message["selected"] = viewer.selected(view)
            message["profile"] = viewer.profile(view, screen)
        except Exception as error:  # Whatever a library raises belongs in the widget.
            message["error"] = error_text(error)
        is_cheap = is_quick and view.mode != "volume" and cost_of(viewer.reader, view) <= QUICK // 2
        message["ahead"] = is_cheap and not is_lazy(view) and not view.collapse
        return message | {"jobs": viewer.jobs.unfinished()}

    def ahead(self, index: Any, viewer: Viewer, view: View, screen: Screen) -> Message:
        """A neighbouring frame. If it cannot be read, that is said when the user gets there."""
        try:
            scan, there = viewer.scan(view).value, changed(view, index=index)
            if not viewer.is_quick(there):
                return {}
            frame, is_final = viewer.frame(there, screen, scan)
        except Exception:
            return {}
        epoch = self._number(view, screen, scan is None)
        return {"epoch": epoch, "key": frame_key(there), "frame": frame, "final": is_final}

    def _number(self, view: View, screen: Screen, unscanned: bool) -> int:
        turn = TURN if screen.has_webgl else view.turn
        basis = (replace(view, index=(), region={}, profile=None, turn=turn), screen, unscanned)
        if basis != self._basis:
            self._epoch, self._basis = self._epoch + 1, basis
        return self._epoch


def probe(index: Any, spans: Any, viewer: Viewer, view: View, _: Screen) -> Message:
    """What is under the pointer."""
    try:
        viewer.lookups.collect()
        readout = viewer.readout(view, index_at(viewer, view, index, spans))
        return {"readout": readout, "looking": viewer.lookups.is_busy}
    except Exception as error:  # Whatever a library raises belongs in the widget.
        return {"readout": error_text(error)}


def levels(viewer: Viewer, view: View, screen: Screen) -> Message:
    """Without them a dragged range waits for the kernel, so a failure needs no word."""
    try:
        return {"levels": viewer.levels(view, screen) or None}
    except Exception:
        return {"levels": None}


def frame_key(view: View) -> str:
    """Names a frame among those of its epoch. `keyOf` in link.js agrees."""
    pairs = zip(view.index, paging_of(view), strict=True)
    return ",".join(str(at // page if page else 0) for at, page in pairs)


def with_buffers(content: Any) -> tuple[Any, list[bytes]]:
    """Content in which each `bytes` has become `{"buffer": n}`, and those bytes."""
    buffers: list[bytes] = []

    def stripped(value: Any) -> Any:
        if isinstance(value, bytes):
            buffers.append(value)
            return {"buffer": len(buffers) - 1}
        if isinstance(value, dict):
            return {str(key): stripped(item) for key, item in value.items()}
        return value

    return stripped(content), buffers
