"""Rules for calls that build an array from values, count them, or slide a window over them."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

import numpy as np

from ndviz.tracing import axes as follow
from ndviz.tracing import operations
from ndviz.tracing.call import Call, NoRule, Operand, operands_in, values_in
from ndviz.tracing.labels import from_right
from ndviz.tracing.layout import Shape
from ndviz.tracing.links import Linked, numbered
from ndviz.tracing.maps import Running
from ndviz.tracing.numpy.rules import moves
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula
from ndviz.tracing.windows import Windowed, sliding


def convert(call: Call, shape: Shape, output: int | None) -> Effect:
    """`np.array` and its kin, of one array or of nested lists that hold some."""
    given = call.args[0]
    if not any(operands_in(given)):
        return operations.new(shape)
    dtype = np.dtype(call.kwargs.get("dtype") or (call.args[1:] or [float])[0])
    if dtype.names or dtype.hasobject:
        raise NoRule("of records or objects")
    if type(given) is Operand:
        effect = operations.reshaped(call.feeders(given)[0].step, shape, "copy")
        is_cast = ("dtype" in call.kwargs or call.args[1:]) and dtype != given.step.dtype
        return (
            operations.cast(given.step, dtype) if is_cast and shape == given.step.shape else effect
        )
    plain = replace(
        call, function=lambda cells: np.array(cells).reshape(shape), args=(given,), kwargs={}
    )
    operands, replay = moves.replayer(plain, [0], None)
    axes = operations.in_place_axes([operand.step for operand in operands], shape)
    return moves.moved(operands, replay, shape, axes, operation="stack")


def full(call: Call, shape: Shape, output: int | None) -> Effect:
    fill, made = (*call.args[1:], call.kwargs.get("fill_value"))[0], moves.create(call, shape, None)
    if type(fill) is not Operand:
        return made
    effect = moves.moved(
        call.feeders(fill), lambda c: np.broadcast_to(c[0], shape), shape, made.axes
    )
    return replace(effect, operation="broadcast_to")


def unique(call: Call, shape: Shape, output: int | None) -> Effect:
    """A value, its count and its first place are each fed by all the cells with that value."""
    if call.argument("axis") is not None or call.kwargs.get("sorted") is False:
        raise NoRule("with axis, or unsorted")
    (source,) = call.feeders(call.subject)
    step, values = source.step, np.asarray(source.value).ravel()
    results = call.function(*values_in(call.args), **values_in(call.kwargs))
    kinds = getattr(results, "_fields", None) or [
        "values",
        *(kind for kind in ("index", "inverse", "counts") if call.argument(f"return_{kind}")),
    ]
    if kinds[output or 0].startswith("inverse"):  # A value's rank depends on all the others.
        every = tuple(range(step.ndim))
        return operations.aligned(
            "composite",
            [step],
            [every],
            from_right(len(shape)),
            shape,
            SOURCES_ONLY,
        )
    distinct = np.asarray(results if output is None else results[0])
    if np.count_nonzero(distinct != distinct) > 1:
        raise NoRule("with several NaN that count as different")
    order = np.argsort(distinct)
    places = order[np.searchsorted(distinct, values, sorter=order)]
    return operations.scattered("unique", None, step, places.reshape(step.shape), shape)


def bincount(call: Call, shape: Shape, output: int | None) -> Effect:
    """A bin is fed by the weights that fall in it, or without them by the cells that it counts."""
    bins = np.asarray(call.choosers(call.args[0]), np.intp)
    weights = (*call.args[1:], call.kwargs.get("weights"))[0]
    call.feeders(call.args[2:], call.kwargs.get("minlength"))
    source = call.subject if weights is None else weights
    if type(source) is not Operand:
        return operations.new(shape)
    effect = operations.scattered("bincount", None, call.feeders(source)[0].step, bins, shape)
    return effect if weights is None else replace(effect, formula=operations.call_of("sum"))


def at(call: Call, shape: Shape, output: int | None) -> Effect:
    """`np.add.at` and its kin, where an index that repeats counts each time."""
    assert call.ufunc is not None
    base = call.feeders(call.subject)[0].step
    places = np.asarray(numbered(shape)[call.choosers(call.args[1])])
    given = call.args[2] if len(call.args) > 2 else None
    source = call.feeders(given)[0].step if type(given) is Operand else None
    effect = operations.scattered(call.name, base, source, places, shape)
    is_sum = call.ufunc is np.add and source is not None
    return replace(effect, formula=operations.call_of("sum") if is_sum else effect.formula)


def convolve(call: Call, shape: Shape, output: int | None) -> Effect:
    pair = call.args[:2]
    n, m = (np.size(values_in(argument)) for argument in pair)
    start = (n + m - 1 - shape[0]) // 2
    if call.name == "correlate" and n < m:  # NumPy swaps them, and reverses the result.
        start = n + m - 1 - shape[0] - start
    first = sliding(n, shape[0], m, padding=m - 1 - start)
    second = np.where(first < 0, -1, np.arange(m)[:: -1 if call.name == "convolve" else 1])
    used = [i for i, argument in enumerate(pair) if type(argument) is Operand]
    steps = [operand.step for operand in call.feeders([pair[i] for i in used])]
    shapes, taps = tuple((s.size,) for s in steps), tuple(((first, second)[i],) for i in used)
    cells = Windowed(shapes, tuple(step.shape for step in steps), shape, taps)
    is_plain = len(steps) == 2 and not np.iscomplexobj(values_in(pair[1]))
    formula = Formula("{0}*{1}", " + ") if is_plain else SOURCES_ONLY
    axes = operations.in_place_axes(steps[:1], shape)
    return Effect("window", axes, tuple(step.number for step in steps), cells, formula, (0,))


def transform(call: Call, shape: Shape, output: int | None) -> Effect:
    """A Fourier transform. One that is shorter than its lane leaves the last cells out."""
    (source,) = call.feeders(call.subject)
    step, name = source.step, call.name
    if name[-1] in "2n":
        sizes = call.argument("s")
        axes = call.argument("axes", (-2, -1) if name[-1] == "2" else None)
        along = call.axes(axes if axes is not None or sizes is None else [*range(-len(sizes), 0)])
    else:
        along = call.axes(call.argument("axis", -1))
    taps = [None] * step.ndim
    reads = {axis: shape[axis] for axis in along}
    if name.startswith(("irfft", "hfft")):
        reads[along[-1]] = shape[along[-1]] // 2 + 1
    elif name.startswith(("rfft", "ihfft")):
        given = call.argument("s" if name[-1] in "2n" else "n")
        last = -1 if given is None else int(np.ravel(values_in(given))[-1])
        reads[along[-1]] = step.shape[along[-1]] if last < 0 else last
    if all(count >= step.shape[axis] for axis, count in reads.items()):
        return operations.mixed(name, step, along, shape)
    for axis, count in reads.items():
        read = np.arange(min(count, step.shape[axis]))
        taps[axis] = np.broadcast_to(read, (shape[axis], len(read)))  # type: ignore[call-overload]
    return replace(operations.pooled(name, step, taps, shape), kind="composite")


def diff(call: Call, shape: Shape, output: int | None) -> Effect:
    (source,) = call.feeders(call.subject)
    step, times = source.step, int(values_in(call.argument("n", 1)))
    if not (along := call.axes(call.argument("axis", -1))):
        raise NoRule("on a single value")
    formula = Formula("{0}", " != " if step.dtype == bool else " - ")
    if times > 1:
        formula = SOURCES_ONLY
    axes, axis = follow.resized(step.effect.axes, shape), along[0]
    pieces = [call.argument("prepend"), source, call.argument("append")]
    if not times or pieces.count(None) == 2:
        cells = Running(step.shape, step.shape, axis, times + 1)
        return Effect("scan", axes, (step.number,), cells, formula, along)
    # The pieces lie end to end, and each result cell takes in the next few cells of that line.
    pieces = [piece for piece in pieces if piece is not None]
    shapes = [np.shape(values_in(piece)) for piece in pieces]
    lengths = [own[axis] if own else 1 for own in shapes]
    steps, links = [], []
    for piece, own, length, end in zip(pieces, shapes, lengths, accumulate(lengths), strict=True):
        if type(piece) is Operand:
            taps = sliding(length, shape[axis], times + 1, padding=end - length)
            full = (*shape[:axis], length, *shape[axis + 1 :])
            lanes = np.moveaxis(np.broadcast_to(numbered(own), full), axis, -1)
            to, at = np.moveaxis(numbered(shape), axis, -1), np.nonzero(taps >= 0)
            links.append((to[..., at[0]].ravel(), lanes[..., taps[at]].ravel()))
            steps.append(call.feeders(piece)[0].step)
    linked = Linked(tuple(own.shape for own in steps), shape, tuple(links))
    numbers = tuple(own.number for own in steps)
    return Effect("scan", axes, numbers, linked, SOURCES_ONLY, along)
