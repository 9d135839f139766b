"""Element maps, which say which elements of the operands are used for which of the result.

An operand's element that is used is a *source*, and the result's element is its *target*. A map
carries a boolean mask of elements backward or forward in about one pass. No map stores a table of
all sources by all targets. `table` builds one only for an array that is small enough to draw.

The maps for windows, for scatters and for runs of steps are in `windows.py`, `links.py` and
`chains.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import prod
from typing import Any, Protocol

import numpy as np

from ndviz.core.product_labels import Labels
from ndviz.tracing.errors import UntracedError, unknown_map_text
from ndviz.tracing.layout import Array, Shape

_ELEMENTS_PER_ENTRY = 32
"""To number so many elements of an operand costs about as much as one entry of a table."""


class ElementMap(Protocol):
    """What every map can answer."""

    @property
    def table_size(self) -> int:
        """About how many entries one operand's table has."""

    def backward(self, elements: Array) -> list[Array]:
        """Return, for each operand, a mask of the sources of these elements of the result."""

    def forward(self, operand: int, elements: Array) -> Array:
        """Return a mask of the targets of these elements of one operand."""

    def table(self) -> list[Array]:
        """Return, for each operand, a row of flat source numbers per target, padded with -1."""


@dataclass(frozen=True, slots=True)
class Moved:
    """Each element of the result is one element of an operand, or a fill.

    `replay` makes the same move on other arrays. A move of the elements' numbers gives the map.
    """

    shapes: tuple[Shape, ...]
    result: Shape
    replay: Callable[[list[Array]], Array]
    undo: Callable[[Array], Array] | None = None
    """This is a quicker way back, for a move of one operand that repeats no element."""

    @property
    def table_size(self) -> int:
        return max(prod(self.result), sum(map(prod, self.shapes)) // _ELEMENTS_PER_ENTRY)

    def backward(self, elements: Array) -> list[Array]:
        if self.undo is not None:
            return [self.undo(elements)]
        is_source = np.zeros(self._starts[-1], bool)
        is_source[self._moved_numbers()[elements]] = True
        return [
            is_source[start:stop].reshape(shape)
            for (start, stop), shape in zip(pairwise(self._starts), self.shapes, strict=True)
        ]

    def forward(self, operand: int, elements: Array) -> Array:
        masks = [np.zeros(shape, bool) for shape in self.shapes]
        masks[operand] = elements
        return self._replayed(masks)

    def table(self) -> list[Array]:
        numbers = self._moved_numbers().reshape(-1, 1)
        return [
            np.where((numbers >= start) & (numbers < stop), numbers - start, -1)
            for start, stop in pairwise(self._starts)
        ]

    @property
    def _starts(self) -> list[int]:
        # Numbers start at 1, because `pad` and `triu` fill with 0.
        return list(accumulate(map(prod, self.shapes), initial=1))

    def _moved_numbers(self) -> Array:
        dtype = np.int32 if self._starts[-1] < 2**31 else np.int64
        numbers = [
            np.arange(start, stop, dtype=dtype).reshape(shape)
            for (start, stop), shape in zip(pairwise(self._starts), self.shapes, strict=True)
        ]
        return self._replayed(numbers).astype(dtype, copy=False)

    def _replayed(self, stand_ins: list[Array]) -> Array:
        moved = self.replay(stand_ins)
        if np.shape(moved) != self.result:
            raise UntracedError(unknown_map_text("the way that they move depends on the dtype"))
        return np.asarray(moved)


@dataclass(frozen=True, slots=True)
class Masked:
    """The elements under a mask of the operand's shape. To replay that move would be far slower."""

    mask: Array

    @property
    def table_size(self) -> int:
        return int(np.count_nonzero(self.mask))

    def backward(self, elements: Array) -> list[Array]:
        is_source = np.zeros(self.mask.shape, bool)
        is_source.reshape(-1)[np.flatnonzero(self.mask)[elements]] = True
        return [is_source]

    def forward(self, operand: int, elements: Array) -> Array:
        return np.take(elements, np.flatnonzero(self.mask))

    def table(self) -> list[Array]:
        return [np.flatnonzero(self.mask)[:, None]]


@dataclass(frozen=True, slots=True)
class Aligned:
    """Axes are matched by label, as in `einsum`. This covers broadcasting, reductions and products.

    An element is a source of every element of the result that agrees with it on their labels.
    """

    labels: tuple[Labels, ...]
    shapes: tuple[Shape, ...]
    """Each operand has one size here for each of its labels, so this may be `actual` reshaped."""
    actual: tuple[Shape, ...]
    output: Labels
    result: Shape
    sizes: dict[Hashable, int]
    gates: tuple[Array | None, ...]
    """A gate has an axis for each label in `sizes`, and is False where its operand is not used."""

    @property
    def table_size(self) -> int:
        return prod(self.sizes.values())

    def backward(self, elements: Array) -> list[Array]:
        spread = self._spread(elements.reshape(self._output_shape), self.output)
        return [
            self._gather(spread, gate, labels, shape).reshape(actual)
            for labels, shape, actual, gate in zip(
                self.labels, self.shapes, self.actual, self.gates, strict=True
            )
        ]

    def forward(self, operand: int, elements: Array) -> Array:
        spread = self._spread(elements.reshape(self.shapes[operand]), self.labels[operand])
        targets = self._gather(spread, self.gates[operand], self.output, self._output_shape)
        return targets.reshape(self.result)

    def table(self) -> list[Array]:
        all_labels = list(self.sizes)
        summed = [label for label in all_labels if label not in self.output]
        order = [all_labels.index(label) for label in (*self.output, *summed)]
        term_count = prod(self.sizes[label] for label in summed)
        tables = []
        for labels, shape, gate in zip(self.labels, self.shapes, self.gates, strict=True):
            numbers = self._spread(np.arange(prod(shape)).reshape(shape), labels)
            if gate is not None:
                numbers = np.where(gate, numbers, -1)
            numbers = np.broadcast_to(numbers, tuple(self.sizes.values()))
            tables.append(numbers.transpose(order).reshape(prod(self.result), term_count))
        return tables

    def without_sources(self, operand: int, removed: Array, gated: Sequence[int]) -> Aligned:
        """Return the map in which the operands `gated` are unused where `operand` is `removed`."""
        removed = np.broadcast_to(removed, self.actual[operand]).reshape(self.shapes[operand])
        return self._gated(self._spread(~removed, self.labels[operand]), gated)

    def without_targets(self, removed: Array, gated: Sequence[int]) -> Aligned:
        """Return the map in which the operands `gated` are unused where the result is `removed`."""
        removed = np.broadcast_to(removed, self.result).reshape(self._output_shape)
        return self._gated(self._spread(~removed, self.output), gated)

    def _gated(self, is_used: Array, gated: Sequence[int]) -> Aligned:
        is_used = compacted(is_used)
        gates = list(self.gates)
        for position in gated:
            old = gates[position]
            gates[position] = is_used if old is None else old & is_used
        return replace(self, gates=tuple(gates))

    @property
    def _output_shape(self) -> Shape:
        return tuple(self.sizes[label] for label in self.output)

    def _spread(self, elements: Array, labels: Labels) -> Array:
        """Return a view with an axis for every label, of size 1 for those not in `labels`."""
        all_labels = list(self.sizes)
        places = [all_labels.index(label) for label in labels]
        if len(set(places)) < len(places):  # A label that is used twice takes the diagonal.
            view = np.einsum(elements, places, sorted(set(places)))
        else:
            view = elements.transpose(sorted(range(len(places)), key=places.__getitem__))
        missing = [place for place in range(len(all_labels)) if place not in places]
        return np.expand_dims(view, missing)

    def _gather(self, spread: Array, gate: Array | None, labels: Labels, shape: Shape) -> Array:
        """Reduce a mask over all labels to the mask of one array, which has these labels."""
        elements = np.zeros(shape, bool)
        if 0 in self.sizes.values():  # An empty sum has no terms.
            return elements
        kept = {label for label, size in zip(labels, shape, strict=True) if size != 1}
        dropped = [axis for axis, label in enumerate(self.sizes) if label not in kept]
        if gate is not None:
            # The axes that the gate lacks are reduced first, or this would be a huge array.
            ungated = tuple(axis for axis in dropped if gate.shape[axis] == 1)
            spread = spread.any(axis=ungated, keepdims=True) & gate
        remaining = tuple(axis for axis in dropped if spread.shape[axis] > 1)
        if remaining:
            spread = np.asarray(spread.any(axis=remaining, keepdims=True))
        self._spread(elements, labels)[...] = spread
        return elements


@dataclass(frozen=True, slots=True)
class Pruned:
    """The map of a softmax, without the positions that a mask removed.

    Those have no sources and no targets. A gate would need one more axis than the array has.
    """

    core: ElementMap
    shape: Shape
    """This is the shape of the operand, and of the result."""
    kept: Array

    @property
    def table_size(self) -> int:
        return self.core.table_size

    def backward(self, elements: Array) -> list[Array]:
        return [self.core.backward(elements & self.kept)[0] & self.kept]

    def forward(self, operand: int, elements: Array) -> Array:
        return np.asarray(self.core.forward(operand, elements & self.kept) & self.kept)

    def table(self) -> list[Array]:
        (table,) = self.core.table()
        kept = np.broadcast_to(self.kept, self.shape).reshape(-1)
        return [np.where(kept[:, None] & kept[table], table, -1)]


def compacted(mask: Array) -> Array:
    """Return the smallest mask that broadcasts to this one, such as one causal mask for a batch."""
    for axis in range(mask.ndim):
        if mask.shape[axis] > 1:
            first = np.take(mask, [0], axis)
            if (mask == first).all():
                mask = first
    return mask


def label_sizes(labels: Sequence[Labels], shapes: Sequence[Shape]) -> dict[Hashable, int]:
    """Return the size of each label, in order of first use. A size of 1 gives way to any other."""
    sizes: dict[Hashable, int] = {}
    for axis_labels, shape in zip(labels, shapes, strict=True):
        for label, size in zip(axis_labels, shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
    return sizes


@dataclass(frozen=True, slots=True)
class Running:
    """Along `axis`, element i uses all elements up to i, or `width` elements from i on.

    The first is a running total, and the second is a difference.
    """

    shape: Shape
    actual: Shape
    """This is the operand's own shape, which differs from `shape` if the operand is flattened."""
    axis: int
    width: int | None
    reverse: bool = False
    """This is true if a running total starts from the end."""

    @property
    def table_size(self) -> int:
        return max(prod(self.shape), 1) * (self.width or self.shape[self.axis])

    def backward(self, elements: Array) -> list[Array]:
        targets = np.moveaxis(elements, self.axis, 0)
        if self.width is None:
            sources = _from_first_true(targets, reverse=not self.reverse)
        else:
            sources = np.zeros((self.shape[self.axis], *targets.shape[1:]), bool)
            for shift in range(self.width):
                sources[shift : shift + len(targets)] |= targets
        return [np.moveaxis(sources, 0, self.axis).reshape(self.actual)]

    def forward(self, operand: int, elements: Array) -> Array:
        reached = np.moveaxis(elements.reshape(self.shape), self.axis, 0)
        if self.width is None:
            reached = _from_first_true(reached, self.reverse)
        else:
            for _ in range(self.width - 1):
                reached = reached[1:] | reached[:-1]
        return np.moveaxis(reached, 0, self.axis)

    def table(self) -> list[Array]:
        length = self.shape[self.axis]
        if self.width is None:
            is_used = np.tri(length, dtype=bool)
            if self.reverse:
                is_used = is_used.T
            positions = np.where(is_used, np.arange(length), -1)
        else:
            # The later element comes first, because a difference subtracts the earlier one.
            positions = np.arange(length - self.width + 1)[:, None] + np.arange(self.width)[::-1]
        rows = np.moveaxis(np.arange(prod(self.shape)).reshape(self.shape), self.axis, -1)
        numbers = np.moveaxis(np.where(positions < 0, -1, rows[..., positions]), -2, self.axis)
        return [numbers.reshape(prod(numbers.shape[:-1]), positions.shape[1])]


def _from_first_true(columns: Array, reverse: bool) -> Array:
    """Return a mask that is true from the first true element of each column on."""
    direction = -1 if reverse else 1
    # Most columns have no true element, so they are skipped.
    has_any = columns.any(axis=0)
    result = np.zeros_like(columns)
    result[::direction, has_any] = np.logical_or.accumulate(columns[::direction, has_any])
    return result


@dataclass(frozen=True, slots=True)
class Sorted:
    """Each row along `axis` is put in the order of its values. Equal values keep their order."""

    values: Array
    """The sorted axis is the last one here. This is flat if the sort flattened the operand."""
    axis: int
    actual: Shape
    fields: Any
    """This is the `order` option of a sort of records."""

    @property
    def table_size(self) -> int:
        return self.values.size

    def backward(self, elements: Array) -> list[Array]:
        targets = np.moveaxis(elements, self.axis, -1)
        sources = np.zeros(targets.shape, bool)
        only_source = _source_of_one(self.values, targets)
        if only_source is not None:
            sources[only_source] = True
        else:
            has_any = targets.any(axis=-1)
            rows = sources[has_any]
            np.put_along_axis(rows, self._order(self.values[has_any]), targets[has_any], -1)
            sources[has_any] = rows
        return [np.moveaxis(sources, -1, self.axis).reshape(self.actual)]

    def forward(self, operand: int, elements: Array) -> Array:
        sources = self._as_rows(elements)
        has_any = sources.any(axis=-1)
        order = self._order(self.values[has_any])
        targets = np.zeros_like(sources)
        targets[has_any] = np.take_along_axis(sources[has_any], order, -1)
        return np.moveaxis(targets, -1, self.axis)

    def table(self) -> list[Array]:
        numbers = self._as_rows(np.arange(self.values.size).reshape(self.actual))
        ordered = np.take_along_axis(numbers, self._order(self.values), -1)
        return [np.moveaxis(ordered, -1, self.axis).reshape(-1, 1)]

    def _as_rows(self, elements: Array) -> Array:
        if self.values.ndim == 1:
            return elements.reshape(-1)
        return np.moveaxis(elements, self.axis, -1)

    def _order(self, values: Array) -> Array:
        return np.argsort(values, kind="stable", order=self.fields)


def _source_of_one(values: Array, targets: Array) -> tuple[Any, ...] | None:
    """Return the index of the source of a single target, which is found without a sort."""
    if values.dtype.kind not in "iuf" or np.count_nonzero(targets) != 1:
        return None
    *row_index, rank = np.unravel_index(targets.argmax(), targets.shape)
    row = values[tuple(row_index)]
    value = np.partition(row, rank)[rank]
    equal_positions = np.flatnonzero(row == value)
    if not equal_positions.size:  # The value is a NaN.
        return None
    rank_among_equals = 0
    if equal_positions.size > 1:
        rank_among_equals = int(rank - np.count_nonzero(row < value))
    return (*row_index, equal_positions[rank_among_equals])
