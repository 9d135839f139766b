"""The values under a view: its part of each value, with its axes collapsed."""

from collections.abc import Hashable
from math import prod

from ndviz.analysis.collapse import Collapsed
from ndviz.sources.source import Block, Progress, Source, host_block
from ndviz.sources.windows import Window, relative, shape_of
from ndviz.widgets.slices.state import ViewState

_MOST_HELD = 2**22


class _Held(Source):
    """One window of a source, in memory. Indices are still those of the whole source."""

    def __init__(self, source: Source, window: Window) -> None:
        self.shape, self.dtype = source.shape, source.dtype
        self._window, self._values = window, source.read(window)

    def covers(self, window: Window) -> bool:
        pairs = zip(self._window, window, strict=True)
        return all(held.start <= part.start and part.stop <= held.stop for held, part in pairs)

    def block(self, window: Window) -> Block:
        return host_block(self._values[relative(window, self._window) or ...], window)


class Reader:
    """Keeps the last picture's values if they were dear, so that hover and zoom are not."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._held: tuple[Hashable, _Held] | None = None

    def raw(self, window: Window, *, keep: bool = False) -> Source:
        """The array's own values, of which at least this window can be read."""
        return self._through(None, self.source, window, keep and self.source.lazy)

    def drawn(
        self,
        state: ViewState,
        window: Window,
        progress: Progress | None = None,
        *,
        keep: bool = False,
    ) -> Source:
        """The real numbers that are drawn. A collapsed axis has size 1, in `window` too."""
        if not state.collapse:
            return state.quantity.of(self.raw(window, keep=keep))
        source = state.quantity.of(self.source)
        for number, axis in enumerate(sorted(state.collapse, reverse=True)):
            source = Collapsed(source, axis, state.collapse[axis], None if number else progress)
        return self._through(_key(state), source, window, keep)

    def cost(self, state: ViewState, window: Window) -> int:
        """How many values must be read to draw a window."""
        lanes = prod(self.source.shape[axis] for axis in state.collapse)
        return prod(shape_of(window)) * (1 if self._holding(_key(state), window) else lanes)

    def _holding(self, key: Hashable, window: Window) -> _Held | None:
        held = self._held
        return held[1] if held and held[0] == key and held[1].covers(window) else None

    def _through(self, key: Hashable, source: Source, window: Window, keep: bool) -> Source:
        held = self._holding(key, window)
        if not held and keep and prod(shape_of(window)) <= _MOST_HELD:
            held = _Held(source, window)
            self._held = (key, held)
        return held or source


def _key(state: ViewState) -> Hashable:
    return (state.part, *state.collapse.items()) if state.collapse else None
