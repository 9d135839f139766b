"""A progress bar for scans that the user has to wait for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ndviz.sources.source import EXACT_LIMIT, Progress, Source

DELAY = 1.0
"""The bar appears after this many seconds. A scan that ends sooner leaves no output."""


@contextmanager
def progress_bar(source: Source) -> Iterator[Progress | None]:
    """Yield a function that advances a bar, or None for an array that is read in a moment."""
    if source.size <= EXACT_LIMIT and not source.lazy:
        yield None
        return
    # This is the text bar, because a widget would leave "model not found" in a saved notebook.
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        # tqdm's monitor is a thread, and some hosts have no threads.
        monitor_interval = 0

    # With `disable=None`, the bar stays out of logs and pipes.
    stream = sys.stderr
    disable = None
    if type(sys.stdout).__module__.startswith("ipykernel"):
        # A notebook paints stderr red, and keeps the red stripe after the bar has gone.
        stream = sys.stdout
        disable = False
    with Bar(
        total=source.size,
        desc="reading",
        unit=" values",
        unit_scale=True,
        leave=False,
        delay=DELAY,
        file=stream,
        disable=disable,
    ) as bar:
        yield bar.update
