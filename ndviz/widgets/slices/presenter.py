"""Answers the page: what it needs to show a state, given what it already has."""

from dataclasses import replace
from typing import Any

from ndviz.display.look.rows import unread_reason
from ndviz.widgets.slices.controls import controls_of
from ndviz.widgets.slices.geometry import Room, window_of
from ndviz.widgets.slices.gestures import index_at
from ndviz.widgets.slices.jobs import QUICK, error_text
from ndviz.widgets.slices.messages import frame_key
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.viewer import Viewer


class Presenter:
    """Numbers the epochs: within one, frames differ only by the index, so the page keeps them."""

    def __init__(self) -> None:
        self._epoch, self._basis = 0, tuple[object, ...]()

    def forget(self) -> None:
        """Start a new epoch, since the values have changed."""
        self._basis = ()

    def view(
        self, epoch: int | None, kept: str | None, viewer: Viewer, state: ViewState, room: Room
    ) -> dict[str, Any]:
        """The page has the controls of `epoch`, and the frame whose key is `kept`."""
        found = None if viewer.is_blank else viewer.scan(state).value
        message: dict[str, Any] = {
            "epoch": self._epoch_of(state, room, found is None),
            "index": state.index,
        }
        if message["epoch"] != epoch:
            message["controls"] = controls_of(viewer.source, state, found)
        if viewer.is_blank:
            return message | {
                "blank": True,
                "note": unread_reason(viewer.source, exact=True),
                "jobs": [],
            }
        is_quick = viewer.is_quick(state)
        if is_quick:
            viewer.jobs.drop("picture")
        try:
            message["kept"] = message["epoch"] == epoch and kept == frame_key(state)
            if not message["kept"]:
                message |= self._frame(viewer, state, room)
            message["readout"] = viewer.readout(state, state.index)
            message["selected"], message["profile"] = viewer.selected(state), viewer.profile(state)
        except Exception as error:  # Whatever a library raises belongs in the widget.
            message["error"] = error_text(error)
        cost = viewer.reader.cost(state, window_of(state))
        message["ahead"] = cost <= QUICK // 2 and not viewer.source.lazy and not state.collapse
        return message | {"jobs": viewer.jobs.unfinished()}

    def ahead(self, index: Any, viewer: Viewer, state: ViewState, room: Room) -> dict[str, Any]:
        """A neighbouring frame. If it cannot be read, that is said when the user gets there."""
        try:
            epoch = self._epoch_of(state, room, viewer.scan(state).value is None)
            there = state.changed(index=index)
            return (
                {"epoch": epoch, **self._frame(viewer, there, room)}
                if viewer.is_quick(there)
                else {}
            )
        except Exception:
            return {}

    def _frame(self, viewer: Viewer, state: ViewState, room: Room) -> dict[str, Any]:
        reading = viewer.jobs.by_name.get("picture")
        was_read = reading is not None and reading.status == "done"
        frame = viewer.frame(state, room, viewer.scan(state).value)
        # A sample stands in only until the read ends, so the page must ask again.
        is_final = viewer.is_quick(state) or (
            was_read and viewer.jobs.by_name["picture"] is reading
        )
        return {"frame": frame, "key": frame_key(state), "final": is_final}

    def _epoch_of(self, state: ViewState, room: Room, unscanned: bool) -> int:
        basis = (replace(state, index=(), region={}, profile=None), room, unscanned)
        if basis != self._basis:
            self._epoch, self._basis = self._epoch + 1, basis
        return self._epoch


def probe(index: Any, spans: Any, viewer: Viewer, state: ViewState, _: Room) -> dict[str, Any]:
    """What is under the pointer."""
    try:
        return {"readout": viewer.readout(state, index_at(viewer, state, index, spans))}
    except Exception as error:  # Whatever a library raises belongs in the widget.
        return {"readout": error_text(error)}
