"""A bound on the memory that some code may hold at once."""

import tracemalloc
from contextlib import contextmanager


@contextmanager
def memory_below(limit):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < limit, f"{peak:,} bytes were held"
