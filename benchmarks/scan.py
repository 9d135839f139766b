"""Scans beside one pass over memory and beside the peers: `python -m benchmarks.scan [PART...]`.

A pass is the time of `x.max()` on the same array, in the same run.
"""

import sys
from functools import partial
from timeit import timeit

import ml_dtypes
import numpy as np

import ndviz as nv
from benchmarks.look import noise, with_ndviz
from benchmarks.timing import best_ms, peak_mb, print_table
from ndviz.analysis import compiled
from ndviz.sources.threads import thread_count

SHAPES = [(64, 512, 512), (640, 512, 512)]
NARROW_TYPES = ["float16", ml_dtypes.bfloat16, "int16", "uint16", "int8", "uint8", "bool"]


def repeats(x):
    return 15 if x.size < 10**8 else 5


def slow_ms(x, job):
    """A peer takes seconds on the large array, so there it runs once."""
    return best_ms(job, repeat=3)[0] if x.size < 10**8 else 1000 * timeit(job, number=1)


def on_one_thread(job):
    def alone():
        with nv.options(threads=1):
            job()

    return alone


def peers_of(x):
    """Each gives the extremes, the mean and the spread. PyTorch's own are NaN for this array."""
    import bottleneck
    import lovely_tensors
    import numbagg
    import torch

    def with_functions_of(library):
        return [getattr(library, f"nan{name}")(x) for name in ("min", "max", "mean", "std")]

    tensor = torch.from_numpy(x)
    return {
        "bottleneck": partial(with_functions_of, bottleneck),
        "numbagg": partial(with_functions_of, numbagg),
        "aminmax, std_mean": lambda: (torch.aminmax(tensor), torch.std_mean(tensor)),
        "lovely-tensors": lambda: repr(lovely_tensors.lovely(tensor)),
    }


def summaries():
    rows, names = [], []
    for shape in SHAPES:
        for dtype in ("float32", "float64"):
            stored = noise(shape).astype(dtype)
            for layout, x in (("", stored), (", transposed", stored.T)):
                job, peers = partial(nv.summarize, x), peers_of(x)
                one_pass, ours, alone = best_ms(x.max, job, on_one_thread(job), repeat=15)
                theirs = [slow_ms(x, peer) for peer in peers.values()]
                passes = [ms / one_pass for ms in (ours, alone, *theirs)]
                rows.append([f"{shape} {dtype}{layout}", ours, peak_mb(job), *passes])
                names = list(peers)
    print_table(["summarize", "ms", "extra MB", "passes", "on one thread", *names], rows)


def narrow_types():
    rows = []
    for shape in SHAPES:
        x = noise(shape)
        with np.errstate(invalid="ignore"):
            arrays = [x, *((30 * x).astype(dtype) for dtype in NARROW_TYPES)]
        wide, *times = best_ms(*(partial(nv.summarize, array) for array in arrays))
        rows.append([shape, *(f"{ms / wide:.2f}" for ms in times)])
    names = (np.dtype(dtype).name for dtype in NARROW_TYPES)
    print_table(["summarize, as a share of float32's time", *names], rows)


def pictures():
    rows = []
    for shape in SHAPES:
        x = noise(shape)
        job = partial(with_ndviz, x)
        one_pass, ours = best_ms(x.max, job, repeat=10 * repeats(x))
        rows.append([shape, ours, peak_mb(job), ours / one_pass])
    print_table(["show to HTML", "ms", "extra MB", "passes"], rows)


def allclose(actual, expected):
    try:
        np.testing.assert_allclose(actual, expected, rtol=5e-7)
    except AssertionError as error:
        return str(error)
    return None


def with_picture(actual, expected):
    return nv.compare(actual, expected)._repr_html_()


def comparisons():
    rows = []
    for shape in SHAPES:
        x = noise(shape)
        few = np.zeros(shape[1:], np.float32)
        few[::100, ::100] = 1
        cases = {
            "close, no picture": (nv.compare, partial(np.multiply, x, np.float32(1 + 2e-7))),
            "a few mismatches": (with_picture, partial(np.add, x, few)),
            "scaled": (with_picture, partial(np.multiply, x, 2)),
            "transposed": (with_picture, x.transpose(0, 2, 1).copy),
            "rounded through float16": (with_picture, lambda x=x: x.astype("f2").astype("f4")),
        }
        for name, (compare, make) in cases.items():
            actual = make()
            job = partial(compare, actual, x)
            one_pass, ours = best_ms(x.max, job, repeat=repeats(x))
            theirs = slow_ms(x, partial(allclose, actual, x))
            rows.append([f"{shape} {name}", ours, peak_mb(job), ours / one_pass, theirs])
    print_table(["compare", "ms", "extra MB", "passes", "assert_allclose ms"], rows)


def casts():
    rows = []
    for shape in SHAPES:
        x = noise(shape)
        job = partial(nv.cast_report, x, "float16")
        ours, theirs = best_ms(job, partial(x.astype, "float16"), repeat=repeats(x))
        rows.append([shape, ours, peak_mb(job), theirs, f"{ours / theirs:.2f}"])
    print_table(["cast_report to float16", "ms", "extra MB", "astype ms", "time ratio"], rows)


def cluster():
    import dask.array as da
    from distributed import Client

    rows = []
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, **options):
        for shape in SHAPES:
            x = da.random.default_rng(0).random(shape, np.float32, chunks=(16, 512, 512))
            others = {"close": x * np.float32(1 + 2e-7), "cast to float16": x.astype("f2")}
            jobs = [partial(nv.compare, other, x) for other in others.values()]
            summary, *times = best_ms(partial(nv.summarize, x), *jobs, repeat=3)
            for name, ms in zip(others, times, strict=True):
                rows.append([f"{shape} {name}", ms, summary, ms / summary])
    print_table(["Dask, two workers", "compare ms", "summarize ms", "time ratio"], rows)


if __name__ == "__main__":
    print(f"{compiled.description()}, {thread_count()} threads\n")
    for part in (summaries, narrow_types, pictures, comparisons, casts, cluster):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
