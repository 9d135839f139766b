"""Operations that only move elements. The map is the same move, made on element numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ndviz.core import axis_rules
from ndviz.tracing import axes as follow
from ndviz.tracing.axes import Axes
from ndviz.tracing.call import NoRule
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.maps import Moved
from ndviz.tracing.operations.unmapped import unnamed
from ndviz.tracing.step import Effect, Step


def lined_up_axes(operands: Sequence[Step], shape: Shape) -> Axes:
    """Return axes that stay where they are, counted from the right, while sizes may change."""
    tagged = [
        axis_rules.tagged(follow.tags_for(step.effect.axes, step.shape))
        for step in operands
        if step.ndim <= len(shape)
    ]
    lined_up = axis_rules.padded_on_the_left(axis_rules.broadcast(tagged), len(shape))
    return follow.from_tags(lined_up, shape)


def moved(
    operands: Sequence[Step],
    replay: Callable[[list[Array]], Array],
    shape: Shape,
    axes: Axes | None = None,
    undo: Callable[[Array], Array] | None = None,
    **fields: Any,
) -> Effect:
    """Return the effect of any move: see `Moved`. Without `axes`, all axes are new."""
    element_map = Moved(tuple(step.shape for step in operands), shape, replay, undo)
    numbers = tuple(step.number for step in operands)
    return Effect("move", axes or unnamed(shape), numbers, element_map, **fields)


def reshaped(source: Step, shape: Shape, operation: str = "reshape") -> Effect:
    """Return the effect of a reshape in row order."""
    old = source.shape
    if prod(old) != prod(shape):
        raise NoRule("when it changes the number of elements")
    return moved(
        [source],
        lambda arrays: arrays[0].reshape(shape),
        shape,
        follow.reshaped(source.effect.axes, old, shape),
        undo=lambda elements: elements.reshape(old),
        operation=operation,
        kept=_kept_by_reshape(old, shape),
    )


def _kept_by_reshape(old: Shape, new: Shape) -> tuple[int | None, ...]:
    """Return `Effect.kept` if a reshape only adds or drops axes of size 1, as an index can."""
    long_axes = [axis for axis, size in enumerate(old) if size != 1]
    if [old[axis] for axis in long_axes] != [size for size in new if size != 1]:
        return ()
    return tuple(None if size == 1 else long_axes.pop(0) for size in new)


def permuted(source: Step, order: Sequence[int]) -> Effect:
    """Return the effect of putting the axes in this order."""
    return moved(
        [source],
        lambda arrays: arrays[0].transpose(order),
        tuple(source.shape[axis] for axis in order),
        tuple(source.effect.axes[axis] for axis in order),
        undo=lambda elements: elements.transpose(np.argsort(order)),
        along=tuple(order),
        operation="permute",
    )


def sliced(source: Step, key: tuple[int | slice, ...], shape: Shape) -> Effect:
    """Return the effect of `source[key]`, where `key` has a number or a slice for every axis."""
    old = source.shape

    def undo(elements: Array) -> Array:
        sources = np.zeros(old, bool)
        sources[key] = elements
        return sources

    slices = {axis: item for axis, item in enumerate(key) if isinstance(item, slice)}
    return moved(
        [source],
        lambda arrays: arrays[0][key],
        shape,
        follow.indexed(source.effect.axes, old, key, shape),
        undo,
        operation="getitem",
        kept=tuple(slices),
        backwards=tuple(axis for axis, item in slices.items() if (item.step or 1) < 0),
    )


def picked(source: Step, numbers: Array, axes: Axes | None = None, **fields: Any) -> Effect:
    """Return the effect of taking the elements with these flat numbers. -1 stands for a fill."""

    def replay(arrays: list[Array]) -> Array:
        return np.asarray(np.append(arrays[0], False)[numbers])

    return moved([source], replay, numbers.shape, axes, **fields)


def broadcast(source: Step, shape: Shape) -> Effect:
    """Return the effect of broadcasting. Leading axes of size 1 may be dropped, as in a write."""
    if source.shape == shape:
        return reshaped(source, shape, "copy")
    if source.size == prod(shape):
        return reshaped(source, shape)
    last_sizes = source.shape[max(0, source.ndim - len(shape)) :]
    return moved(
        [source],
        lambda arrays: np.broadcast_to(arrays[0].reshape(last_sizes), shape),
        shape,
        lined_up_axes([source], shape),
        operation="broadcast_to",
    )


def joined(pieces: Sequence[Step], axis: int, shape: Shape) -> Effect:
    """Return the effect of `concatenate`."""
    axes = lined_up_axes(pieces, shape)
    return moved(
        pieces, lambda arrays: np.concatenate(arrays, axis), shape, axes, operation="concatenate"
    )


def stacked(pieces: Sequence[Step], axis: int, shape: Shape) -> Effect:
    """Return the effect of `stack`."""
    others = lined_up_axes(pieces, pieces[0].shape)
    axes = (*others[:axis], (), *others[axis:])
    return moved(pieces, lambda arrays: np.stack(arrays, axis), shape, axes, operation="stack")


def overwritten(base: Step, source: Step | None, places: Array, sources: Array | None) -> Effect:
    """Return the effect of writing into `base` at the flat `places`, where those are not -1.

    `sources` are the flat numbers in `source` of what is written. Without them, a constant is
    written. If a place is written twice, the last write counts.
    """
    is_written = places >= 0

    def replay(arrays: list[Array]) -> Array:
        written: Any = 0
        if sources is not None:
            written = arrays[1].reshape(-1)[np.broadcast_to(sources, places.shape)[is_written]]
        result = np.array(arrays[0], order="C")
        result.reshape(-1)[places[is_written]] = written
        return result

    operands = [step for step in (base, source) if step is not None]
    return moved(operands, replay, base.shape, base.effect.axes, operation="write")


def ordered(source: Step, positions: Array, axis: int) -> Effect:
    """Return the effect of a sort or of `topk`, which takes these positions along `axis`."""
    effect = moved(
        [source],
        lambda arrays: np.take_along_axis(arrays[0], positions, axis),
        positions.shape,
        follow.resized(source.effect.axes, positions.shape),
        along=(axis,),
    )
    return replace(effect, kind="sort")
