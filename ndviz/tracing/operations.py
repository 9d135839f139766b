"""The neutral operations. Each library's rules translate into these, which know no library."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ndviz.tracing import axes as follow
from ndviz.tracing.axes import Axes
from ndviz.tracing.call import NoRule
from ndviz.tracing.code import applied, constant_term
from ndviz.tracing.labels import from_right
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import Linked, numbered
from ndviz.tracing.maps import Aligned, Labels, Moved, Running, label_sizes
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Kind, Step
from ndviz.tracing.windows import Taps, Windowed

INFIX_FOLDS = {
    "sum": " + ", "cumsum": " + ", "cumulative_sum": " + ", "add.reduce": " + ",
    "add.accumulate": " + ", "prod": "*", "cumprod": "*", "cumulative_prod": "*",
    "multiply.reduce": "*", "multiply.accumulate": "*",
}  # fmt: skip
_FOLDS = {
    "max": "max", "amax": "max", "cummax": "max", "min": "min", "amin": "min", "cummin": "min",
    "mean": "mean", "any": "any", "all": "all", "nansum": "nansum", "logsumexp": "logsumexp",
}  # fmt: skip
"""The operations that are a function of a list of numbers, with no options and in any order."""


def _numbers(steps: Sequence[Step]) -> tuple[int, ...]:
    return tuple(step.number for step in steps)


def _shapes(steps: Sequence[Step]) -> tuple[Shape, ...]:
    return tuple(step.shape for step in steps)


def unnamed(shape: Shape) -> Axes:
    return ((),) * len(shape)


def call_of(name: str) -> Formula:
    """A cell as `name` of all the cells that feed it, if that is all there is to its value."""
    if join := INFIX_FOLDS.get(name):
        return Formula("", join)
    if function := _FOLDS.get(name):
        return Formula("", ", ", f"{function}({{}})")
    return SOURCES_ONLY


def new(shape: Shape) -> Effect:
    return Effect("new", unnamed(shape))


def unknown(operands: Sequence[Step], shape: Shape, reason: str) -> Effect:
    return Effect(
        "unknown", unnamed(shape), tuple(dict.fromkeys(_numbers(operands))), reason=reason
    )


def leaked(shape: Shape, reason: str) -> Effect:
    """An array that may hold values which left the trace, so that even its operands are unknown."""
    return Effect("unknown", unnamed(shape), reason=reason, hides_operands=True)


def in_place_axes(operands: Sequence[Step], shape: Shape) -> Axes:
    """Axes that stay where they are, counted from the right, while their sizes may change."""
    operand_axes = [step.effect.axes for step in operands if step.ndim <= len(shape)]
    lined_up = [
        follow.agreed([axes[-back] for axes in operand_axes if back <= len(axes)])
        for back in range(len(shape), 0, -1)
    ]
    return follow.resized(lined_up, shape)


def moved(
    operands: Sequence[Step],
    replay: Callable[[list[Array]], Array],
    shape: Shape,
    axes: Axes | None = None,
    undo: Callable[[Array], Array] | None = None,
    **facts: Any,
) -> Effect:
    """Cells only move. Without `axes`, no axis of the result is an operand's."""
    cells = Moved(_shapes(operands), shape, replay, undo)
    return Effect(
        "move", unnamed(shape) if axes is None else axes, _numbers(operands), cells, **facts
    )


def reshaped(source: Step, shape: Shape, operation: str = "reshape") -> Effect:
    old = source.shape
    if prod(old) != prod(shape):
        raise NoRule("when it changes the number of cells")
    axes = follow.reshaped(source.effect.axes, old, shape)
    kept: tuple[int | None, ...] = ()
    if [n for n in old if n != 1] == [n for n in shape if n != 1]:
        long = (axis for axis, size in enumerate(old) if size != 1)
        kept = tuple(None if size == 1 else next(long) for size in shape)
    return moved(
        [source], lambda c: c[0].reshape(shape), shape, axes, lambda c: c.reshape(old),
        operation=operation, kept=kept,
    )  # fmt: skip


def permuted(source: Step, order: Sequence[int]) -> Effect:
    shape, axes = (tuple(own[i] for i in order) for own in (source.shape, source.effect.axes))
    return moved(
        [source], lambda c: c[0].transpose(order), shape, axes,  # type: ignore[arg-type]
        lambda c: c.transpose(np.argsort(order)), along=tuple(order), operation="permute",
    )  # fmt: skip


