"""Steps that are too large for cells but can be pixels: photographs, and maps of origin colours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.specials import SPECIALS
from ndviz.core.formatting import count_text
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.display.explain.chips import Chip, axes_text, chips_of
from ndviz.display.explain.origins import NO_ORIGIN, NONE, Origins
from ndviz.display.png import encode
from ndviz.scene.defaults import open_view
from ndviz.scene.guesses import LONG_SIDE, guess_channel
from ndviz.scene.layout import Screen, lay_out
from ndviz.scene.legend import special_texts
from ndviz.scene.paint import paint
from ndviz.scene.palettes import bytes_of
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import read
from ndviz.scene.view import Layer, View
from ndviz.sources.adapters import as_source
from ndviz.tracing.axes import Part
from ndviz.tracing.call import memory_of
from ndviz.tracing.journal import SMALL
from ndviz.tracing.layout import Array
from ndviz.tracing.numpy.recorder import is_array
from ndviz.tracing.step import Step

_HEIGHT = 190
_WIDTH = 420
_MAX_TILES = 4096
_LARGEST_COPIED = 2**22
_MIN_PATCH = 8
_LARGEST_ORIGIN = 12


@dataclass(frozen=True, slots=True)
class Pixels:
    raster: Raster
    down: Chip
    across: Chip
    notes: tuple[str, ...]

    def encoded(self, limit: int) -> tuple[str, str]:
        """The image's URL, of about `limit` bytes at most, and its caption."""
        image = encode(self.raster, limit)
        return image.url, " · ".join(filter(None, (*self.notes, image.note)))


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
    channel = guess_channel(open_view(as_source(array)))
    y, x = [axis for axis in range(array.ndim) if axis != channel][-2:]
    is_grey = array.dtype == np.uint8 and min(array.shape[-2:]) >= LONG_SIDE
    return (y, x, channel) if channel is not None or is_grey else None


def has_photo(inputs: Sequence[Any]) -> bool:
    """Whether a trace of these inputs should keep the values of its large steps."""
    return any(is_array(x) and photo_axes(memory_of(x)) for x in inputs)


def may_be_photo(x: Any) -> bool:
    """The same for an array of another library, whose values may lie on a device."""
    shape = np.shape(x)
    if not SMALL < prod(shape) <= _LARGEST_COPIED or len(shape) < 2:
        return False
    return photo_axes(as_source(x).read()) is not None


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
        (-min(atom.size, _MIN_PATCH), atom.part.pitch, position)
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
    if sizes[0] * sizes[1] > _MAX_TILES:
        return None
    if colour is None:  # Grey is drawn as colour is, from the same black to the same white.
        facets = np.broadcast_to(facets, (*sizes[:4], 3))
    view = _tiled_view(facets, _WIDTH)
    reading = read(Reader(view.layer.source), view, lay_out(view, Screen()), None)
    raster, statistics = paint(view, reading), reading.colouring.scan.statistics
    notes = ["as grey"]
    if colour is not None:
        notes = [f"{axes_text(step, [atoms[colour].axis])} as {'RGBA'[: sizes[4]]}"]
    if is_folded:
        notes.append(f"{axes_text(step, [atoms[y].axis])} folded to {sizes[2]}×{sizes[3]}")
    if (count := sizes[0] * sizes[1]) > 1:
        tiled = axes_text(step, sorted({atoms[i].axis for i in outer if atoms[i].size > 1}))
        notes.append(f"{count_text(count)} tiles along {tiled}")
    copies = facets.shape[4] // sizes[4]
    counts: dict[str, Any] = {name: getattr(statistics, name) // copies for name in SPECIALS}
    notes += special_texts(
        replace(
            statistics, **counts, size=statistics.size // copies, first_nan=None, first_inf=None
        )
    ).values()
    chips = chips_of(step)
    return Pixels(raster, chips[atoms[y].axis], chips[atoms[x].axis], (*notes, *raster.notes))


def _tiled_view(tiles: Array, width: int) -> View:
    """A view of colours by line of tiles, tile, row, column and channel. A single line wraps."""
    lines, per_line, rows, cols, _ = tiles.shape
    is_wide = per_line * cols >= 2 * lines * rows
    return View(
        (Layer(as_source(tiles), channel_axis=4),),
        index=(0,) * tiles.ndim,
        rows=2,
        cols=3,
        facets=(0, 1) if lines > 1 else (1,),
        width=min(width, _WIDTH if is_wide else _HEIGHT * 5 // 4),
        height=_HEIGHT,
        bare=True,
    )


def origin_zoom(step: Step, origins: Origins, width: int) -> int:
    """The most pixels per cell at which a step's map of origins fits; 0 if it has no such map."""
    own = origins.of(step)
    if own is None or own.shape[1] > 1 or step.ndim < 2 or (own == NONE).all():
        return 0
    if step.size > _HEIGHT * _WIDTH or prod(step.shape[:-2]) > _MAX_TILES:
        return 0
    blank = np.broadcast_to(np.uint8(0), (1, prod(step.shape[:-2]), *step.shape[-2:], 3))
    layout = lay_out(_tiled_view(blank, width), Screen(largest_cell=_LARGEST_ORIGIN))
    return int(layout.pixel[0]) if prod(layout.factors) == 1 else 0


def origin_map_of(step: Step, origins: Origins, zoom: int) -> Pixels:
    """A square for each cell, in the colour of the one input cell that it comes from."""
    own = origins.of(step)
    assert own is not None
    grey = np.array(bytes_of(NO_ORIGIN), np.uint8)
    rgb = np.where(own == NONE, grey, origins.rgb[own[:, 0]])
    view = _tiled_view(rgb.reshape(1, -1, *step.shape[-2:], 3), _WIDTH)
    layout = lay_out(view, Screen(largest_cell=zoom))
    raster = paint(view, read(Reader(view.layer.source), view, layout, None))
    notes = ["colours of origin, not values"]
    if (own == NONE).any():
        notes.append("grey: from no input")
    if step.ndim > 2:
        notes.append(f"tiles along {axes_text(step, list(range(step.ndim - 2)))}")
    down, across = chips_of(step)[-2:]
    return Pixels(raster, down, across, tuple(notes))
