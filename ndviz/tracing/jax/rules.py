"""Which rule gives the cell map of which JAX primitive."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax

from ndviz.tracing import axes as follow
from ndviz.tracing import checks, operations
from ndviz.tracing.call import NoRule
from ndviz.tracing.jax.equation import Equation, bound, dtype_of
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import numbered
from ndviz.tracing.operators import common_name, elementwise_names
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.windows import sliding

Rule = Callable[[Equation, Shape, int], Effect]
"""Takes an equation, the shape of one result, and that result's position."""


def _numbers(shape: Shape) -> Array:
    if np.prod(shape, dtype=float) >= 2**31:
        raise NoRule("on more cells than int32 can number")
    return numbered(shape).astype(np.int32)


def _reshape(eq: Equation, shape: Shape, output: int) -> Effect:
    source = eq.first
    if order := eq.source.params.get("dimensions") if eq.name == "reshape" else None:
        source = _permuted(eq, source, order)
    return operations.reshaped(source, shape)


def _copy(eq: Equation, shape: Shape, output: int) -> Effect:
    return operations.cast(eq.step(output), dtype_of(eq.results[output]))


def _broadcast(eq: Equation, shape: Shape, output: int) -> Effect:
    if not isinstance(eq.arguments[0], Step):
        return operations.new(shape)
    sizes = dict(zip(eq["broadcast_dimensions"], eq.first.shape, strict=True))
    spread = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
    if list(sizes) != sorted(sizes):
        raise NoRule("when it also reorders the axes")
    effect = operations.reshaped(eq.first, spread)
    return effect if spread == shape else operations.broadcast(eq.part(effect, spread), shape)


def _permuted(eq: Equation, source: Step, order: Any) -> Step:
    if list(order) == sorted(order):
        return source
    return eq.part(operations.permuted(source, order), tuple(source.shape[i] for i in order))


def _slice(eq: Equation, shape: Shape, output: int) -> Effect:
    source, ndim = eq.first, eq.first.ndim
    key: list[Any] = [slice(None)] * ndim
    if eq.name == "rev":
        key = [slice(None, None, -1 if axis in eq["dimensions"] else 1) for axis in range(ndim)]
    elif eq.name == "slice":
        key = list(
            map(slice, eq["start_indices"], eq["limit_indices"], eq["strides"] or [1] * ndim)
        )
    elif eq.name == "dynamic_slice":
        key = list(_window(eq, 1, shape))
    elif eq.name == "unstack":
        key[eq["axis"]] = output
    else:
        start = int(sum(eq["sizes"][:output]))
        key[eq["axis"]] = slice(start, start + shape[eq["axis"]])
    return operations.sliced(source, tuple(key), shape)


def _window(eq: Equation, first: int, sizes: Shape) -> tuple[slice, ...]:
    """A window that would stick out is moved back in."""
    asked = [int(array) for array in eq.arrays[first:]]
    starts = [
        min(max(at, 0), n - size) for at, n, size in zip(asked, eq.first.shape, sizes, strict=True)
    ]
    if starts != asked:
        _note_clamped(eq, "uses the nearest cells")
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def _note_clamped(eq: Equation, outcome: str) -> None:
    site = eq.grouping.group.origin.site
    if not (site and "mode=" in site.text):
        eq.findings["clamped"] = f"An index is out of range. JAX does not raise: it {outcome}."


def _update_slice(eq: Equation, shape: Shape, output: int) -> Effect:
    update = eq.step(1)
    places = np.asarray(numbered(shape)[_window(eq, 2, update.shape)])
    return operations.overwritten(eq.first, update, places, numbered(update.shape))


def _join(eq: Equation, shape: Shape, output: int) -> Effect:
    if eq.name == "stack":
        return operations.stacked(eq.steps(), eq["axis"], shape)
    return operations.joined(eq.steps(), eq["dimension"], shape)


def _tile(eq: Equation, shape: Shape, output: int) -> Effect:
    repeats, axes = eq["reps"], operations.in_place_axes([eq.first], shape)
    return operations.moved(
        [eq.first], lambda c: np.tile(c[0], repeats), shape, axes, operation="tile"
    )


def _pad(eq: Equation, shape: Shape, output: int) -> Effect:
    (cells,) = bound(eq.source, [_numbers(eq.first.shape), np.int32(-1)])
    numbers, axes = np.asarray(cells), operations.in_place_axes([eq.first], shape)
    if not isinstance(eq.arguments[1], Step):
        return operations.picked(eq.first, numbers, axes, operation="pad")
    return operations.moved(
        eq.steps(), lambda c: np.append(*c)[numbers], shape, axes, operation="pad"
    )