def sliced(source: Step, key: tuple[int | slice, ...], shape: Shape) -> Effect:
    """`source[key]`, with a number or a slice for every axis."""
    old = source.shape

    def undo(cells: Array) -> Array:
        hit = np.zeros(old, bool)
        hit[key] = cells
        return hit

    slices = {axis: item for axis, item in enumerate(key) if isinstance(item, slice)}
    axes = follow.resized([source.effect.axes[axis] for axis in slices], shape)
    backwards = tuple(axis for axis, item in slices.items() if (item.step or 1) < 0)
    return moved(
        [source], lambda c: c[0][key], shape, axes, undo,
        operation="getitem", kept=tuple(slices), backwards=backwards,
    )  # fmt: skip


def picked(source: Step, numbers: Array, axes: Axes | None = None, **facts: Any) -> Effect:
    """Each cell is the cell of `source` that has this flat number, or a fill where that is -1."""
    return moved([source], lambda c: np.append(c[0], False)[numbers], numbers.shape, axes, **facts)


def broadcast(source: Step, shape: Shape) -> Effect:
    if source.size == prod(shape):
        return reshaped(source, shape, "copy" if source.shape == shape else "reshape")
    own = source.shape[max(0, source.ndim - len(shape)) :]
    axes = in_place_axes([source], shape)
    return moved(
        [source],
        lambda c: np.broadcast_to(c[0].reshape(own), shape),
        shape,
        axes,
        operation="broadcast_to",
    )


def joined(pieces: Sequence[Step], axis: int, shape: Shape) -> Effect:
    axes = in_place_axes(pieces, shape)
    return moved(pieces, lambda c: np.concatenate(c, axis), shape, axes, operation="concatenate")


def stacked(pieces: Sequence[Step], axis: int, shape: Shape) -> Effect:
    rest = in_place_axes(pieces, pieces[0].shape)
    axes = (*rest[:axis], (), *rest[axis:])
    return moved(pieces, lambda c: np.stack(c, axis), shape, axes, operation="stack")


def overwritten(base: Step, source: Step | None, places: Array, sources: Array | None) -> Effect:
    """`base` with other cells at the flat `places`: see `scattered`. The last write counts."""
    is_placed = places >= 0

    def replay(cells: list[Array]) -> Array:
        result = np.array(cells[0], order="C")
        new = (
            0
            if sources is None
            else cells[1].reshape(-1)[np.broadcast_to(sources, places.shape)[is_placed]]
        )
        result.reshape(-1)[places[is_placed]] = new
        return result

    operands = [base] if source is None else [base, source]
    return moved(operands, replay, base.shape, base.effect.axes, operation="write")


def ordered(source: Step, ranks: Array, axis: int) -> Effect:
    """Some or all of each lane, in the order of the positions in `ranks`."""
    axes = follow.resized(source.effect.axes, ranks.shape)
    effect = moved(
        [source], lambda c: np.take_along_axis(c[0], ranks, axis), ranks.shape, axes, along=(axis,)
    )
    return replace(effect, kind="sort")


def ranked(source: Step, axis: int, shape: Shape) -> Effect:
    """The positions that sort each lane. All its cells have a say in each."""
    return replace(mixed("argsort", source, [axis], shape), kind="scan")


def aligned(
    kind: Kind,
    operands: Sequence[Step],
    labels: Sequence[Labels],
    output: Labels,
    shape: Shape,
    formula: Formula,
    gates: Sequence[Array | None] = (),
    shapes: Sequence[Shape] = (),
    sizes: dict[Hashable, int] | None = None,
    operation: str = "",
) -> Effect:
    """Axes matched by label: see `Aligned`. `shapes` regroups the operands' axes, if given."""
    shapes = shapes or _shapes(operands)
    if sizes is None:
        sizes = label_sizes(labels, shapes)
        if len(output) == len(shape):
            sizes |= dict(zip(output, shape, strict=True))
    if prod(sizes[label] for label in output) != prod(shape):
        raise NoRule("with these arguments")
    every_gate = tuple(gates) or (None,) * len(operands)
    cells = Aligned(
        tuple(labels), tuple(shapes), _shapes(operands), output, shape, sizes, every_gate
    )
    lined_up = [
        (label, axis)
        for row, own, operand in zip(labels, shapes, operands, strict=True)
        if own == operand.shape
        for label, axis, size in zip(row, operand.effect.axes, own, strict=True)
        if size == sizes[label]
    ]
    axes = tuple(follow.agreed([a for k, a in lined_up if k == label]) for label in output)
    along = tuple(i for i, label in enumerate(labels[0]) if label not in output) if labels else ()
    if len(axes) != len(shape):  # keepdims
        kept = iter(axes)
        axes = tuple(() if i in along else next(kept, ()) for i in range(len(shape)))
    return Effect(kind, axes, _numbers(operands), cells, formula, along, operation=operation)


