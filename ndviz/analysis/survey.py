"""Everything a picture needs, from one pass over the values."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count
from math import gcd, prod
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.places import Places, places_in
from ndviz.analysis.pooling import Patch, Pooling, Tile
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.sparse import sparse_tally
from ndviz.analysis.summary import Figures, figures_from, figures_of
from ndviz.analysis.tally import Tally, tally
from ndviz.sources.adapters import as_source
from ndviz.sources.source import EXACT_LIMIT, Block, HostArray, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, shape_of, strided, whole

SAMPLE_SIZE = 2**14


@dataclass(frozen=True, slots=True)
class Survey:
    figures: Figures
    drawn: Figures
    """The figures of the quantity that is drawn: the same, for real numbers."""
    sample: HostArray
    """Finite values of that quantity from all over the array, for its histogram."""
    tile: Tile | None = None
    steps: Index | None = None
    """If the array was sampled, the step along each axis. All else describes the sample."""
    places: Places | None = None


@dataclass(frozen=True, slots=True)
class _Partial:
    tally: Tally
    drawn: Tally | None
    sample: tuple[HostArray, ...]
    patch: Patch | None
    places: Places | None

    def __add__(self, other: _Partial) -> _Partial:
        return _Partial(
            self.tally + other.tally,
            self.drawn and other.drawn and self.drawn + other.drawn,
            self.sample + other.sample,
            self.patch and other.patch and self.patch + other.patch,
            self.places and other.places and self.places + other.places,
        )


def survey(
    source: Source,
    quantity: Quantity,
    pooling: Pooling | None = None,
    progress: Progress | None = None,
    *,
    locate: bool = False,
) -> Survey:
    """Read every value once. `locate` also finds which positions hold the marks."""
    shape, dtype = source.shape, source.dtype
    if not source.size:
        nothing = figures_from(Tally(), shape, dtype)
        return Survey(nothing, nothing, np.zeros(0))
    step = coprime_step(source.size // SAMPLE_SIZE, source.size)

    if isinstance(source, SparseSource):
        return _sparse_survey(source, quantity, pooling, step)

    def kernel(block: Block) -> _Partial:
        cells = Cells(block, dtype)
        drawn = quantity.cells(block) if quantity.convert else cells
        return _Partial(
            tally(cells),
            None if drawn is cells else tally(drawn),
            (_sample(drawn, step),),
            pooling.patch(drawn) if pooling else None,
            places_in(cells, shape) if locate else None,
        )

    total = source.reduce(kernel, progress=progress)
    figures = figures_from(total.tally, shape, dtype)
    drawn = figures_from(total.drawn, shape, quantity.dtype) if total.drawn else figures
    tile = pooling.tile(total.patch) if pooling and total.patch else None
    ends = total.drawn or total.tally
    if tile and ends.low and ends.high:  # Rounding in the sums must not texture a constant array.
        np.clip(tile.mean, ends.low.value, ends.high.value, out=tile.mean)
    return Survey(figures, drawn, np.concatenate(total.sample), tile, places=total.places)


@np.errstate(all="ignore")
def _sparse_survey(
    source: SparseSource, quantity: Quantity, pooling: Pooling | None, step: int
) -> Survey:
    """Every quantity of a number is zero where the number is."""
    stored, window = source.stored, whole(source.shape)
    cells = quantity.cells(Block(stored.values, (0,)))
    drawn = figures = figures_of(source)
    if quantity.convert:
        converted = replace(stored, values=cells.flat)
        drawn = figures_from(sparse_tally(converted, window), source.shape, quantity.dtype)
    sample = np.append(_sample(cells, step), np.zeros((source.size - cells.size) // step))
    tile = pooling.scattered(stored.places, cells) if pooling else None
    return Survey(figures, drawn, sample, tile)


def sampled_survey(
    source: Source, quantity: Quantity, steps: Index, pooling: Pooling | None = None
) -> Survey:
    """Survey every `steps`-th value. Indices are the whole array's; `pooling` is the sample's."""
    found = survey(as_source(source.read(strided(source.shape, steps))), quantity, pooling)

    def placed(figures: Figures) -> Figures:
        indices: dict[str, Any] = {
            name: tuple(position * step for position, step in zip(index, steps, strict=True))
            for name in ("argmin", "argmax", "first_nan", "first_inf")
            if (index := getattr(figures, name))
        }
        return replace(figures, **indices)

    return replace(found, figures=placed(found.figures), drawn=placed(found.drawn), steps=steps)


def needs_sampling(source: Source) -> bool:
    """Whether a picture that need not be exact would take too long to read every value."""
    return source.size > EXACT_LIMIT and not isinstance(source, SparseSource)


def even_steps(shape: Index, limit: int) -> Index:
    """Steps that leave at most `limit` values, thinning the longest axes first."""
    steps = [1] * len(shape)
    while prod(kept := shape_of(strided(shape, steps))) > limit:
        steps[kept.index(max(kept))] *= 2
    return tuple(map(coprime_step, steps, shape))


def coprime_step(at_least: int, size: int) -> int:
    """A step that cannot fall in with the array's own rhythm, such as one colour channel."""
    return next(step for step in count(max(1, at_least)) if gcd(step, size) == 1)


def _sample(cells: Cells, step: int) -> HostArray:
    start = hash(cells.origin) % step
    if start >= cells.size:
        return np.zeros(0)
    picked = cells.to_host(cells.flat[start::step])
    picked = picked.astype(np.promote_types(picked.dtype, np.float64))
    return picked if cells.valid is None else picked[cells.to_host(cells.valid[start::step])]
