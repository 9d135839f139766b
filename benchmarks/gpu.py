"""Reducing 1 GB on a GPU, against copying it to the host first: `python -m benchmarks.gpu`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import ndviz as nv
from benchmarks.timing import median_ms, print_table

SHAPE = (250, 1000, 1000)


def on_gpus(x: np.ndarray) -> Iterator[tuple[str, Any, Callable[[Any], Any]]]:
    """The array in each library that has a GPU, and that library's copy to the host."""
    if nv.num_gpus():
        yield "CuPy", sys.modules["cupy"].asarray(x), lambda there: there.get()
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            yield "PyTorch", torch.tensor(x, device="cuda"), lambda there: there.cpu()
    if find_spec("jax"):
        import jax

        if jax.default_backend() == "gpu":
            # A JAX array remembers its host copy, so each run copies a new array.
            yield "JAX", jax.numpy.asarray(x), lambda there: np.asarray(there.copy())


def after_copy(look: Callable[[Any], object], copy: Callable[[Any], Any], there: Any) -> object:
    return look(copy(there))


def main() -> None:
    x = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    x[100, 200, 300] = np.nan
    looks = {"summarize": nv.summarize, "show, exact": partial(nv.show, exact=True)}
    rows = []
    for library, there, copy in on_gpus(x):
        for name, look in looks.items():
            jobs = partial(look, there), partial(after_copy, look, copy, there)
            direct, copied = median_ms(*jobs, repeat=5)
            rows.append([library, name, direct, copied, copied / direct])
    if not rows:
        sys.exit("CuPy, PyTorch and JAX find no GPU here, so there is nothing to measure")
    print_table(["", "", "on the device, ms", "copied first, ms", "times as fast"], rows)


if __name__ == "__main__":
    main()
