"""What names cost: `python -m benchmarks.ndarray`. Times are the best of seven, in microseconds."""

import timeit

import numpy as np
import xarray as xr

import ndviz as nv

OPERATIONS = {
    "a + b": ("a + b", "a + b"),
    'a.mean("x")': ("a.mean(1)", 'a.mean("x")'),
    "a[0]": ("a[0]", "a[0]"),
}


def microseconds(codes, operands, number):
    """The libraries take turns, so that a busy moment slows them alike."""
    timers = [
        timeit.Timer(code, globals={"a": a, "b": b})
        for code, (a, b) in zip(codes, operands, strict=True)
    ]
    turns = [[timer.timeit(number) / number * 1e6 for timer in timers] for _ in range(40)]
    return np.min(turns, axis=0)


def main():
    print("| Shape | Operation | NumPy | NDArray | xarray |\n|---|---|---|---|---|")
    for shape, number in (((10, 10), 100), ((1000, 1000), 5)):
        plain = list(np.random.default_rng(0).random((2, *shape)))
        named = [nv.asarray(x, names=("y", "x")) for x in plain]
        labelled = [xr.DataArray(x, dims=("y", "x")) for x in plain]
        for name, (by_number, by_name) in OPERATIONS.items():
            # xarray's copies would empty the cache for whichever came next, so it is timed apart.
            times = [
                *microseconds((by_number, by_name), (plain, named), number),
                *microseconds([by_name], [labelled], number),
            ]
            print(f"| {shape} | `{name}` | {' | '.join(f'{time:.1f}' for time in times)} |")


if __name__ == "__main__":
    main()
