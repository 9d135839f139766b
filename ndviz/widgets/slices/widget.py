"""The widget around a Viewer: its traits, and its conversation with the page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from threading import RLock, local
from typing import Any

import traitlets
from markupsafe import escape
from traitlets import link, observe, validate

from ndviz.display.progress import progress_bar
from ndviz.scene.text import shape_text
from ndviz.sources.adapters import as_source
from ndviz.sources.windows import Index
from ndviz.widgets.base import LiveView, script, stylesheet
from ndviz.widgets.slices.gestures import Gestures
from ndviz.widgets.slices.jobs import error_text
from ndviz.widgets.slices.messages import with_buffers
from ndviz.widgets.slices.pacing import Paced
from ndviz.widgets.slices.page import page_html
from ndviz.widgets.slices.presenter import Presenter, probe
from ndviz.widgets.slices.state import SETTINGS, ViewState
from ndviz.widgets.slices.still import still_html
from ndviz.widgets.slices.viewer import TARGETS, Viewer
from ndviz.widgets.slices.wording import Expression, selection_of

_MODULES = "link paint stage pointing sliders toolbar colours profile notices explorer"
_SCRIPTS = [f"slices/{name}.js" for name in _MODULES.split()]


class Explorer(LiveView):
    """Moves through an array's slices. Every keyword of `explore` but `names`, `labels` and
    `exact` is also a trait, which can be set, observed and linked.
    """

    _esm = script(*_SCRIPTS)
    _css = stylesheet("slices/explorer.css")

    # Not synced: the page asks by message, so that Python can refuse or adjust.
    index, rows, cols, channel_axis, collapse, facets = (traitlets.Any() for _ in range(6))
    viewport, region, profile, part = (traitlets.Any() for _ in range(4))
    cmap, vmin, vmax, per_slice, log_scale = (traitlets.Any() for _ in range(5))
    precision, width, title = (traitlets.Any() for _ in range(3))

    def __init__(self, viewer: Viewer, state: ViewState) -> None:
        self._viewer: Viewer | None = viewer
        self._state, self._presenter, self._gestures = state, Presenter(), Gestures()
        # Traits are never set under the lock: two linked explorers would wait for each other.
        self._lock, self._here = RLock(), local()
        self._push = Paced(self._send_view, 0.05)
        self._refresh_still = Paced(self._update_still, 1, eager=False)
        super().__init__(**{name: getattr(state, name) for name in SETTINGS})
        self.on_msg(self._on_request)

    @property
    def selection(self) -> Expression:
        """An index expression for the selected region, or for the whole slice if there is none."""
        return selection_of(self._state)

    def goto(self, target: str) -> Index | None:
        """Move the cursor to the next "nan", "inf", "min" or "max" in row order, wrapping.

        Gives the new index, or None, with the cursor where it was, if there is no such value.
        """
        viewer = self._open()
        if target not in TARGETS:
            raise ValueError(f"goto takes {', '.join(map(repr, TARGETS))}; not {target!r}")
        if viewer.is_blank:
            return None
        with progress_bar(viewer.source) as progress:
            found = viewer.find(self._state, target, progress)
        if found is not None:
            self.index = found
        return found

    def update(self, x: Any) -> None:
        """Show new data, or the same array after a change in place, in the same view."""
        source, old = as_source(x), self._open()
        if len(source.shape) != len(old.source.shape):
            raise ValueError(
                f"update keeps the view, so it needs as many axes as before: shape {source.shape} "
                f"cannot follow {old.source.shape}. Call explore for a new view."
            )
        labels = {
            axis: ticks
            for axis, ticks in old.settings.labels.items()
            if len(ticks) == source.shape[axis] and ticks is not old.source.labels.get(axis)
        }
        viewer = Viewer(source, replace(old.settings, labels={**source.labels, **labels}))
        with self._lock:
            old.jobs.close()
            self._viewer, self._state = viewer, self._state.fitted_to(viewer.subject)
            self._presenter.forget()
        self._mirror()

    def save(self, path: str | PathLike[str]) -> None:
        """Write one offline page in which the sliders and play work: 2048 slices at most."""
        file, code = Path(path), script(*_SCRIPTS, "slices/offline.js")
        html = page_html(
            self._open(), self._state, code, stylesheet("slices/explorer.css"), file.stem
        )
        file.write_text(html, encoding="utf-8")

    def close(self) -> None:
        """Remove the widget from the page, stop its scans and release the array."""
        with self._lock:
            self._push.close()
            if self._refresh_still.close():  # The picture that stays must be of the last update.
                self._update_still()
            if self._viewer:
                self._viewer.jobs.close()
            self._viewer = None
        super().close()

    def __repr__(self) -> str:
        if self._viewer is None:
            return "Explorer(closed)"
        subject = self._state.subject
        shape = shape_text(subject.shape, subject.names)
        return f"Explorer({self._viewer.source.dtype_name} {shape}, index={self._state.index})"

    def _open(self) -> Viewer:
        if self._viewer is None:
            raise ValueError("this explorer has been closed")
        return self._viewer

    def _still_html(self) -> str:
        with self._lock:
            try:
                return still_html(self._open(), self._state)
            except Exception as error:  # The explorer must open even if this slice cannot be read.
                return str(escape(error_text(error)))

    @validate(*SETTINGS)
    def _check(self, proposal: Any) -> Any:
        name = proposal["trait"].name
        return getattr(self._state.changed(**{name: proposal["value"]}), name)

    @observe(*SETTINGS)
    def _take(self, change: Any) -> None:
        if change["new"] != getattr(self._state, change["name"]):
            with self._lock:
                self._state = self._state.changed(**{change["name"]: change["new"]})
            self._mirror()

    def _mirror(self) -> None:
        """Bring the traits, the page and the still picture up to date with the state."""
        state, is_nested = self._state, getattr(self._here, "will_answer", False)
        self._here.will_answer = True
        try:
            for name in SETTINGS:
                if getattr(self, name) != getattr(state, name):
                    setattr(self, name, getattr(state, name))
        finally:
            self._here.will_answer = is_nested
        if not is_nested:
            self._push()
        self._refresh_still()

    def _send_view(self, epoch: int | None = None, kept: str | None = None, **more: Any) -> None:
        self._tell("view", partial(self._presenter.view, epoch, kept), **more)

    def _tell(self, kind: str, compose: Callable[..., dict[str, Any]], **more: Any) -> None:
        with self._lock:
            if self._viewer and (
                message := compose(self._viewer, self._state, self._gestures.room)
            ):
                self.send(*with_buffers({"kind": kind, **message, **more}))

    def _on_request(self, widget: Any, request: dict[str, Any], buffers: Any) -> None:
        if request["kind"] == "probe":
            self._tell(
                "probe", partial(probe, request["index"], request["spans"]), id=request["id"]
            )
            return
        self._here.will_answer = True
        try:
            outcome = self._perform(request["gestures"])
        except Exception as error:  # A refused gesture, or the user's own observer.
            outcome = {"error": error_text(error)}
        finally:
            self._here.will_answer = False
        self._send_view(request["epoch"], request["kept"], id=request["id"], **outcome)
        for index in request["ahead"]:
            self._tell("ahead", partial(self._presenter.ahead, index))

    def _perform(self, gestures: list[Any]) -> dict[str, Any]:
        for gesture in gestures:
            with self._lock:
                changes = self._gestures.changes(self._open(), self._state, *gesture)
                self._state = self._state.changed(**changes)
            if changes:
                self._mirror()
        with self._lock:
            found, outcome = self._gestures.go_on_seeking(self._open(), self._state)
        if found is not None:
            self.index = found
        return outcome


def link_views(*explorers: Explorer) -> None:
    """Make explorers of arrays of one shape show the same cells."""
    first, *others = explorers
    for other in others:
        for name in ("index", "rows", "cols", "collapse", "facets", "viewport", "region"):
            link((first, name), (other, name))
