"""An array as the explorer sees it: frames, readouts and searches for any state. No widget."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

from ndviz.analysis.cells import Cells
from ndviz.analysis.scan import Scan, scan_array
from ndviz.analysis.search import is_equal_to, is_special, next_match
from ndviz.analysis.statistics import compute_statistics
from ndviz.display.header import statistics_text
from ndviz.display.settings import Settings
from ndviz.scene.text import printable, shape_text
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index, Window, cell, shape_of
from ndviz.widgets.slices.frame import frame_of
from ndviz.widgets.slices.geometry import Room, window_of
from ndviz.widgets.slices.jobs import QUICK, Job, Jobs
from ndviz.widgets.slices.lines import profile_of
from ndviz.widgets.slices.pooled import pool, pool_sample
from ndviz.widgets.slices.reader import Reader
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.subject import Subject
from ndviz.widgets.slices.wording import code_of, lane_code, readout, selection_of

TARGETS = {"nan": "NaN", "inf": "infinity", "min": "minimum", "max": "maximum"}
_MOST_SCANNED_UNASKED = 2**33


class Viewer:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings
        self.subject = Subject(source.shape, source.dtype, settings.names)
        self.reader, self.jobs = Reader(source), Jobs()

    @property
    def is_blank(self) -> bool:
        return bool(self.source.absent) or not self.source.size

    def scan(self, state: ViewState) -> Job[Scan]:
        """The pass over the whole array. On a lazy or a vast one it waits to be started."""
        source, quantity = self.source, state.quantity
        job = Job(
            state.part,
            "Scan the whole array",
            source.size,
            lambda progress: scan_array(source, quantity, progress=progress, locate=True),
        )
        unasked = not source.lazy and source.size <= _MOST_SCANNED_UNASKED
        return self.jobs.ask("scan", job, start=unasked)

    def known(self, state: ViewState) -> Scan | None:
        """What the scan has found. This starts none that would run behind."""
        job = self.jobs.by_name.get("scan")
        is_asked = job is not None and job.key == state.part
        return self.scan(state).value if is_asked or self.source.size <= QUICK else None

    def is_quick(self, state: ViewState) -> bool:
        return self.reader.cost(state, window_of(state)) <= QUICK

    def frame(self, state: ViewState, room: Room, found: Scan | None) -> dict[str, Any] | None:
        """A long read runs behind. Until it ends there is a sample, or else no frame."""
        if self.is_quick(state):
            return frame_of(pool(self.reader, state, room), state, self.settings, found)
        window = window_of(state)
        roles = (state.rows, state.cols, state.channel_axis, state.facets, *state.collapse.items())
        key = (_key(window), roles, state.part, state.width, state.precision, room)
        work = partial(pool, self.reader, state, room)
        job = Job(key, "Read this view", self.reader.cost(state, window), work)
        is_new = self.jobs.ask("picture", job, start=False) is job
        pooled = self.jobs.by_name["picture"].value
        if pooled is None and not state.collapse and not self.source.lazy:
            pooled = pool_sample(self.reader, state, room)
        if is_new:
            job.start()
        return None if pooled is None else frame_of(pooled, state, self.settings, found)

    def readout(self, state: ViewState, index: Index) -> str:
        return readout(self.reader, self.settings, state, index)

    def marked_near(self, state: ViewState, index: Index, spans: dict[int, Index]) -> Index:
        """The first marked cell among those that share a pixel with `index`, or else `index`."""
        window = tuple(
            slice(0, 1) if axis in state.collapse else slice(*spans.get(axis, (at, at + 1)))
            for axis, at in enumerate(index)
        )
        if not 1 < self.reader.cost(state, window) <= QUICK:
            return index
        source = self.reader.drawn(state, window)
        cells = Cells(source.block(window), source.dtype)
        found = next((cells.first(where) for where in cells.specials.values()), index)
        return tuple(found[a] if a in state.plane else at for a, at in enumerate(index))

    def selected(self, state: ViewState) -> dict[str, Any] | None:
        """The selected region, its code, and its figures once they are known."""
        if not state.region:
            self.jobs.drop("region")
            return None
        selection = selection_of(state)
        window = tuple(
            slice(part, part + 1) if isinstance(part, int) else slice(*part.indices(size)[:2])
            for part, size in zip(selection, self.source.shape, strict=True)
        )
        work = partial(compute_statistics, state.quantity.of(self.reader.raw(window)), window)
        job = Job((_key(window), state.part), "Measure the selection", prod(shape_of(window)), work)
        figures = self.jobs.ask("region", job).value
        shape = [
            n for n, at in zip(shape_of(window), selection, strict=True) if not isinstance(at, int)
        ]
        part = f"{printable(state.part, 40)}: " * bool(state.quantity.convert)
        text = f"{shape_text(shape)}  {part}{statistics_text(figures) if figures else '…'}"
        return {"spans": dict(state.region), "code": code_of(selection), "figures": text}

    def profile(self, state: ViewState) -> dict[str, Any] | None:
        axis = state.profile
        if axis is None:
            self.jobs.drop("profile")
            return None
        # It plots what is drawn, but along an axis that is folded or coloured, that axis's cells.
        state = replace(
            state,
            collapse={a: fold for a, fold in state.collapse.items() if a != axis},
            channel_axis=None if state.channel_axis == axis else state.channel_axis,
        )
        shape, channel = self.source.shape, state.channel_axis
        parts = dict(enumerate(cell(state.index)))
        parts |= {a: slice(0, shape[a]) for a in (axis, channel) if a is not None}
        parts |= dict.fromkeys(state.collapse, slice(0, 1))
        lane = tuple(parts.values())

        def work(progress: Progress) -> dict[str, Any]:
            source = self.reader.drawn(state, lane, progress)
            return profile_of(source, lane, axis, None if state.collapse else progress)

        code = lane_code(state, axis)
        job = Job((code, state.part), "Read the profile", self.reader.cost(state, lane), work)
        return {"axis": axis, "code": code, "line": self.jobs.ask("profile", job).value}

    def search(self, state: ViewState, target: str) -> Job[Index | None] | None:
        """The search for the next such cell, or None until the scan has found the extremes."""
        found, source, start = self.scan(state).value, self.source, state.index
        test = is_special("nan") if target == "nan" else is_special("posinf", "neginf")
        first: Index | None = None
        if target in ("min", "max"):
            if found is None:
                return None
            source, first = state.quantity.of(source), getattr(found.drawn, f"arg{target}")
            test = test if first is None else is_equal_to(getattr(found.drawn, target))
        elif found:
            first = getattr(found.statistics, f"first_{target}")
        is_known = found is not None and (first is None or first > start)

        def work(progress: Progress) -> Index | None:
            return first if is_known else next_match(source, test, start, progress)

        label, cost = f"Find the next {TARGETS[target]}", 0 if is_known else source.size
        return self.jobs.ask("search", Job((target, start), label, cost, work))

    def find(self, state: ViewState, target: str, progress: Progress | None) -> Index | None:
        """Like `search`, but waits for the answer."""
        if (job := self.search(state, target)) is None:
            self.scan(state).finish(progress)
            job = self.search(state, target)
        try:
            return job.finish(progress) if job else None
        finally:
            self.jobs.drop("search")


def _key(window: Window) -> Hashable:
    return tuple((part.start, part.stop) for part in window)
