"""The widget around a Viewer: its traits, and its conversation with the page."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from threading import local
from typing import TYPE_CHECKING, Any

import traitlets
from IPython.core.getipython import get_ipython
from markupsafe import escape
from traitlets import link, observe, validate

from ndviz.core.formatting import shape_text
from ndviz.display.look.page import Page
from ndviz.display.progress import progress_bar
from ndviz.display.saving import PAGE_SUFFIXES, checked_suffix, write_safely
from ndviz.scene.changes import changed
from ndviz.scene.checks import SETTINGS
from ndviz.scene.colouring import colouring_for
from ndviz.scene.expressions import Expression, selection
from ndviz.scene.view import View
from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index
from ndviz.widgets.arguments import Argument, argument_node, assigned_node
from ndviz.widgets.base import LiveView, error_text, script, stylesheet
from ndviz.widgets.slices.continuity import SliceMemory, updated
from ndviz.widgets.slices.gestures import Gestures
from ndviz.widgets.slices.jobs import Throttle
from ndviz.widgets.slices.naming import Naming, overlays_of
from ndviz.widgets.slices.offline import offline_page
from ndviz.widgets.slices.protocol import Message, Replies, levels, probe, with_buffers
from ndviz.widgets.slices.viewer import TARGETS, Viewer

if TYPE_CHECKING:
    from ndviz import Picture

_MODULES = "link paint volume stage pointing sliders toolbar draft layers settings profile"
_MODULES += " notices explorer"
_SCRIPTS = [f"slices/{name}.js" for name in _MODULES.split()]


class Explorer(LiveView[Viewer]):
    """Moves through an array's slices. Every keyword of `explore` but `names`, `labels` and
    `exact` is also a trait, which can be set, observed and linked.
    """

    _esm = script(*_SCRIPTS)
    _css = stylesheet("slices/explorer.css")

    # Not synced: the page asks by message, so that Python can refuse or adjust.
    index, rows, cols, channel_axis, collapse, facets = (traitlets.Any() for _ in range(6))
    viewport, region, profile, part = (traitlets.Any() for _ in range(4))
    cmap, vmin, vmax, per_slice, log_scale = (traitlets.Any() for _ in range(5))
    pool, missing, scale_by, precision, width, title = (traitlets.Any() for _ in range(6))
    channels, overlay, opacity, spacing, origin = (traitlets.Any() for _ in range(5))
    view, depth, turn, translucent = (traitlets.Any() for _ in range(4))

    def __init__(
        self, viewer: Viewer, view: View, naming: Naming, as_picture: Callable[[Page], Picture]
    ) -> None:
        self._model, self._view, self._as_picture = viewer, naming.named(view), as_picture
        self._naming: Naming | None = naming
        self._replies = Replies(naming.spelling())
        self._gestures = Gestures()
        self._slice_memory = SliceMemory()
        self._read_for_still: object = None
        self._shell: Any = get_ipython()
        self._thread = local()
        self._push = Throttle(self._send_view, 0.05)
        self._refresh_still = Throttle(self._update_still, 1, eager=False)
        super().__init__(viewer, **{name: self._setting(name) for name in SETTINGS})
        if self._shell:
            self._shell.events.register("post_run_cell", self._after_cell)

    @property
    def selection(self) -> Expression:
        """An index expression for the selected region, or for the whole slice if there is none."""
        return selection(self._view)

    @property
    def values(self) -> HostArray:
        """A copy of the selection as on screen: collapsed, by facet, row, column and channel.

        >>> import numpy as np, ndviz as nv
        >>> w = nv.explore(np.arange(12).reshape(2, 2, 3), collapse={0: "max"}, rows=2)
        >>> w.values.tolist()
        [[6, 9], [7, 10], [8, 11]]
        >>> w.close()
        """
        return self._open().values(self._view)

    def show(self) -> Picture:
        """The static picture of what is in view, in the same colours. It waits for long reads.

        >>> import numpy as np, ndviz as nv
        >>> x = np.arange(24).reshape(2, 3, 4)
        >>> w = nv.explore(x, index={0: 1})
        >>> w.show().to_image() == nv.show(x, index={0: 1}).to_image()
        True
        >>> w.close()
        """
        viewer = self._open()
        self._rename()
        with progress_bar(viewer.source) as progress:
            return self._as_picture(viewer.page(self._view, progress))

    def goto(self, target: str) -> Index | None:
        """Move the cursor to the next "nan", "inf", "min" or "max" in row order, wrapping.

        Gives the new index, or None, with the cursor where it was, if there is no such value.
        """
        viewer = self._open()
        if target not in TARGETS:
            raise ValueError(f"goto takes {', '.join(map(repr, TARGETS))}; not {target!r}")
        if viewer.blank:
            return None
        with progress_bar(viewer.source) as progress:
            index = viewer.find(self._view, target, progress)
        if index is not None:
            self._gestures.has_placed_cursor = True
            self.index = index
        return index

    def update(self, x: Any, *, overlay: Any = ...) -> None:
        """Show new data, or the same array after a change in place, in the same view.

        The overlays stay, and are read afresh, unless `overlay` gives new ones. One that was
        computed, such as `m > 0`, is not computed again: pass it again if `m` has changed.
        """
        source, old = as_source(x), self._open()
        if len(source.shape) != len(old.source.shape):
            raise ValueError(
                f"update keeps the view, so it needs as many axes as before: shape {source.shape} "
                f"cannot follow {old.source.shape}. Call explore for a new view."
            )
        written = partial(argument_node, sys._getframe(1), "update")
        names: dict[str, Any] = {"array": Argument(x, written("x", is_first=True)), "member": None}
        with self._lock:
            if overlay is ...:
                view = updated(old, self._view, source)
                if self._naming and self._naming.overlays:
                    self._naming.overlays.forget_computations()
            else:
                view = updated(old, self._view.with_fields(layers=(self._view.layer,)), source)
                view = changed(view, overlay=overlay)
                names["overlays"] = overlays_of(Argument(overlay, written("overlay")))
            if source.shape != old.source.shape:
                self._slice_memory.forget()
                names["labels"] = None  # Some of them may no longer fit.
            self._start_afresh(view, is_update=True)
            self._rename(**names)
        self._mirror()

    def save(self, path: str | PathLike[str]) -> None:
        """Write one offline page in which the sliders and play work: 2048 slices at most.

        A name that ends in .png or .pdf gets the picture of `show` instead.
        """
        if checked_suffix(path) not in PAGE_SUFFIXES:
            self.show().save(path)
            return
        self._rename()
        code, title = script(*_SCRIPTS, "slices/offline.js"), Path(path).stem
        write_safely(path, offline_page(self._open(), self._view, code, self._css, title))

    def close(self) -> None:
        """Remove the widget from the page, stop its scans and release the array."""
        with self._lock:
            self._push.close()
            if self._refresh_still.close():  # The picture that stays must be of the last update.
                self._update_still()
            if self._model:
                self._model.close()
            if self._shell:
                with suppress(ValueError):  # It has been closed before.
                    self._shell.events.unregister("post_run_cell", self._after_cell)
            self._naming = None
            gone = AbsentSource(self._view.shape, self._view.layer.source.dtype, "closed")
            self._view = self._view.with_fields(
                layers=self._view.layers[:1], source=gone, overlay=None
            )
            self._trait_values["overlay"] = None
            self._replies.forget()
            super().close()

    def __repr__(self) -> str:
        if self._model is None:
            return "Explorer(closed)"
        shape = shape_text(self._view.shape, self._view.names)
        return f"Explorer({self._view.layer.source.dtype_name} {shape}, index={self._view.index})"

    def _start_afresh(self, view: View, is_update: bool = False) -> None:
        """The values have changed, so nothing that was read still holds."""
        viewer = Viewer(view.layer.values, is_update=is_update)
        self._open().close()
        self._model, self._view = viewer, view
        self._replies.forget()

    def _rename(self, **arguments: Any) -> bool:
        """Call each array by the code that gives it now, and say whether that is news."""
        with self._lock:
            if self._naming is None:
                return False
            self._naming = replace(self._naming, **arguments)
            view = self._naming.named(self._view)
            spelling = self._naming.spelling()
            is_news = view is not self._view or spelling != self._replies.spelling
            self._view = view
            self._replies.spelling = spelling
            return is_news

    def _after_cell(self, _: Any) -> None:
        """The cell may have given another value to a variable that names an array here."""
        if self._rename() and self._gestures.screen.is_live:
            self._push()

    def _still_html(self) -> str:
        try:
            viewer = self._open()
            self._read_for_still = viewer.what_is_ready(self._view)
            return viewer.still(self._view)
        except Exception as error:  # The explorer must open even if this slice cannot be read.
            return str(escape(error_text(error)))

    def _setting(self, name: str, view: View | None = None) -> Any:
        """What a trait reads. That of `log_scale` is always a bool: the spacing in use."""
        view = view or self._view
        if name != "log_scale" or view.layer.log_scale is not None:
            return view.get(name)
        job = self._model.jobs.by_name.get("scan") if self._model else None
        return bool(job and job.value and colouring_for(view, job.value).scale.log)

    @validate(*SETTINGS)
    def _check(self, proposal: Any) -> Any:
        name = proposal["trait"].name
        return changed(self._view, **{name: proposal["value"]}).get(name)

    @observe(*SETTINGS)
    def _take(self, change: Any) -> None:
        is_renewed = change["name"] == "overlay" and change["new"] is change["old"] is not None
        if is_renewed or _differ(change["name"], change["new"], self._setting(change["name"])):
            with self._lock:
                self._view = self._slice_memory.changed(
                    self._view, **{change["name"]: change["new"]}
                )
                if change["name"] == "overlay":
                    given = Argument(change["new"], assigned_node("overlay"))
                    self._rename(overlays=overlays_of(given))
                if change["name"] == "missing":
                    self._start_afresh(self._view)
            self._mirror()

    def _mirror(self) -> None:
        """Bring the traits, the page and the still picture up to date with the view.

        Traits are never set under the lock: two linked explorers would wait for each other.
        """
        view, is_nested = self._view, getattr(self._thread, "will_answer", False)
        self._thread.will_answer = True
        try:
            for name in SETTINGS:
                if _differ(name, getattr(self, name), value := self._setting(name, view)):
                    setattr(self, name, value)
        finally:
            self._thread.will_answer = is_nested
        if not is_nested:
            self._push()
        self._refresh_still()

    def _perform(self, request: Message) -> None:
        self._thread.will_answer, self._thread.outcome = True, {}
        try:
            self._rename()
            for gesture in request.get("gestures", ()):
                with self._lock:
                    changes = self._gestures.changes(self._open(), self._view, *gesture)
                    self._view = self._slice_memory.changed(self._view, **changes)
                if changes:
                    self._mirror()
            if request["kind"] == "view":
                self._go_on()
        finally:
            self._thread.will_answer = False

    def _go_on(self) -> None:
        """Take up what the jobs behind have found since the last request."""
        with self._lock:
            viewer = self._open()
            index, self._thread.outcome = self._gestures.go_on_seeking(viewer, self._view)
            has_news = viewer.jobs.has_news()
        if index is not None:
            self.index = index
        if has_news:
            self._mirror()

    def _answer(self, request: Message, error: str) -> None:
        if request["kind"] == "probe":
            self._tell(
                "probe", partial(probe, request["index"], request["spans"]), id=request["id"]
            )
            return
        if request["kind"] == "levels":
            self._tell("levels", levels, id=request["id"])
            return
        outcome = {"error": error} if error else self._thread.outcome
        self._send_view(request["epoch"], request["kept"], id=request["id"], **outcome)
        for index in request["ahead"]:
            self._tell("ahead", partial(self._replies.ahead, index))
        self._keep_still_up()

    def _keep_still_up(self) -> None:
        """A long read may have ended since the static picture was made."""
        with self._lock:
            viewer = self._model if self._stills else None
            is_stale = viewer and viewer.what_is_ready(self._view) != self._read_for_still
        if is_stale:
            self._refresh_still()

    def _send_view(self, epoch: int | None = None, kept: str | None = None, **more: Any) -> None:
        self._tell("view", partial(self._replies.view, epoch, kept), **more)

    def _tell(self, kind: str, compose: Callable[..., Message], **more: Any) -> None:
        with self._lock:
            if self._model and (message := compose(self._model, self._view, self._gestures.screen)):
                self.send(*with_buffers({"kind": kind, **message, **more}))


def _differ(name: str, one: Any, other: Any) -> bool:
    """A NaN, which `missing` may be, is not equal to itself, and arrays have no one answer."""
    return one is not other and (name == "overlay" or bool(one != other))


def link_views(*explorers: Explorer) -> None:
    """Make explorers of arrays of one shape show the same cells."""
    first, *others = explorers
    for other in others:
        for name in ("index", "rows", "cols", "collapse", "facets", "viewport", "region"):
            link((first, name), (other, name))
