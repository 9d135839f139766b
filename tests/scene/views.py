"""Arrays of many kinds with views of them, small enough that no picture pools or rings a cell."""

import numpy as np
from hypothesis import strategies as st

ROWS = np.ones(60, int)
KNOWN_DISAGREEMENTS = [
    (np.repeat([0, 3, 7], 20)[:, None] * ROWS, {}),
    (np.repeat([0, 1, 255], 20)[:, None] * ROWS, {}),
    (np.geomspace(1e-8, 1e8, 3600).reshape(60, 60), {}),
]


def sprinkled(rng, x, values, share):
    return np.where(rng.random(x.shape) < share, rng.choice(values, x.shape), x)


KINDS = {
    "signed": lambda rng, shape: rng.standard_normal(shape),
    "positive": lambda rng, shape: rng.random(shape, "f4") + 5,
    "decades": lambda rng, shape: 10 ** rng.uniform(-8, 8, shape),
    "counts": lambda rng, shape: rng.poisson(300, shape),
    "labels": lambda rng, shape: rng.choice([0, 3, 7, 255], shape),
    "bools": lambda rng, shape: rng.random(shape) < 0.3,
    "bytes": lambda rng, shape: rng.integers(0, 256, shape, "u1"),
    "complex": lambda rng, shape: rng.standard_normal(shape) + 1j * rng.standard_normal(shape),
    "masked": lambda rng, shape: np.ma.masked_less(rng.standard_normal(shape), -1),
    "holes": lambda rng, shape: sprinkled(rng, rng.random(shape), [np.nan, np.inf, -np.inf], 0.2),
    "outliers": lambda rng, shape: sprinkled(rng, rng.random(shape), [1e6, np.nan], 0.003),
    "dates": lambda rng, shape: rng.integers(0, 9999, shape).astype("M8[D]"),
}


@st.composite
def arrays_and_views(draw):
    """An array of two to four axes, and keywords that say what becomes of every outer axis."""
    outer = draw(st.lists(st.integers(2, 3), max_size=2))
    shape = (*outer, draw(st.integers(5, 20)), draw(st.integers(5, 20)))
    kind = draw(st.sampled_from(sorted(KINDS)))
    x = KINDS[kind](np.random.default_rng(draw(st.integers(0, 9))), shape)
    rows, cols = draw(st.permutations([len(outer), len(outer) + 1]))
    keywords = {"rows": rows, "cols": cols, "index": {}, "collapse": {}, "facets": []}
    keywords["channel_axis"] = None
    for axis, size in enumerate(outer):
        roles = ["index", "facets", "max", "min", *([] if kind == "dates" else ["mean", "sum"])]
        if size == 3 and kind in ("bytes", "positive", "holes") and not axis:
            roles.append("colour")
        role = draw(st.sampled_from(roles))
        if role == "index":
            keywords["index"][axis] = draw(st.integers(0, size - 1))
        elif role == "facets":
            keywords["facets"].append(axis)
        elif role == "colour":
            keywords["channel_axis"] = axis
        else:
            keywords["collapse"][axis] = role
    optional = {
        "cmap": st.sampled_from(["gray", "magma", "vik"]),
        "vmin": st.just(0.25),
        "vmax": st.just(6),
        "log_scale": st.booleans(),
        "per_slice": st.just(True),
        "origin": st.just("lower"),
        "viewport": st.just({rows: (1, 4)}),
    }
    chosen = draw(st.sets(st.sampled_from(sorted(optional)), max_size=2))
    return x, keywords | {name: draw(optional[name]) for name in sorted(chosen)}


def sampled(pixels, corners, facet, shape):
    """The colour near the top left of each cell, clear of its digits, by facet, row and column."""
    rows, cols = (
        ((np.arange(n) + 0.1) * side / n + 0.5).astype(int)
        for n, side in zip(shape, facet, strict=True)
    )
    return np.stack([pixels[top + rows[:, None], left + cols, :3] for top, left in corners])


def cell_colours(picture):
    """The same, of a picture's image."""
    layout, (count, *shape) = picture._raster.layout, picture._raster.indices.shape
    corners = map(layout.corner, range(count))
    return sampled(np.asarray(picture.to_image()), corners, layout.facet, shape)
