"""Figures to finished HTML, beside matplotlib's PNG: `python -m benchmarks.figures`."""

import argparse
from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

import ndviz as nv
from benchmarks.timing import best_ms, peak_mb, print_table


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


# Each row has a name, the shape, ndviz's keywords, matplotlib's call, and the target for the ratio.
CASES = [
    ("line of 10 million values", (10**7,), {}, lambda ax, x: ax.plot(x), 10),
    (
        "scatter of a million points",
        (10**6, 2),
        {"view": "scatter"},
        lambda ax, x: ax.scatter(*x.T, s=1),
        10,
    ),
    ("image of (4096, 4096)", (4096, 4096), {}, lambda ax, x: ax.imshow(x), 10),
    (
        "histogram of 16 million values",
        (2**24,),
        {"view": "histogram"},
        lambda ax, x: ax.hist(x, bins=100),
        3,
    ),
]


def with_ndviz(x, keywords):
    return nv.show(x, **keywords)._repr_html_()


def with_matplotlib(x, draw):
    figure = Figure()
    draw(figure.add_subplot(), x)
    figure.savefig(BytesIO(), format="png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=5, help="how often to time each figure")
    repeat = parser.parse_args().repeat
    rows = []
    for name, shape, keywords, draw, target in CASES:
        x = noise(*shape)
        ours = partial(with_ndviz, x, keywords)
        our_ms, their_ms = best_ms(ours, partial(with_matplotlib, x, draw), repeat=repeat)
        size = len(ours().encode()) / 1000
        rows.append([name, our_ms, their_ms, their_ms / our_ms, target, peak_mb(ours), size])
    headings = ["figure", "ndviz ms", "matplotlib ms", "matplotlib / ndviz", "target"]
    print_table([*headings, "ndviz's extra MB", "kB"], rows)


if __name__ == "__main__":
    main()
