"""An array as the explorer sees it: frames, readouts and searches for any view. No widget."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.scan import Scan, scan_array
from ndviz.analysis.search import is_equal_to, is_special, next_match
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.formatting import exact, shape_text
from ndviz.display.header import statistics_text
from ndviz.display.look.page import Page, draw_page, unread_page
from ndviz.display.look.rows import unread_reason
from ndviz.scene.colouring import colouring_for
from ndviz.scene.cost import cost_of, is_lazy, is_quick
from ndviz.scene.expressions import index_code, part_words, selected_window, selection
from ndviz.scene.labels import allows_labels, find_labels
from ndviz.scene.layers import overlay_views
from ndviz.scene.layout import Screen, page_window
from ndviz.scene.ortho import planes_of
from ndviz.scene.profile import lane_code, profile_raster, profile_view
from ndviz.scene.pyramid import has_pyramid
from ndviz.scene.reader import QUICK, Reader
from ndviz.scene.reading import overlay_reader, recoloured
from ndviz.scene.view import View
from ndviz.scene.voxels import is_pooled
from ndviz.sources.source import HostArray, Progress, Source
from ndviz.sources.windows import Index, Window, cell, shape_of
from ndviz.tracing.code import bracketed
from ndviz.widgets.slices.frame import Contents, frame_of, raster_message, read_frame
from ndviz.widgets.slices.histograms import levels_of
from ndviz.widgets.slices.jobs import Job, Jobs
from ndviz.widgets.slices.lookups import Lookups
from ndviz.widgets.slices.still import still_of

TARGETS = {"nan": "NaN", "inf": "infinity", "min": "minimum", "max": "maximum"}
_MAX_SCANNED_UNASKED = 2**33
_QUICK_IN_A_LOOP = 2**29
_STILL_LIMIT = 72_000  # Bytes. The script and stylesheet, in saved widget state, take the rest.


class Viewer:
    def __init__(self, source: Source, *, is_update: bool = False) -> None:
        """In a loop of updates no read behind would ever end, so memory is read at once."""
        quick = _QUICK_IN_A_LOOP if is_update and source.in_memory else QUICK
        self.source, self.reader, self.jobs = source, Reader(source, quick=quick), Jobs()
        self.blank = unread_reason(source, exact=True)
        """Why there is nothing to draw, if that is so."""
        self.lookups = Lookups()

    def close(self) -> None:
        """Stop whatever runs in the background."""
        self.jobs.close()
        self.lookups.close()

    def scan(self, view: View) -> Job[Scan]:
        """The pass over the whole array. On a lazy or a vast one it waits to be started."""
        source = self.source
        work = partial(scan_array, source, view.layer.quantity, None, locate=True)
        job = Job(view.layer.part, "Scan the whole array", source.size, work, source.size <= QUICK)
        unasked = not source.lazy and source.size <= _MAX_SCANNED_UNASKED
        return self.jobs.ask("scan", job, start=unasked)

    def known_scan(self, view: View) -> Scan | None:
        """The scan, if it is done or quick. This starts none that would run behind."""
        job = self.jobs.by_name.get("scan")
        is_asked = job is not None and job.key == view.layer.part
        is_at_hand = not self.blank and (is_asked or self.source.size <= QUICK)
        return self.scan(view).value if is_at_hand else None

    def is_quick(self, view: View) -> bool:
        is_held = view.mode == "volume" and is_pooled(self.reader, view, self.known_scan(view))
        return is_held or is_quick(self.reader, view)

    def frame(self, view: View, screen: Screen, scan: Scan | None) -> tuple[Any, bool]:
        """The frame, and whether it is final. Until a long read ends there is a sample, or none."""
        contents, is_final = self._contents(view, screen, scan)
        return contents and frame_of(contents, screen), is_final

    def levels(self, view: View, screen: Screen) -> dict[str, Any]:
        contents, _ = self._contents(view, screen, self.scan(view).value)
        if not contents or not contents.readings:
            return {}
        planes = planes_of(contents.view) if view.mode == "ortho" else [view]
        return levels_of(contents.view, planes, contents.readings)

    def _contents(
        self, view: View, screen: Screen, scan: Scan | None
    ) -> tuple[Contents | None, bool]:
        work = partial(read_frame, self.reader, view, screen, scan)
        if self.is_quick(view):
            return work(), True
        key = (_what_is_read(view, scan), screen)
        job = Job(key, "Read this view", cost_of(self.reader, view), work, False)
        is_new = self.jobs.ask("picture", job, start=False) is job
        contents = self.jobs.by_name["picture"].value
        is_final = contents is not None
        if not (is_final or view.collapse or is_lazy(view) or view.mode == "volume"):
            contents = work(sample=True)
        if is_new:
            job.start()
        return contents and self._recoloured(contents, view, scan), is_final

    def _recoloured(self, contents: Contents, view: View, scan: Scan | None) -> Contents:
        if view.mode != "slice":
            return contents
        readings = [recoloured(self.reader, view, contents.readings[0], scan)]
        return replace(contents, view=view, readings=readings)

    def _finished_read(self, view: View) -> Contents | None:
        """What a long read has given for this view, on whatever screen."""
        job = self.jobs.by_name.get("picture")
        if job is None or not isinstance(job.key, tuple):
            return None
        is_current = job.key[0] == _what_is_read(view, self.known_scan(view))
        return job.value if is_current else None

    def page(self, view: View, progress: Progress | None) -> Page:
        """The view as `show` draws it, once the scan and the view itself have been read."""
        if self.blank:
            return unread_page(view, self.blank)
        scan = self.scan(view)
        if has_pyramid(view):
            return draw_page(self.reader, view, scan.value, progress, sample=True, wait=False)
        scan.wait(progress)
        return draw_page(self.reader, view, scan.value, progress, exact=True)

    def what_is_ready(self, view: View) -> Hashable:
        """It changes when a read ends that gives `still` more to draw."""
        if self.blank:
            return None
        has_picture = self.is_quick(view) or self._finished_read(view) is not None
        return has_picture, self.known_scan(view) is not None

    def still(self, view: View) -> str:
        """The HTML of `page`, from what has been read or can be read at once."""
        if self.blank:
            return unread_page(view, self.blank).html
        scan = self.known_scan(view)
        is_slow = not self.is_quick(view)
        if is_slow and (contents := self._finished_read(view)):
            return still_of(view, self._recoloured(contents, view, scan), scan, _STILL_LIMIT)
        if is_slow and (view.collapse or is_lazy(view)):
            return unread_page(view, "this view has not been read yet").html
        view = self._without_long_reads(view)
        sample = is_slow or has_pyramid(view)
        page = draw_page(self.reader, view, scan, sample=sample, wait=False, limit=_STILL_LIMIT)
        return page.html

    def _without_long_reads(self, view: View) -> View:
        """The selection and the profile stay in a static picture if they are quick to read."""
        if not self.reader.is_quick(view.with_fields(collapse={}), selected_window(view)):
            view = view.with_fields(region={})
        if view.profile is not None:
            lane = profile_view(view, view.profile)
            if not self.reader.is_quick(lane, lane.window):
                view = view.with_fields(profile=None)
        return view

    def values(self, view: View) -> HostArray:
        """A copy of the selection, with its axes as on the screen."""
        if self.blank:
            raise ValueError(f"there are no values on screen: {self.blank}")
        window = _collapsed(view, selected_window(view))
        values = self.reader.printed(view, window).read(window)
        if view.is_flipped:
            values = np.flip(values, view.rows)
        inner = [
            axis for axis in (view.depth, *view.plane, view.layer.channel_axis) if axis is not None
        ]
        spanned = (axis for axis, part in enumerate(selection(view)) if isinstance(part, slice))
        kept = [*(a for a in spanned if a not in inner and a not in view.collapse), *inner]
        dropped = [axis for axis in range(values.ndim) if axis not in kept]
        return values.transpose(dropped + kept).reshape([values.shape[a] for a in kept]).copy()

    def readout(self, view: View, index: Index) -> str:
        """One cell's index, exact value and coordinates."""
        window, channel = list(_collapsed(view, cell(index))), view.layer.channel_axis
        if channel is not None:
            window[channel] = slice(0, view.shape[channel])
        place, whole_axes = tuple(window), (*view.collapse, channel)
        text = index_code(
            view, (slice(None) if a in whole_axes else at for a, at in enumerate(index))
        )
        if view.collapse:
            text = " of ".join((*view.collapse.values(), *part_words(view), text))
        if source := self._looked_up(self.reader, view, place):
            values = source.read(place).reshape(-1)
            texts = ", ".join(exact(values[number]) for number in range(len(values)))
            text += f" = {texts}" if len(values) == 1 else f" = [{texts}]"
        elif self.lookups.is_busy:
            text += " = …"
        labelled = (axis for axis in sorted(view.labels) if axis not in whole_axes)
        places = (f"{view.name(axis)}: {view.coordinate(axis, index[axis])}" for axis in labelled)
        return " · ".join((text, *self._overlay_values(view, index), *places))

    def _overlay_values(self, view: View, index: Index) -> Iterator[str]:
        folded = (*view.collapse, view.layer.channel_axis)
        place = cell([0 if axis in folded else at for axis, at in enumerate(index)])
        for number, over in enumerate(overlay_views(view)):
            if source := self._drawn(overlay_reader(self.reader, number, over), over, place):
                value = source.read(place).reshape(-1)[0]
                yield f"{bracketed(over.layer.name)} = {exact(value)}"

    def _looked_up(self, reader: Reader, view: View, window: Window) -> Source | None:
        """No long read is begun for a picture that is not there, or that has no readout."""
        picture = self.jobs.by_name.get("picture")
        has_picture = picture is None or picture.status == "done"
        return self.lookups.source(reader, view, window, has_picture and view.mode != "volume")

    def _drawn(self, reader: Reader, view: View, window: Window) -> Source | None:
        source = self._looked_up(reader, view, window)
        return source if source is None or view.collapse else view.layer.quantity.of(source)

    def notable_near(self, view: View, spans: dict[int, Index]) -> Index:
        """Among the cells that share a pixel with the cursor, the special one or the outlier."""
        index = view.index
        window = tuple(slice(*spans.get(axis, (at, at + 1))) for axis, at in enumerate(index))
        window = _collapsed(view, window)
        if prod(shape_of(window)) == 1 or not (source := self._drawn(self.reader, view, window)):
            return index
        cells = Cells(source.block(window), source.dtype)
        notable = list(cells.specials.values())
        if (scan := self.known_scan(view)) and not view.has_own_range:
            notable.append(
                cells.filled(colouring_for(view, scan).scale.is_outlier(cells.wide), False)
            )
        first = next((cells.first(where) for where in notable if cells.xp.any(where)), index)
        return tuple(first[axis] if axis in view.spatial else at for axis, at in enumerate(index))

    def selected(self, view: View) -> dict[str, Any] | None:
        """The selected region, its code, and its statistics once they are known."""
        if not view.region:
            self.jobs.drop("region")
            return None
        window, parts = selected_window(view), selection(view)
        work = partial(compute_statistics, view.layer.quantity.of(self.reader.stored), window)
        uncollapsed = view.with_fields(collapse={})
        job = self._job(view.layer.part, "Measure the selection", uncollapsed, window, work)
        statistics = self.jobs.ask("region", job).value
        shape = [n for n, at in zip(shape_of(window), parts, strict=True) if isinstance(at, slice)]
        text = ": ".join((*part_words(view), statistics_text(statistics) if statistics else "…"))
        text = f"{shape_text(shape)}  {text}"
        return {"spans": dict(view.region), "code": index_code(view, parts), "statistics": text}

    def profile(self, view: View, screen: Screen) -> dict[str, Any] | None:
        if view.profile is None:
            self.jobs.drop("profile")
            return None
        lane = profile_view(view, view.profile)

        def work(progress: Progress) -> dict[str, Any]:
            raster = profile_raster(self.reader, lane, screen, progress)
            return raster_message(lane, raster) | {"caption": " · ".join(raster.notes)}

        code = lane_code(lane)
        job = self._job((code, view.width, screen), "Read the profile", lane, lane.window, work)
        return {"axis": view.profile, "code": code, "frame": self.jobs.ask("profile", job).value}

    def search(self, view: View, target: str) -> Job[Index | None] | None:
        """The search for the next such cell, or None until the scan has found the extremes."""
        scan, source, start = self.scan(view).value, self.source, view.index
        test = is_special("nan") if target == "nan" else is_special("posinf", "neginf")
        first: Index | None = None
        if target in ("min", "max"):
            if scan is None:
                return None
            source, first = view.layer.quantity.of(source), getattr(scan.drawn, f"arg{target}")
            test = test if first is None else is_equal_to(getattr(scan.drawn, target))
        elif scan:
            first = getattr(scan.statistics, f"first_{target}")
        is_known = scan is not None and (first is None or first > start)

        def work(progress: Progress) -> Index | None:
            return first if is_known else next_match(source, test, start, progress)

        label, is_quick = f"Find the next {TARGETS[target]}", is_known or source.size <= QUICK
        return self.jobs.ask("search", Job((target, start), label, source.size, work, is_quick))

    def find(self, view: View, target: str, progress: Progress | None) -> Index | None:
        """Like `search`, but waits for the answer."""
        if (job := self.search(view, target)) is None:
            self.scan(view).finish(progress)
            job = self.search(view, target)
        try:
            return job.finish(progress) if job else None
        finally:
            self.jobs.drop("search")

    def _job(self, key: Hashable, label: str, view: View, window: Window, work: Any) -> Job[Any]:
        """Work that reads a window of a view."""
        spans, reader = tuple((part.start, part.stop) for part in window), self.reader
        cost, is_quick = reader.cost(view, window), reader.is_quick(view, window)
        return Job((key, spans), label, cost, work, is_quick)


def _what_is_read(view: View, scan: Scan | None) -> Any:
    """A long read is made again if this changes. A slice can be given new colours without one."""
    if view.mode != "slice":
        cursor = view.index if view.mode == "ortho" else view.window
        return replace(view, index=(), region={}, profile=None), cursor, scan is None
    layer, has_labels = view.layer, bool(find_labels(view, scan)) if scan else allows_labels(view)
    roles = (view.plane, layer.channel_axis, view.facets, view.collapse, page_window(view))
    pooling = (layer.part, has_labels, layer.pool, layer.scale_by, view.has_own_range)
    shape = (view.width, view.fills, view.precision, view.spacing, view.is_flipped)
    return roles, pooling, shape, layer.is_composite, view.layers[1:]


def _collapsed(view: View, window: Window) -> Window:
    return tuple(slice(0, 1) if a in view.collapse else part for a, part in enumerate(window))
