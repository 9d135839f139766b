"""Static pictures and summaries, beside the peers: `python -m benchmarks.look`."""

from functools import partial

import numpy as np
import treescope
from lovely_numpy import lo

import ndviz as nv
from benchmarks.timing import median_ms, peak_mb, print_table
from tests.zoo import CASES

SHAPES = [(4, 5), (256, 256), (8, 3, 224, 224), (64, 512, 512)]


def noise(shape, order="C"):
    x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    x[tuple(size // 3 for size in shape)] = np.nan
    return np.asarray(x, order=order)


def with_treescope(x):
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(x)


def with_ndviz(x):
    return nv.show(x)._repr_html_()


def with_lovely_numpy(x):
    return repr(lo(x))


def pictures():
    tools, rows = (with_ndviz, with_treescope, with_lovely_numpy), []
    # One call in a row finds the processor's caches cold, which matters only to the smallest.
    for shape, in_a_row in [(SHAPES[0], 1), *((shape, 7) for shape in SHAPES)]:
        x = noise(shape)
        times = median_ms(*(partial(tool, x) for tool in tools), in_a_row=in_a_row)
        rows.append(
            [
                f"{shape}{', cold' * (in_a_row == 1)}",
                *times,
                *(len(tool(x).encode()) / 1000 for tool in tools[:2]),
            ]
        )
    headings = ["shape", "ndviz ms", "treescope ms", "lovely-numpy ms", "ndviz kB", "treescope kB"]
    print_table(headings, rows)


def summaries():
    rows = []
    for order in "CF":
        x = noise((64, 512, 512), order)
        one_pass, summary = median_ms(x.max, partial(nv.summarize, x), repeat=31)
        memory = peak_mb(partial(nv.summarize, noise((640, 512, 512), order)))
        rows.append([order, summary, one_pass, summary / one_pass, memory])
    print_table(["order", "summarize ms", "x.max() ms", "ratio", "extra MB at 10x the size"], rows)


def largest_html():
    size, name = max((len(with_ndviz(make()).encode()), name) for name, make in CASES.items())
    print(f"Largest HTML in tests/zoo.py: {size / 1000:.1f} kB ({name})\n")


if __name__ == "__main__":
    pictures()
    summaries()
    largest_html()