def _gather(eq: Equation, shape: Shape, output: int) -> Effect:
    source, numbers = eq.first, eq["dimension_numbers"]
    arrays = [_numbers(source.shape), eq.arrays[1]]
    cells = np.asarray(bound(eq.source, arrays, fill_value=-1)[0])
    if (np.asarray(bound(eq.source, arrays, fill_value=-1, mode=_FILL)[0]) < 0).any():
        _note_clamped(eq, "fills in" if eq["mode"] == _FILL else "uses the nearest cells")
    picked, site = numbers.collapsed_slice_dims, eq.grouping.group.origin.site
    is_parted = bool(picked) and picked[-1] - picked[0] >= len(picked)
    if is_parted and np.ndim(eq.arrays[1]) > 1 and site and site.symbol == "[]":
        eq.findings |= checks.AXIS_MOVED
    gone = (*picked, *numbers.operand_batching_dims)
    kept = (own for axis, own in enumerate(source.effect.axes) if axis not in gone)
    axes = [next(kept) if axis in numbers.offset_dims else () for axis in range(len(shape))]
    return operations.picked(source, cells, follow.resized(axes, shape), operation="take")


def _scatter(eq: Equation, shape: Shape, output: int) -> Effect:
    base, update, numbers = eq.first, eq.step(2), eq["dimension_numbers"]
    # The gather with the same indices reads the very cells that this writes.
    gone = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    window = (update.shape[axis] for axis in numbers.update_window_dims)
    sizes = [1 if axis in gone else next(window) for axis in range(base.ndim)]
    reverse = lax.GatherDimensionNumbers(*numbers)
    mode = eq["mode"] if eq["mode"] == lax.GatherScatterMode.CLIP else _FILL
    places = np.asarray(
        lax.gather(_numbers(shape), eq.arrays[1], reverse, sizes, mode=mode, fill_value=-1)
    )
    if (places < 0).any():
        _note_clamped(eq, "drops that write")
    if eq.name != "scatter":
        effect = operations.scattered(eq.name, base, update, places, shape)
        is_sum = eq.name.endswith("add")
        return (
            replace(effect, formula=operations.call_of("sum"), operation="add.at")
            if is_sum
            else effect
        )
    if eq["update_jaxpr"] is not None:
        raise NoRule("with a function of its own")
    if update.number in eq.grouping.journal.derived or len(np.unique(eq.values(2))) > 1:
        eq.findings |= checks.repeated(places, ".at[].add")
    # Which of several writes counts is up to XLA, so it is asked.
    blank = np.full(shape, -1, np.int32)
    winners = np.asarray(bound(eq.source, [blank, eq.arrays[1], _numbers(update.shape)])[0])
    return operations.overwritten(base, update, np.flatnonzero(winners >= 0), winners[winners >= 0])


def _cellwise(eq: Equation, shape: Shape, output: int) -> Effect:
    exponent = [eq["y"]] if eq.name == "integer_pow" else []
    name = common_name(eq.name, "jax")
    is_rounded = eq.name == "div" and dtype_of(eq.results[0]).kind in "iu"
    return operations.each("div" if is_rounded else name, [*eq.arguments, *exponent], shape)


def _select(eq: Equation, shape: Shape, output: int) -> Effect:
    which, (condition, *cases) = eq.values(0), eq.arguments
    gates = [np.asarray(which == case) for case in range(len(cases))]
    if which.dtype == bool:
        return operations.each("where", [condition, *cases[::-1]], shape, [None, *gates[::-1]])
    return operations.each("select", eq.arguments, shape, [None, *gates])


def _reduce(eq: Equation, shape: Shape, output: int) -> Effect:
    name = common_name(eq.name, "jax")
    return operations.reduced(name, eq.first, eq["axes"], shape)


def _scan(eq: Equation, shape: Shape, output: int) -> Effect:
    return operations.running(eq.name, eq.first, eq["axis"], eq["reverse"])


def _sort(eq: Equation, shape: Shape, output: int) -> Effect:
    if eq.name == "top_k":
        axis, ranks = eq.source.params.get("axis", len(shape) - 1), eq.results[1]
        is_positions = output == 1
    else:
        axis = eq["dimension"]
        ranks = bound(eq.source, [*eq.arrays, lax.broadcasted_iota(np.int32, shape, axis)])[-1]
        is_positions = eq["num_keys"] == 1 and eq.step(output).effect.kind == "new"
    if is_positions:
        return operations.ranked(eq.first, axis, shape)
    return operations.ordered(eq.step(output), np.asarray(ranks), axis)


