"""NumPy's indexing of a source. The result is a copy, and little more than it is ever held.

An index is split in two: a window that is read from the source, and an inner index that NumPy
applies to the values of that window. If integer arrays pick a few elements from a large window,
the window is read in slabs, and only the slabs that hold a picked element.
"""

from math import prod
from typing import Any

import numpy as np

from ndviz.sources.source import BLOCK_VALUES, HostArray, Source
from ndviz.sources.windows import Index, Window, shape_of, split, whole

_SLAB_VALUES = 4 * BLOCK_VALUES


def indexed(source: Source, key: tuple[Any, ...]) -> Any:
    np.broadcast_to(False, source.shape)[key]  # This raises NumPy's own errors for a bad index.
    window, inner_key, positions = _window_around(key, source.shape)
    if positions and prod(shape_of(window)) > _SLAB_VALUES:
        values, inner_key = _picked(source, window, inner_key, positions)
    else:
        values = source.read(window)
    part = values[tuple(inner_key)]
    if source.in_memory and isinstance(part, np.ndarray) and part is not np.ma.masked:
        part = part.copy()
    return without_empty_mask(part)


def selected(source: Source, mask: Source) -> HostArray:
    """Return `x[mask]`, for a mask of the same shape that is itself read in parts."""
    row_order = range(len(source.shape))
    windows = split(whole(source.shape), (1,) * len(row_order), row_order, _SLAB_VALUES)
    parts = [source.read(window)[np.ma.filled(mask.read(window), False)] for window in windows]
    values: HostArray = without_empty_mask(np.ma.concatenate(parts))  # type: ignore[no-untyped-call]
    return values


def without_empty_mask(values: Any) -> Any:
    """Return a plain array in place of a masked array in which nothing is masked."""
    if np.ma.isMaskedArray(values) and not values.mask.any():
        return values.data
    return values


def _window_around(key: tuple[Any, ...], shape: Index) -> tuple[Window, list[Any], dict[int, int]]:
    """Split an index into a window that holds its elements, and their index in that window.

    If the index has integer arrays, the third result maps each axis that is indexed by integers to
    its position in the inner index. Otherwise it is empty.
    """
    parts: list[Any] = []
    for part in key:
        is_mask = np.ndim(part) > 0 and np.asarray(part).dtype == bool
        if is_mask:
            parts += np.nonzero(part)
        else:
            parts.append(part)
    unmentioned = len(shape) - sum(map(_takes_an_axis, parts))
    window = list(whole(shape))
    inner_key: list[Any] = []
    positions = {}
    axis = 0
    for part in parts:
        if not _takes_an_axis(part):
            inner_key.append(part)
            if part is ...:
                axis += unmentioned
            continue
        if not isinstance(part, slice):
            positions[axis] = len(inner_key)
        window[axis], inner = _run_around(part, shape[axis])
        inner_key.append(inner)
        axis += 1
    has_arrays = any(np.ndim(inner_key[place]) for place in positions.values())
    if not has_arrays:
        positions = {}
    return tuple(window), inner_key, positions


def _takes_an_axis(part: Any) -> bool:
    return not (part is None or part is ... or isinstance(part, bool | np.bool_))


def _run_around(part: Any, size: int) -> tuple[slice, Any]:
    """Split the index of one axis into a forward slice to read, and an index into that slice."""
    if isinstance(part, slice):
        run = range(size)[part]
        if not run:
            return slice(0, 0), slice(None)
        first, last = sorted((run[0], run[-1]))
        return slice(first, last + 1, abs(run.step)), slice(None, None, np.sign(run.step))
    positions = np.asarray(part, np.intp) % max(1, size)
    if not positions.size:
        return slice(0, 0), positions
    first = int(positions.min())
    last = int(positions.max())
    if positions.ndim == 0:
        return slice(first, last + 1), 0
    return slice(first, last + 1), positions - first


def _picked(
    source: Source, window: Window, inner_key: list[Any], positions: dict[int, int]
) -> tuple[HostArray, list[Any]]:
    """Read only the slabs that an index of integer arrays touches, as `x[[0, -1]]` touches two.

    The picked values are listed along one of the indexed axes. With them comes the index that
    arranges them as NumPy would have.
    """
    axes = list(positions)
    arrays = np.broadcast_arrays(*(inner_key[place] for place in positions.values()))
    picks = {axis: array.ravel() for axis, array in zip(axes, arrays, strict=True)}
    extent = shape_of(window)
    slab_axis = max(axes, key=lambda axis: extent[axis])
    thickness = max(1, _SLAB_VALUES * extent[slab_axis] // prod(extent))
    slab_numbers = picks[slab_axis] // thickness
    by_slab = np.argsort(slab_numbers, kind="stable")
    groups = np.split(by_slab, np.flatnonzero(np.diff(slab_numbers[by_slab])) + 1)

    other_sizes = [size for axis, size in enumerate(extent) if axis not in positions]
    listed = np.ma.empty((len(by_slab), *other_sizes), source.dtype)
    for group in groups:
        slab = list(window)
        in_slab = []
        for axis in axes:
            wanted = picks[axis][group] + window[axis].start
            slab[axis] = slice(int(wanted.min()), int(wanted.max()) + 1)
            in_slab.append(wanted - wanted.min())
        values = np.moveaxis(source.read(tuple(slab)), axes, range(len(axes)))
        listed[group] = values[tuple(in_slab)]

    spread = np.expand_dims(listed, tuple(range(1, len(axes))))
    arranging = list(inner_key)
    for place in positions.values():
        arranging[place] = 0
    arranging[positions[axes[0]]] = np.arange(len(by_slab)).reshape(arrays[0].shape)
    return np.moveaxis(spread, range(len(axes)), axes), arranging