def spread(mask: Array, ndim: int) -> Array:
    """A mask as a gate of an operation that broadcasts to `ndim` axes."""
    return mask.reshape((1,) * (ndim - mask.ndim) + mask.shape)


def each(
    name: str, arguments: Sequence[Any], shape: Shape, gates: Sequence[Array | None] = ()
) -> Effect:
    """Cell by cell, on steps and constants that broadcast. `name` is NumPy's, if it has one."""
    used = [i for i, argument in enumerate(arguments) if isinstance(argument, Step)]
    if not used:
        return new(shape)
    words = [
        f"{{{used.index(i)}}}" if i in used else constant_term(a) for i, a in enumerate(arguments)
    ]
    term = applied(name, words)
    operands = [arguments[i] for i in used]
    labels = [from_right(operand.ndim) for operand in operands]
    if np.broadcast_shapes(shape, *_shapes(operands)) != shape:
        raise NoRule("on arrays that do not broadcast")
    output = from_right(len(shape))
    sizes: dict[Hashable, int] = dict(zip(output, shape, strict=True))
    chosen = [gates[i] for i in used] if gates else []
    own_gates = [None if gate is None else spread(gate, len(shape)) for gate in chosen]
    return aligned(
        "each", operands, labels, output, shape, Formula(term), own_gates, (), sizes, name
    )


def cast(source: Step, dtype: np.dtype[Any]) -> Effect:
    if dtype == source.dtype:
        return reshaped(source, source.shape, "copy")
    return replace(each(dtype.name, [source], source.shape), operation="cast")


def reduced(
    name: str, source: Step, along: Sequence[int], shape: Shape, gate: Array | None = None
) -> Effect:
    """Every cell of a lane feeds the one result cell of that lane."""
    every = tuple(range(source.ndim))
    output = tuple(axis for axis in every if axis not in along)
    sizes = label_sizes([every], [source.shape])
    return aligned(
        "reduce", [source], [every], output, shape, call_of(name), [gate], (), sizes, name
    )


def mixed(
    name: str,
    source: Step,
    along: Sequence[int],
    shape: Shape,
    others: Sequence[tuple[Step, Sequence[int]]] = (),
) -> Effect:
    """Every cell of a lane feeds every cell of that lane, as in a softmax or a Fourier transform.

    Each of `others`, such as a weight, lies along the given axes of the result.
    """
    every = tuple(range(source.ndim))
    lanes = tuple(("lane", axis) if axis in along else axis for axis in every)
    operands = [source, *(step for step, _ in others)]
    labels = [lanes, *(tuple(axes) for _, axes in others)]
    effect = aligned("lane", operands, labels, every, shape, SOURCES_ONLY, operation=name)
    return replace(effect, axes=follow.resized(source.effect.axes, shape))


def contracted(
    factors: Sequence[Step], labels: Sequence[Labels], output: Labels, shape: Shape,
    added: Step | None = None,
) -> Effect:  # fmt: skip
    """Sums of products, and then a bias that broadcasts."""
    formula = Formula("*".join(f"{{{i}}}" for i in range(len(factors))), " + ")
    if added is not None:
        formula = replace(formula, added=len(factors))
        factors, labels = [*factors, added], [*labels, output[len(output) - added.ndim :]]
    effect = aligned("contract", factors, labels, output, shape, formula)
    if added is not None and isinstance(effect.cells, Aligned) and 0 in effect.cells.sizes.values():
        return each("copy", [added], shape)  # A sum of no terms leaves the bias.
    return effect