def _transform(eq: Equation, shape: Shape, output: int) -> Effect:
    along = range(len(shape) - len(eq["fft_lengths"]), len(shape))
    return operations.mixed("fft", eq.first, along, shape)


def _product(eq: Equation, shape: Shape, output: int) -> Effect:
    pair, (summed, batch) = eq.steps(), eq["dimension_numbers"]
    labels = [[("own", side, axis) for axis in range(x.ndim)] for side, x in enumerate(pair)]
    for kind, axes in (("sum", summed), ("batch", batch)):
        for number, (left, right) in enumerate(zip(*axes, strict=True)):
            labels[0][left] = labels[1][right] = (kind, 0, number)
    result = [labels[0][axis] for axis in batch[0]]
    result += [label for side in labels for label in side if label[0] == "own"]
    return operations.contracted(pair, [tuple(side) for side in labels], tuple(result), shape)


def _convolution(eq: Equation, shape: Shape, output: int) -> Effect:
    if eq["batch_group_count"] != 1:
        raise NoRule("with groups in the batch")
    *orders, order = eq["dimension_numbers"]
    source, weight = (_permuted(eq, x, own) for x, own in zip(eq.steps(), orders, strict=True))
    inner, lows = tuple(shape[axis] for axis in order), [low for low, _ in eq["padding"]]
    options = eq["window_strides"], lows, eq["rhs_dilation"], eq["lhs_dilation"]
    taps = list(map(sliding, source.shape[2:], inner[2:], weight.shape[2:], *options))
    filters = numbered(weight.shape[:2])
    effect = operations.convolved(
        source, weight, None, inner, taps, eq["feature_group_count"], filters
    )
    if list(order) == sorted(order):
        return effect
    return operations.permuted(eq.part(effect, inner), np.argsort(order).tolist())


def _pool(eq: Equation, shape: Shape, output: int) -> Effect:
    lows = [low for low, _ in eq["padding"]]
    options = eq["window_dimensions"], eq["window_strides"], lows, eq["window_dilation"]
    taps = map(sliding, eq.first.shape, shape, *options, eq["base_dilation"])
    moving = [
        None if np.array_equal(own, np.arange(size)[:, None]) else own
        for own, size in zip(taps, eq.first.shape, strict=True)
    ]
    return operations.pooled(eq.name.removeprefix("reduce_window_"), eq.first, moving, shape)


_FILL = lax.GatherScatterMode.FILL_OR_DROP
_FAMILIES: dict[str, Rule] = {
    " ".join(elementwise_names("jax")): _cellwise,
    "reshape squeeze": _reshape,
    "copy copy_p convert_element_type stop_gradient device_put sharding_constraint name "
    "optimization_barrier": _copy,
    "broadcast_in_dim": _broadcast,
    "transpose": lambda eq, shape, output: operations.permuted(eq.first, eq["permutation"]),
    "rev slice dynamic_slice split unstack": _slice,
    "dynamic_update_slice": _update_slice,
    "concatenate stack": _join,
    "tile": _tile,
    "pad": _pad,
    "gather": _gather,
    "scatter scatter-add scatter_add scatter-sub scatter-mul scatter-min scatter-max": _scatter,
    "select_n": _select,
    "reduce_sum reduce_prod reduce_max reduce_min reduce_and reduce_or argmax argmin": _reduce,
    "cumsum cumprod cummax cummin cumlogsumexp": _scan,
    "sort top_k": _sort,
    "fft": _transform,
    "dot_general": _product,
    "conv_general_dilated": _convolution,
    "reduce_window_sum reduce_window_max reduce_window_min": _pool,
}
_RULES = {name: rule for names, rule in _FAMILIES.items() for name in names.split()}


def effect_of(eq: Equation, shape: Shape, output: int) -> Effect:
    """What the primitive did to one result, or an unknown effect that says why not."""
    steps = [argument for argument in eq.arguments if isinstance(argument, Step)]
    try:
        if eq.name not in _RULES or any(step.dtype.hasobject for step in steps):
            raise NoRule("")
        return _RULES[eq.name](eq, shape, output)
    except (NoRule, LookupError, TypeError, ValueError) as gap:
        if eq.grouping.journal.derived.isdisjoint(step.number for step in steps):
            return operations.new(shape)  # such as a range, or random numbers
        detail = str(gap) if isinstance(gap, NoRule) else "with these arguments"
        return operations.unknown(steps, shape, f"there is no rule for {eq.name} {detail}".rstrip())
