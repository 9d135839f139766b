"""Steps that are too large for cells but can be pixels: photographs, and maps of origin colours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod, sqrt
from typing import Any

import numpy as np
from PIL import Image

from ndviz.analysis.kinds import REAL_KINDS, kind_of
from ndviz.display.colour import channel_of, fit_exposure
from ndviz.display.explain.chips import Chip, axes_text, chips_of
from ndviz.display.explain.origins import NO_ORIGIN, NONE, Origins
from ndviz.display.png import data_url
from ndviz.display.settings import Settings
from ndviz.scene.palettes import SPECIAL_CODES, bytes_of, palette
from ndviz.scene.text import count_text
from ndviz.sources.adapters import as_source
from ndviz.tracing.axes import Part
from ndviz.tracing.call import memory_of
from ndviz.tracing.journal import SMALL
from ndviz.tracing.layout import Array
from ndviz.tracing.recorder import is_array
from ndviz.tracing.step import Step

_ROOM, _WIDE_ROOM, _LEAST_SIDE, _LEAST_PATCH = 190, 420, 16, 8


@dataclass(frozen=True, slots=True)
class Pixels:
    url: str
    width: int
    height: int
    down: Chip
    across: Chip
    note: str


@dataclass(frozen=True, slots=True)
class Atom:
    """An axis of a step, or one part of an axis that was merged."""

    axis: int
    size: int
    part: Part | None


def photo_axes(array: Array) -> tuple[int, int, int | None] | None:
    """The y, x and colour axes, if the array is plainly a photograph or a stack of them."""
    if array.size <= SMALL or array.ndim < 2:
        return None
    channel = channel_of(as_source(array), Settings())
    y, x = [axis for axis in range(array.ndim) if axis != channel][-2:]
    is_grey = array.dtype == np.uint8 and min(array.shape[-2:]) >= _LEAST_SIDE
    return (y, x, channel) if channel is not None or is_grey else None


def has_photo(inputs: Sequence[Any]) -> bool:
    """Whether a trace of these inputs should keep the values of its large steps."""
    return any(is_array(x) and photo_axes(memory_of(x)) for x in inputs)


def photo_of(step: Step, inputs: Sequence[Step]) -> Pixels | None:
    """The step as a picture, found by where a photograph's axes went, or else by its shape."""
    if step.values is None or kind_of(step.dtype) not in REAL_KINDS:
        return None
    atoms = [
        Atom(position, size if part is None else part.size, part)
        for position, (axis, size) in enumerate(zip(step.effect.axes, step.shape, strict=True))
        for part in (axis if axis and prod(p.size for p in axis) == size else [None])
    ]
    for source in inputs:
        if source.values is None or (own := photo_axes(source.values)) is None:
            continue
        y, x, colour = (_find(atoms, source, axis) for axis in own)
        if y is not None and x is not None:
            is_inner = colour is not None and all(
                a.axis > atoms[colour].axis for a in atoms[colour + 1 :]
            )
            is_colour = colour is not None and is_inner and atoms[colour].size in (3, 4)
            return _photo(step, atoms, min(y, x), max(y, x), colour if is_colour else None)
    if step.effect.kind == "move" and (guess := photo_axes(step.values)):
        return _photo(
            step, [Atom(axis, size, None) for axis, size in enumerate(step.shape)], *guess
        )
    return None


def _find(atoms: Sequence[Atom], source: Step, axis: int | None) -> int | None:
    """The atom that holds neighbouring pixels of an input's axis, unless it is too short to see."""
    origin = None if axis is None else source.effect.axes[axis][0].origin
    found = [
        (-min(atom.size, _LEAST_PATCH), atom.part.pitch, position)
        for position, atom in enumerate(atoms)
        if atom.part and atom.part.origin == origin
    ]
    return min(found)[2] if found else None


