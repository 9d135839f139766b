"""How the benchmarks measure and report."""

import statistics
import time
import tracemalloc
from collections.abc import Callable, Sequence


def best_ms(*jobs: Callable[[], object], repeat: int = 15, in_a_row: int = 1) -> list[float]:
    """Each job's least time, which other work on the machine disturbs least."""
    return [min(taken) for taken in _times(jobs, repeat, in_a_row)]


def median_ms(*jobs: Callable[[], object], repeat: int = 15, in_a_row: int = 1) -> list[float]:
    return [statistics.median(taken) for taken in _times(jobs, repeat, in_a_row)]


def _times(jobs: Sequence[Callable[[], object]], repeat: int, in_a_row: int) -> list[list[float]]:
    """The jobs take turns, so that a busy moment slows them all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeat + 1):
        for job, taken in zip(jobs, times, strict=True):
            for _ in range(in_a_row):
                start = time.perf_counter()
                job()
                taken.append(1000 * (time.perf_counter() - start))
    return [taken[in_a_row:] for taken in times]  # The first round warms up.


def peak_mb(job: Callable[[], object]) -> float:
    """The most memory that a job holds at once. NumPy reports its buffers to tracemalloc."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print Markdown, ready for docs/figures.md."""
    for row in (headings, ["---"] * len(headings), *rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print()
