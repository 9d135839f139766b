"""Cell maps: which cells of a step's operands feed which cells of its result.

A map carries a boolean mask of cells backward or forward in about one pass. None of them stores
a table of inputs by outputs; `table` lists the feeders of each cell of an array that is drawn.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from typing import Any, Protocol

import numpy as np

from ndviz.tracing.errors import UntracedError
from ndviz.tracing.layout import Array, Shape

Labels = tuple[Hashable, ...]


class CellMap(Protocol):
    @property
    def terms(self) -> int:
        """About how many entries one operand's table has."""

    def backward(self, cells: Array) -> list[Array]:
        """For each operand, a mask of the cells that feed any of `cells`."""

    def forward(self, operand: int, cells: Array) -> Array:
        """A mask of the result cells that any of this operand's `cells` feeds."""

    def table(self) -> list[Array]:
        """For each operand, flat cell numbers by (result cell, term), and -1 for none."""


@dataclass(frozen=True, slots=True)
class Moved:
    """Each result cell is one operand cell or a fill. The same move on cell numbers tells which."""

    shapes: tuple[Shape, ...]
    result: Shape
    replay: Callable[[list[Array]], Array]
    undo: Callable[[Array], Array] | None = None
    """A quicker way back, for a move of one operand that repeats no cell."""

    @property
    def terms(self) -> int:
        return max(prod(self.result), sum(map(prod, self.shapes)) // 32)

    def backward(self, cells: Array) -> list[Array]:
        if self.undo is not None:
            return [self.undo(cells)]
        starts = self._starts
        hit = np.zeros(starts[-1], bool)
        hit[self._numbers()[cells]] = True
        return [hit[starts[i] : starts[i + 1]].reshape(s) for i, s in enumerate(self.shapes)]

    def forward(self, operand: int, cells: Array) -> Array:
        blank = [np.zeros(shape, bool) for shape in self.shapes]
        blank[operand] = cells
        return self._checked(self.replay(blank))

    def table(self) -> list[Array]:
        numbers, starts = self._numbers().reshape(-1, 1), self._starts
        return [
            np.where((numbers >= starts[i]) & (numbers < starts[i + 1]), numbers - starts[i], -1)
            for i in range(len(self.shapes))
        ]

    @property
    def _starts(self) -> list[int]:
        # Numbers start at 1, because 0 is what `pad` and `triu` fill with.
        return list(accumulate(map(prod, self.shapes), initial=1))

    def _numbers(self) -> Array:
        starts = self._starts
        dtype = np.int32 if starts[-1] < 2**31 else np.int64
        numbered = [
            np.arange(starts[i], starts[i + 1], dtype=dtype).reshape(shape)
            for i, shape in enumerate(self.shapes)
        ]
        return self._checked(self.replay(numbered)).astype(dtype, copy=False)

    def _checked(self, moved: Array) -> Array:
        if np.shape(moved) != self.result:
            raise UntracedError("the cell map is unknown: a move depends on the dtype")
        return np.asarray(moved)


@dataclass(frozen=True, slots=True)
class Masked:
    """The cells under a mask of the operand's shape. Replaying that move would take far longer."""

    mask: Array

    @property
    def terms(self) -> int:
        return int(np.count_nonzero(self.mask))

    def backward(self, cells: Array) -> list[Array]:
        hit = np.zeros(self.mask.shape, bool)
        hit.reshape(-1)[np.flatnonzero(self.mask)[cells]] = True
        return [hit]

    def forward(self, operand: int, cells: Array) -> Array:
        return np.take(cells, np.flatnonzero(self.mask))

    def table(self) -> list[Array]:
        return [np.flatnonzero(self.mask)[:, None]]


@dataclass(frozen=True, slots=True)
class Aligned:
    """Axes matched by label, as in einsum: a cell feeds every result cell whose labels agree.

    That covers broadcasting, reductions and contractions. `shapes` has one size per label, so it
    can be a flattened form of `actual`. An operand's gate, over all labels in the order of
    `sizes`, is False where that operand is left out.
    """

    labels: tuple[Labels, ...]
    shapes: tuple[Shape, ...]
    actual: tuple[Shape, ...]
    output: Labels
    result: Shape
    sizes: dict[Hashable, int]
    gates: tuple[Array | None, ...]

    @property
    def terms(self) -> int:
        return prod(self.sizes.values())

    def backward(self, cells: Array) -> list[Array]:
        spread = self._spread(cells.reshape(self._output_shape), self.output)
        return [
            self._gather(spread, gate, labels, shape).reshape(actual)
            for labels, shape, actual, gate in zip(
                self.labels, self.shapes, self.actual, self.gates, strict=True
            )
        ]

    def forward(self, operand: int, cells: Array) -> Array:
        spread = self._spread(cells.reshape(self.shapes[operand]), self.labels[operand])
        hit = self._gather(spread, self.gates[operand], self.output, self._output_shape)
        return hit.reshape(self.result)

    def table(self) -> list[Array]:
        every = list(self.sizes)
        inner = [label for label in every if label not in self.output]
        order = [every.index(label) for label in (*self.output, *inner)]
        terms = prod(self.sizes[label] for label in inner)
        tables = []
        for labels, shape, gate in zip(self.labels, self.shapes, self.gates, strict=True):
            numbers = self._spread(np.arange(prod(shape)).reshape(shape), labels)
            if gate is not None:
                numbers = np.where(gate, numbers, -1)
            numbers = np.broadcast_to(numbers, tuple(self.sizes.values()))
            tables.append(numbers.transpose(order).reshape(prod(self.result), terms))
        return tables

    def without(self, operand: int | None, removed: Array, gated: Sequence[int]) -> Aligned:
        """The map in which the operands `gated` are left out wherever `removed` is true.

        `removed` marks the cells of one operand, or with None those of the result.
        """
        if operand is None:
            actual, shape, labels = self.result, self._output_shape, self.output
        else:
            actual, shape, labels = self.actual[operand], self.shapes[operand], self.labels[operand]
        kept = compacted(self._spread(~np.broadcast_to(removed, actual).reshape(shape), labels))
        gates = list(self.gates)
        for position in gated:
            old = gates[position]
            gates[position] = kept if old is None else old & kept
        return replace(self, gates=tuple(gates))

    @property
    def _output_shape(self) -> Shape:
        return tuple(self.sizes[label] for label in self.output)

    def _spread(self, cells: Array, labels: Labels) -> Array:
        """A view with one axis per label, of size 1 for the labels that `cells` lacks."""
        every = list(self.sizes)
        places = [every.index(label) for label in labels]
        if len(set(places)) < len(places):  # a label that is used twice takes the diagonal
            view = np.einsum(cells, places, sorted(set(places)))
        else:
            view = cells.transpose(sorted(range(len(places)), key=places.__getitem__))
        return np.expand_dims(view, [i for i in range(len(every)) if i not in places])

    def _gather(self, spread: Array, gate: Array | None, labels: Labels, shape: Shape) -> Array:
        if 0 in self.sizes.values():  # an empty sum has no terms
            return np.zeros(shape, bool)
        kept = {label for label, size in zip(labels, shape, strict=True) if size != 1}
        if gate is not None:  # Axes that the gate lacks go first, or this would be a huge array.
            idle = (i for i, k in enumerate(self.sizes) if k not in kept and gate.shape[i] == 1)
            spread = spread.any(axis=tuple(idle), keepdims=True) & gate
        lost = tuple(i for i, k in enumerate(self.sizes) if k not in kept and spread.shape[i] > 1)
        cells = np.zeros(shape, bool)
        self._spread(cells, labels)[...] = spread.any(axis=lost, keepdims=True) if lost else spread
        return cells


@dataclass(frozen=True, slots=True)
class Pruned:
    """The map of a softmax, without the positions that a mask removed.

    Those feed nothing, and nothing feeds them. A gate would need an axis more than the array has.
    """

    core: CellMap
    shape: Shape
    """That of the operand, and of the result."""
    kept: Array

    @property
    def terms(self) -> int:
        return self.core.terms

    def backward(self, cells: Array) -> list[Array]:
        return [self.core.backward(cells & self.kept)[0] & self.kept]

    def forward(self, operand: int, cells: Array) -> Array:
        return np.asarray(self.core.forward(operand, cells & self.kept) & self.kept)

    def table(self) -> list[Array]:
        (table,) = self.core.table()
        kept = np.broadcast_to(self.kept, self.shape).reshape(-1)
        return [np.where(kept[:, None] & kept[table], table, -1)]


def compacted(mask: Array) -> Array:
    """A mask that broadcasts to this one, such as one causal mask for all samples and heads."""
    for axis in range(mask.ndim):
        if mask.shape[axis] > 1:
            first = np.take(mask, [0], axis)
            mask = first if (mask == first).all() else mask
    return mask


@dataclass(frozen=True, slots=True)
class Running:
    """Along `axis`, cell i takes the next `width` cells (a difference), or all up to i (a scan)."""

    shape: Shape
    actual: Shape
    axis: int
    width: int | None
    reverse: bool = False
    """Whether a scan starts from the end."""

    @property
    def terms(self) -> int:
        return max(prod(self.shape), 1) * (self.width or self.shape[self.axis])

    def backward(self, cells: Array) -> list[Array]:
        lanes = np.moveaxis(cells, self.axis, 0)
        if self.width is None:
            hit = _from_first_on(lanes, not self.reverse)
        else:
            hit = np.zeros((self.shape[self.axis], *lanes.shape[1:]), bool)
            for shift in range(self.width):
                hit[shift : shift + len(lanes)] |= lanes
        return [np.moveaxis(hit, 0, self.axis).reshape(self.actual)]

    def forward(self, operand: int, cells: Array) -> Array:
        lanes = np.moveaxis(cells.reshape(self.shape), self.axis, 0)
        hit = _from_first_on(lanes, self.reverse) if self.width is None else lanes
        for _ in range((self.width or 1) - 1):
            hit = hit[1:] | hit[:-1]
        return np.moveaxis(hit, 0, self.axis)

    def table(self) -> list[Array]:
        length = self.shape[self.axis]
        if self.width is None:
            is_taken = np.tri(length, dtype=bool)
            picks = np.where(is_taken.T if self.reverse else is_taken, np.arange(length), -1)
        else:
            picks = np.arange(length - self.width + 1)[:, None] + np.arange(self.width)[::-1]
        lanes = np.moveaxis(np.arange(prod(self.shape)).reshape(self.shape), self.axis, -1)
        numbers = np.moveaxis(np.where(picks < 0, -1, lanes[..., picks]), -2, self.axis)
        return [numbers.reshape(prod(numbers.shape[:-1]), picks.shape[1])]


def _from_first_on(lanes: Array, reverse: bool) -> Array:
    """True from the first true cell along axis 0. Most lanes have none, and are skipped."""
    hit, busy, way = np.zeros_like(lanes), lanes.any(axis=0), -1 if reverse else 1
    hit[::way, busy] = np.logical_or.accumulate(lanes[::way, busy])
    return hit


@dataclass(frozen=True, slots=True)
class Sorted:
    """Each lane in the order of its values. Equal values keep their order.

    `values` has the sorted axis last. It is flat if the sort flattened an array of `actual` shape.
    """

    values: Array
    axis: int
    actual: Shape
    fields: Any

    @property
    def terms(self) -> int:
        return self.values.size

    def backward(self, cells: Array) -> list[Array]:
        lanes = np.moveaxis(cells, self.axis, -1)
        hit = np.zeros(lanes.shape, bool)
        if (place := _place_of_one(self.values, lanes)) is not None:
            hit[place] = True
        else:
            busy = lanes.any(axis=-1)
            busy_hits = hit[busy]
            np.put_along_axis(busy_hits, self._ranks(self.values[busy]), lanes[busy], -1)
            hit[busy] = busy_hits
        return [np.moveaxis(hit, -1, self.axis).reshape(self.actual)]

    def forward(self, operand: int, cells: Array) -> Array:
        lanes = self._lanes(cells)
        hit, busy = np.zeros_like(lanes), lanes.any(axis=-1)
        hit[busy] = np.take_along_axis(lanes[busy], self._ranks(self.values[busy]), -1)
        return np.moveaxis(hit, -1, self.axis)

    def table(self) -> list[Array]:
        numbers = self._lanes(np.arange(self.values.size).reshape(self.actual))
        ordered = np.take_along_axis(numbers, self._ranks(self.values), -1)
        return [np.moveaxis(ordered, -1, self.axis).reshape(-1, 1)]

    def _lanes(self, cells: Array) -> Array:
        return cells.reshape(-1) if self.values.ndim == 1 else np.moveaxis(cells, self.axis, -1)

    def _ranks(self, values: Array) -> Array:
        return np.argsort(values, kind="stable", order=self.fields)


def _place_of_one(values: Array, wanted: Array) -> tuple[Any, ...] | None:
    """Where the only wanted cell of a sorted lane came from, found without sorting the lane."""
    if values.dtype.kind not in "iuf" or np.count_nonzero(wanted) != 1:
        return None
    *outer, rank = np.unravel_index(wanted.argmax(), wanted.shape)
    lane = values[tuple(outer)]
    value = np.partition(lane, rank)[rank]
    equals = np.flatnonzero(lane == value)  # none, if it is a NaN
    if not equals.size:
        return None
    return (*outer, equals[rank - np.count_nonzero(lane < value) if equals.size > 1 else 0])


def label_sizes(labels: Sequence[Labels], shapes: Sequence[Shape]) -> dict[Hashable, int]:
    """The size of each label, in order of first use, with 1 giving way to any other size."""
    sizes: dict[Hashable, int] = {}
    for axis_labels, shape in zip(labels, shapes, strict=True):
        for label, size in zip(axis_labels, shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
    return sizes
