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


def microseconds(code, a, b):
    timer = timeit.Timer(code, globals={"a": a, "b": b})
    number, _ = timer.autorange()
    return min(timer.repeat(7, number // 4 + 1)) / (number // 4 + 1) * 1e6


def main():
    print("| Shape | Operation | NumPy | NDArray | xarray |\n|---|---|---|---|---|")
    for shape in ((10, 10), (1000, 1000)):
        plain = list(np.random.default_rng(0).random((2, *shape)))
        named = [nv.asarray(x, names=("y", "x")) for x in plain]
        labelled = [xr.DataArray(x, dims=("y", "x")) for x in plain]
        for name, (by_number, by_name) in OPERATIONS.items():
            times = [
                microseconds(by_number, *plain),
                microseconds(by_name, *named),
                microseconds(by_name, *labelled),
            ]
            print(f"| {shape} | `{name}` | {' | '.join(f'{time:.1f}' for time in times)} |")


if __name__ == "__main__":
    main()
