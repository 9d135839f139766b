"""`compare` of two trees whose keys are unrelated: `python -m benchmarks.trees`."""

from functools import partial

import numpy as np

import ndviz as nv
from benchmarks.timing import best_ms, print_table


def report(actual, expected):
    return repr(nv.compare(actual, expected))


def row(count):
    ours, theirs = np.random.default_rng(0).standard_normal((2, count, 16))
    actual = {f"a{number}": x for number, x in enumerate(ours)}
    unrelated = {f"b{number}": x for number, x in enumerate(theirs)}
    renamed = {f"b{number}": x for number, x in enumerate(ours)}
    jobs = (partial(report, actual, expected) for expected in (unrelated, renamed))
    return [f"{count:,}", *best_ms(*jobs, repeat=2)]


if __name__ == "__main__":
    print_table(["Keys", "Unrelated values, ms", "The same values, ms"], [row(500), row(5000)])
