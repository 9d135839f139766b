"""The kernel's side of the conversation with the page. link.js has the other side.

One rule always holds: what is on the screen is the current view, or it is visibly covered.

The page has one request under way at a time. Each request gets one reply with the same `id`.

- `view` carries the gestures since the last request. It also says what the page has already: the
  controls of an `epoch`, and as `kept` the key of the frame at its cursor. The reply has the
  cursor, its readout and the running jobs. It has the controls and the frame too, unless the page
  has them. Then an `ahead` message follows for each neighbouring frame that the request listed.
- `probe` asks what is under the pointer. If the reply says `looking`, the value is being read in
  the background, and the page asks again.
- `levels` asks for the values of the current frame, so that the page can repaint it during a drag.

When Python changes the view, a `view` message goes out unasked. If the page's own request is stuck
behind a running cell, the page follows these messages, and says that the user's change has to wait.

An epoch is a run of frames that differ only by the cursor, so the page can keep them by key. Any
other change starts a new epoch, and the page drops them all. A page with WebGL turns a volume by
itself, so a turn starts no epoch there.

A long read gives no frame at first, or a sample that is not `final`. Its job is listed as running
until a reply has carried the result, and the page asks again for as long as any job is running.
While the page has no frame for its cursor, it covers the picture. It does so at once if the kernel
has answered, and after 0.4 seconds if it has not.
"""

from dataclasses import replace
from typing import Any

from ndviz.analysis.scan import Scan
from ndviz.scene.changes import changed
from ndviz.scene.cost import cost_of, is_lazy
from ndviz.scene.expressions import ArgumentCode, show_call
from ndviz.scene.layout import Screen
from ndviz.scene.reader import QUICK_SIZE
from ndviz.scene.view import DEFAULT_TURN, View
from ndviz.widgets.base import error_text
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.gestures import index_at
from ndviz.widgets.slices.viewer import Viewer

Message = dict[str, Any]


class Replies:
    """Makes the messages that carry frames, and numbers the epochs."""

    def __init__(self, argument_code: ArgumentCode) -> None:
        self.argument_code = argument_code
        self._epoch = 0
        self._epoch_settings: tuple[object, ...] = ()

    def forget(self) -> None:
        """Start a new epoch, because the values have changed."""
        self._epoch_settings = ()

    def view(
        self, epoch: int | None, kept: str | None, viewer: Viewer, view: View, screen: Screen
    ) -> Message:
        """Return a `view` message. `epoch` and `kept` say what the page has already."""
        viewer.jobs.collect()
        scan = None
        if not viewer.why_blank:
            scan = viewer.scan(view).value
        current_epoch = self._epoch_of(view, screen, scan)
        message: Message = {"epoch": current_epoch, "index": view.index, "turn": view.turn}
        if current_epoch != epoch:
            message["controls"] = controls_of(view, scan)
        if viewer.why_blank:
            return message | {"blank": True, "note": viewer.why_blank, "jobs": []}

        is_quick = viewer.is_quick(view)
        if is_quick:
            viewer.jobs.drop("picture")
        try:
            message["key"] = frame_key(view)
            message["kept"] = current_epoch == epoch and kept == message["key"]
            if not message["kept"]:
                message["frame"], message["final"] = viewer.frame(view, screen, scan)
            message["call"] = show_call(view, self.argument_code, is_scanned=scan is not None)
            viewer.lookups.collect()
            message["readout"] = viewer.readout(view, view.index)
            message["looking"] = viewer.lookups.is_busy
            message["selected"] = viewer.selected(view)
            message["profile"] = viewer.profile(view, screen)
        except Exception as error:
            # The widget shows any library's error, together with what was read before it.
            message["error"] = error_text(error)
        message["ahead"] = is_quick and _may_fetch_ahead(viewer, view)
        message["jobs"] = viewer.jobs.unfinished()
        return message

    def ahead(self, index: Any, viewer: Viewer, view: View, screen: Screen) -> Message:
        """Return a neighbouring frame, or nothing if it is slow or cannot be read."""
        try:
            scan = viewer.scan(view).value
            there = changed(view, index=index)
            if not viewer.is_quick(there):
                return {}
            frame, is_final = viewer.frame(there, screen, scan)
        except Exception:
            # The error will be shown if the user moves there.
            return {}
        epoch = self._epoch_of(view, screen, scan)
        return {"epoch": epoch, "key": frame_key(there), "frame": frame, "final": is_final}

    def _epoch_of(self, view: View, screen: Screen, scan: Scan | None) -> int:
        view = replace(view, index=(), region={}, profile=None)
        if screen.has_webgl:
            view = replace(view, turn=DEFAULT_TURN)
        settings = (view, screen, scan is None)
        if settings != self._epoch_settings:
            self._epoch += 1
            self._epoch_settings = settings
        return self._epoch


def _may_fetch_ahead(viewer: Viewer, view: View) -> bool:
    """Return whether frames are so cheap that the page may ask for some that it may not need."""
    if not view.kind.shows_elements or view.collapse or is_lazy(view):
        return False
    return cost_of(viewer.reader, view) <= QUICK_SIZE // 2


def probe_reply(index: Any, spans: Any, viewer: Viewer, view: View, screen: Screen) -> Message:
    """Say what is under the pointer. If it cannot be read, the error takes its place."""
    try:
        viewer.lookups.collect()
        readout = viewer.readout(view, index_at(viewer, view, index, spans))
    except Exception as error:
        return {"readout": error_text(error)}
    return {"readout": readout, "looking": viewer.lookups.is_busy}


def levels_reply(viewer: Viewer, view: View, screen: Screen) -> Message:
    try:
        return {"levels": viewer.levels(view, screen) or None}
    except Exception:
        # Without levels, a drag merely waits for the kernel, so there is nothing to report.
        return {"levels": None}


def frame_key(view: View) -> str:
    """Return the name of a frame within its epoch. `keyOf` in link.js makes the same names."""
    pairs = zip(view.index, paging_of(view), strict=True)
    return ",".join(str(at // per_frame if per_frame else 0) for at, per_frame in pairs)


def with_buffers(content: Any) -> tuple[Any, list[bytes]]:
    """Replace each `bytes` in the content by `{"buffer": n}`, and return those bytes beside it."""
    buffers: list[bytes] = []

    def without_bytes(value: Any) -> Any:
        if isinstance(value, bytes):
            buffers.append(value)
            return {"buffer": len(buffers) - 1}
        if isinstance(value, dict):
            return {str(key): without_bytes(item) for key, item in value.items()}
        return value

    return without_bytes(content), buffers
