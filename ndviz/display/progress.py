"""A progress bar for scans that the user has to wait for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ndviz.sources.source import EXACT_LIMIT, Progress, Source

DELAY = 1.0
"""Seconds before the bar appears. A scan that ends sooner leaves no output."""


@contextmanager
def progress_bar(source: Source) -> Iterator[Progress | None]:
    """Gives None for an array that is read in a moment."""
    if source.size <= EXACT_LIMIT and not source.lazy:
        yield None
        return
    # The text bar: a widget would leave "model not found" in the saved notebook.
    from tqdm import tqdm

    # A notebook paints stderr red, and keeps the red stripe when the bar has gone.
    in_kernel = type(sys.stdout).__module__.startswith("ipykernel")
    # Its monitor is a thread, which some hosts do not have.
    with type("Bar", (tqdm,), {"monitor_interval": 0})(
        total=source.size,
        desc="reading",
        unit=" values",
        unit_scale=True,
        leave=False,
        delay=DELAY,
        file=sys.stdout if in_kernel else sys.stderr,
        disable=False if in_kernel else None,  # None keeps it out of logs and pipes.
    ) as bar:
        yield bar.update