def attended(
    query: Step,
    key: Step,
    value: Step | None,
    mask: Step | None,
    allowed: Array | None,
    shape: Shape,
) -> Effect:
    """Attention over batch, head, token and feature; without `value`, its weights.

    `allowed` says which keys each query may see, and broadcasts to their four axes.
    """
    output = ("b", "h", "t", "e")
    operands, labels = [query, key], [("b", "h", "t", "d"), ("b", "h", "s", "d")]
    for step, own in ((value, ("b", "h", "s", "e")), (mask, ("b", "h", "t", "s"))):
        if step is not None:
            operands, labels = [*operands, step], [*labels, own[4 - step.ndim :]]  # type: ignore[list-item]
    sizes: dict[Hashable, int] = dict(
        zip("bhtsde", (*shape[:3], *key.shape[2:], shape[3]), strict=True)
    )
    gates: list[Array | None] = [None] * len(operands)
    if allowed is not None:
        gate = spread(allowed, 4)[..., None, None]
        if value is None:  # A weight that is masked is 0, whatever the scores are.
            gate = gate & spread(allowed, 4)[..., None, None, :]
        gates = [gate] * len(operands)
    effect = aligned("composite", operands, labels, output, shape, SOURCES_ONLY, gates, (), sizes)
    return replace(effect, along=(), operation="attention")


def running(name: str, source: Step, axis: int, reverse: bool = False) -> Effect:
    """Each cell takes in all those before it along `axis`, or all those after it."""
    if not source.ndim:
        return replace(each(name, [source], ()), formula=call_of(name))
    cells = Running(source.shape, source.shape, axis, None, reverse)
    return Effect(
        "scan", source.effect.axes, (source.number,), cells, call_of(name), (axis,),
        backwards=(axis,) if reverse else (), operation=name,
    )  # fmt: skip


def scattered(
    name: str, base: Step | None, source: Step | None, places: Array, shape: Shape,
    sources: Array | None = None, keeps_base: bool = True,
) -> Effect:  # fmt: skip
    """Cells of `source` are combined into `base` at the flat `places`, where those are not -1.

    `sources` are their flat numbers; by default `source` broadcasts to the shape of `places`.
    """
    is_placed = places >= 0
    operands, links = [], []
    if base is not None:
        own = np.arange(base.size)
        own = own if keeps_base else np.delete(own, places[is_placed])
        operands.append(base)
        links.append((own, own))
    if source is not None:
        numbers = numbered(source.shape) if sources is None else sources
        operands.append(source)
        links.append((places[is_placed], np.broadcast_to(numbers, places.shape)[is_placed]))
    cells = Linked(_shapes(operands), shape, tuple(links))
    axes = unnamed(shape) if base is None else base.effect.axes
    return Effect("scatter", axes, _numbers(operands), cells, call_of(name), operation=name)


def pooled(name: str, source: Step, taps: Sequence[Taps | None], shape: Shape) -> Effect:
    """Each cell is made from one window of `source`. The taps are those of the last axes."""
    every = (*[None] * (source.ndim - len(taps)), *taps)
    cells = Windowed((source.shape,), (source.shape,), shape, (every,))
    along = tuple(axis for axis, own in enumerate(every) if own is not None)
    axes = follow.resized(source.effect.axes, shape)
    return Effect("window", axes, (source.number,), cells, call_of(name), along, operation=name)


def convolved(
    source: Step, weight: Step, bias: Step | None, shape: Shape, taps: Sequence[Taps],
    groups: int, filters: Array,
) -> Effect:  # fmt: skip
    """A convolution, with axes in the order batch, channel, space.

    The columns of `taps` are the kernel's positions. `filters` numbers the weight's kernels by
    result channel and by operand channel within its group.
    """
    outs, per_group = filters.shape
    channels = (np.arange(outs) // (outs // groups) * per_group)[:, None] + np.arange(per_group)
    first = [np.zeros((size, 1), np.intp) for size in shape]
    kernel = [np.where(own < 0, -1, np.arange(own.shape[1])) for own in taps]
    operands, shapes = [source, weight], [source.shape, (1, filters.size, *weight.shape[2:])]
    every = [(None, channels, *taps), (first[0], filters, *kernel)]
    formula = Formula("{0}*{1}", " + ")
    if bias is not None:
        operands.append(bias)
        shapes.append((1, outs, *[1] * len(taps)))
        every.append((first[0], None, *first[2:]))
        formula = replace(formula, added=2)
    cells = Windowed(tuple(shapes), _shapes(operands), shape, tuple(every))
    batch, _, *space = source.effect.axes
    axes, along = follow.resized([batch, (), *space], shape), tuple(range(2, len(shape)))
    return Effect("window", axes, _numbers(operands), cells, formula, along, operation="convolve")
