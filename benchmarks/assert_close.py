"""`assert_close` beside NumPy's and PyTorch's: `python -m benchmarks.assert_close`.

Each passes the noise of a correct port, with about the same tolerance, or writes its whole failure.
"""

from functools import partial

import numpy as np
import torch

import ndviz as nv
from benchmarks.timing import best_ms, peak_mb, print_table

SHAPE = (64, 512, 512)
BOUNDS = {"rtol": 1e-6, "atol": 1e-5}  # About what ndviz works out for these arrays.


def passes(check, actual, expected):
    try:
        check(actual, expected)
    except AssertionError:
        return False
    return True


def row(name, actual, expected, **turns):
    tensors = torch.from_numpy(actual), torch.from_numpy(expected)
    jobs = [
        partial(passes, nv.assert_close, actual, expected),
        partial(passes, partial(np.testing.assert_allclose, **BOUNDS), actual, expected),
        partial(passes, partial(torch.testing.assert_close, **BOUNDS), *tensors),
    ]
    (verdict,) = {job() for job in jobs}
    times = (f"{ms:.3g}" if ms < 100 else f"{ms:.0f}" for ms in best_ms(*jobs, **turns))
    return [name, "passes" if verdict else "fails", *times, peak_mb(jobs[0])]


def main():
    random = np.random.default_rng(0)
    x, noise = random.standard_normal((2, *SHAPE), np.float32)
    port = x + noise / 1e6
    few = np.zeros(SHAPE[1:], np.float32)
    few[::100, ::100] = 1
    cases = {
        "a correct port": lambda: port,
        "a few wrong values": lambda: port + few,
        "unrelated": lambda: noise,
        "scaled": lambda: port / 8,
        "transposed": lambda: port.mT.copy(),
        "heads not moved back": lambda: port.reshape(64, 512, 8, 64).swapaxes(1, 2).reshape(SHAPE),
        "normalised by channel": lambda: (port - noise[0, 0]) * noise[0, 1],
    }
    rows = [row(name, make(), x, repeat=5) for name, make in cases.items()]
    small = port[0, :4, :5].copy(), x[0, :4, :5].copy()
    rows.append(row("a correct port, (4, 5)", *small, repeat=100, in_a_row=7))
    print_table(["", "", "ndviz ms", "assert_allclose ms", "PyTorch ms", "ndviz extra MB"], rows)


if __name__ == "__main__":
    main()