def _photo(step: Step, atoms: list[Atom], y: int, x: int, colour: int | None) -> Pixels | None:
    assert step.values is not None
    places = [i for i in range(len(atoms)) if i != colour]
    is_folded = atoms[y].axis == atoms[x].axis
    rows, columns = ([i for i in places if atoms[i].axis == atoms[own].axis] for own in (y, x))
    rows, columns = ([y], [x]) if is_folded else (rows, columns)
    outer = [i for i in places if i not in rows + columns]
    origins = [atom.part.origin if atom.part else None for atom in atoms]
    down = [i for i in outer if origins[i] is not None and origins[i] == origins[y]]
    groups = [
        down,
        [i for i in outer if i not in down],
        rows,
        columns,
        [] if colour is None else [colour],
    ]
    sizes = [prod(atoms[i].size for i in group) for group in groups]
    values = step.values.reshape([atom.size for atom in atoms])
    facets = values.transpose([i for group in groups for i in group]).reshape(sizes)
    lines, per_line = _wrapped(*sizes[:4])
    tall, wide = lines * sizes[2], per_line * sizes[3]
    factor = ceil(max(tall / _ROOM, wide / (_WIDE_ROOM if wide >= 2 * tall else 1.25 * _ROOM)))
    if max(lines, per_line) > _ROOM // 2:
        return None

    is_odd = ~np.isfinite(facets) if kind_of(step.dtype) == "float" else np.zeros(0, bool)
    odd = int(np.count_nonzero(is_odd))
    finite = facets[~is_odd] if odd else facets
    ends = np.array([finite.min(), finite.max()] if finite.size else [], float)
    exposure = fit_exposure(ends, step.dtype, None, None)
    means = _pooled(np.where(is_odd, 0, facets) if odd else facets, factor)
    rgb = exposure.rgb(means if sizes[4] > 1 else means.repeat(3, axis=-1))
    notes = ["as colour" if colour is not None else "as grey"]
    if colour is not None:
        notes = [f"{axes_text(step, [atoms[colour].axis])} as {'RGBA'[: sizes[4]]}"]
    if is_folded:
        notes.append(f"{axes_text(step, [atoms[y].axis])} folded to {sizes[2]}×{sizes[3]}")
    if (count := sizes[0] * sizes[1]) > 1:
        tiled = axes_text(step, sorted({atoms[i].axis for i in outer if atoms[i].size > 1}))
        notes.append(f"{count_text(count)} tiles along {tiled}")
    notes += [f"each pixel: mean of {min(factor, sizes[2])}×{min(factor, sizes[3])}"] * (factor > 1)
    notes += [exposure.note(step.dtype)] * (not exposure.natural)
    if odd:
        rgb[_pooled(is_odd, factor).any(axis=-1)] = palette(None).rgb[SPECIAL_CODES["nan"]]
        notes.append(f"{count_text(odd)} NaN or infinite, marked")
    image = _tiled(rgb, per_line, max(1, min(_ROOM // tall, _ROOM // wide)))
    url = data_url(image) if odd else data_url(image, "webp", quality=82, method=1)
    chips = chips_of(step)
    return Pixels(url, *image.size, chips[atoms[y].axis], chips[atoms[x].axis], " · ".join(notes))


def _wrapped(down: int, across: int, height: int, width: int) -> tuple[int, int]:
    """Lines of facets and facets per line. One long line wraps."""
    if down > 1 or across <= 4:
        return down, across
    per_line = min(across, ceil(sqrt(2 * across * height / width)))
    return ceil(across / per_line), per_line


def _pooled(facets: Array, factor: int) -> Array:
    """Means over `factor` by `factor` cells of each facet."""
    for axis in (2, 3):
        starts = np.arange(0, facets.shape[axis], factor)
        counts = np.diff(starts, append=facets.shape[axis]).reshape(-1, *(1,) * (4 - axis))
        with np.errstate(all="ignore"):
            facets = np.add.reduceat(facets, starts, axis, np.float64) / counts
    return facets


def _tiled(rgb: Array, per_line: int, zoom: int) -> Image.Image:
    """Facets, given as (down, across, height, width, channel), with clear gaps between them."""
    tiles = rgb.reshape(-1, *rgb.shape[2:]).repeat(zoom, axis=1).repeat(zoom, axis=2)
    count, height, width, channels = tiles.shape
    gap, lines = 1 if count > 36 else 3, ceil(count / per_line)
    canvas = np.zeros((lines * per_line, height + gap, width + gap, 4), np.uint8)
    canvas[:count, :height, :width, 3] = 255
    canvas[:count, :height, :width, :channels] = tiles
    joined = canvas.reshape(lines, per_line, height + gap, width + gap, 4).swapaxes(1, 2)
    return Image.fromarray(joined.reshape(lines * (height + gap), -1, 4)[:-gap, :-gap])


def origin_zoom(step: Step, origins: Origins, width: int) -> int:
    """The most pixels per cell at which a step's map of origins fits; 0 if it has no such map."""
    own = origins.of(step)
    if own is None or own.shape[1] > 1 or step.ndim < 2 or (own == NONE).all():
        return 0
    height, length = step.shape[-2:]
    lines, per_line = _wrapped(1, prod(step.shape[:-2]), height, length)
    return min(12, _ROOM // (lines * height), min(width, _WIDE_ROOM) // (per_line * length))


def origin_map_of(step: Step, origins: Origins, zoom: int) -> Pixels:
    """A square for each cell, in the colour of the one input cell that it comes from."""
    own = origins.of(step)
    assert own is not None
    height, length = step.shape[-2:]
    per_line = _wrapped(1, prod(step.shape[:-2]), height, length)[1]
    grey = np.array(bytes_of(NO_ORIGIN), np.uint8)
    rgb = np.where(own == NONE, grey, origins.rgb[own[:, 0]])
    image = _tiled(rgb.reshape(1, -1, height, length, 3), per_line, zoom)
    notes = ["colours of origin, not values"] + ["grey: from no input"] * bool((own == NONE).any())
    if step.ndim > 2:
        notes.append(f"tiles along {axes_text(step, list(range(step.ndim - 2)))}")
    down, across = chips_of(step)[-2:]
    return Pixels(data_url(image), *image.size, down, across, " · ".join(notes))
