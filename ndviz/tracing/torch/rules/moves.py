"""Rules for operators that only move cells."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ndviz.tracing import axes as follow
from ndviz.tracing import operations
from ndviz.tracing.call import NoRule, leaves, mapped
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import numbered
from ndviz.tracing.step import SOURCES_ONLY, Effect, Step
from ndviz.tracing.torch.operator import Operator
from ndviz.tracing.torch.tensors import layout_of, values_of

_CHOOSERS = {"index", "indices", "mask"}
_OPERATIONS = {
    "repeat": "tile", "index_select": "take", "gather": "take", "masked_select": "compress",
    "masked_fill": "write", "masked_scatter": "write", "index_fill": "write",
    "im2col": "unfold", "unfold": "sliding_window_view", "diag_embed": "diag",
}  # fmt: skip
_WRITTEN_IN_ORDER = 3000
"""On the CPU, up to so many cells are written by one thread, so that the last write counts."""


def reshape(op: Operator, shape: Shape, output: int) -> Effect:
    if "dtype" in op.arguments:
        raise NoRule("with a type, which reads the bytes anew")
    return operations.reshaped(op.first, shape)


def copy(op: Operator, shape: Shape, output: int) -> Effect:
    from_type = op.tensors[op.signature.positional[0]].dtype
    if op.results[0].dtype == from_type:
        return operations.reshaped(op.first, shape, "copy")
    name = str(op.results[0].dtype).removeprefix("torch.")
    return replace(operations.each(name, [op.first], shape), operation="cast")


def permute(op: Operator, shape: Shape, output: int) -> Effect:
    order = list(range(op.first.ndim))
    if "dims" in op.arguments:
        order = [order[axis] for axis in op["dims"]]
    elif order:
        a, b = op.get("dim0", 0), op.get("dim1", -1)
        order[a], order[b] = order[b], order[a]
    return operations.permuted(op.first, order)


def cut(op: Operator, shape: Shape, output: int) -> Effect:
    axis = op.axis()
    if op.name in ("select", "unbind"):
        item = op.get("index", output)
    elif op.name == "slice":
        item = slice(op["start"], op["end"], op["step"])
    else:
        start = sum(piece.shape[axis] for piece in op.results[:output])
        item = slice(start, start + shape[axis])
    key = tuple(item if own == axis else slice(None) for own in range(op.first.ndim))
    return operations.sliced(op.first, key, shape)


def broadcast(op: Operator, shape: Shape, output: int) -> Effect:
    source = op.get("src", op.get("value", op.first))
    if not isinstance(source, Step):
        return create(op, shape, output)
    if source is not op.first and source.dtype != op.first.dtype:
        return replace(operations.each(op.first.dtype.name, [source], shape), operation="cast")
    return operations.broadcast(source, shape)


def strided(op: Operator, shape: Shape, output: int) -> Effect:
    old, new = op.first.layout, layout_of(op.results[0], op.first.layout.buffer)
    slots = np.full(max(old.span[1], new.span[1]) // old.itemsize + 1, -1)
    old.window(slots, 0)[...] = numbered(old.shape)
    numbers = np.array(new.window(slots, 0))
    if old.may_overlap or (numbers < 0).any():
        reason = "as_strided reaches beyond the cells of its tensor"
        return operations.leaked(shape, reason)
    return operations.picked(op.first, numbers)


def join(op: Operator, shape: Shape, output: int) -> Effect:
    axis = op["dim"] % len(shape)
    if op.name == "stack":
        return operations.stacked(op["tensors"], axis, shape)
    # An empty vector may be joined to anything.
    return operations.joined([s for s in op["tensors"] if s.ndim == len(shape)], axis, shape)


def _key_of(op: Operator) -> tuple[Any, ...]:
    indices = (None if index is None else values_of(index) for index in op.tensors["indices"])
    return tuple(
        slice(None) if i is None else i.astype(bool) if i.dtype == np.uint8 else i for i in indices
    )


def index(op: Operator, shape: Shape, output: int) -> Effect:
    key, source = _key_of(op), op.first
    axes = follow.indexed(source.effect.axes, key, shape)
    arrays = [axis for axis, item in enumerate(key) if not isinstance(item, slice)]
    is_one_list = len(arrays) == 1 and key[arrays[0]].ndim == 1
    facts = {"kept": tuple(range(source.ndim)), "along": tuple(arrays)} if is_one_list else {}
    return operations.moved(
        [source], lambda c: c[0][key], shape, axes, None, operation="getitem", **facts
    )


def embedding(op: Operator, shape: Shape, output: int) -> Effect:
    table, rows = op.first, op.values("indices")
    axes = (*op["indices"].effect.axes, *table.effect.axes[1:])
    return operations.moved([table], lambda c: c[0][rows], shape, axes, operation="embedding")


def replayed(op: Operator, shape: Shape, output: int, keeps_axes: bool = False) -> Effect:
    """The same operator, run on cell numbers. Any fill is 0, which stands for no cell."""
    given = {k: v for k, v in op.arguments.items() if k not in op.signature.outs}
    for name in _CHOOSERS & given.keys():
        given[name] = mapped(op.tensors[name], _snapshot)
    if "value" in given and not isinstance(given["value"], Step):
        given["value"] = 0
    steps = list(dict.fromkeys(leaf for leaf in leaves(given) if isinstance(leaf, Step)))
    function, positional = getattr(torch.ops.aten, op.name), op.signature.positional

    def replay(cells: list[Array]) -> Array:
        stand_ins = dict(
            zip(steps, (torch.from_numpy(np.array(c, float)) for c in cells), strict=True)
        )
        own = mapped(given, lambda leaf: stand_ins[leaf] if isinstance(leaf, Step) else leaf)
        args = [own.pop(name) for name in positional]
        result = function(*args, **own)
        return values_of(leaves(result)[output]).astype(cells[0].dtype)

    is_lined_up = keeps_axes and (steps[0].ndim == len(shape) or op.name == "repeat")
    axes = operations.in_place_axes(steps[:1], shape) if is_lined_up else None
    operation = "pad" if "_pad" in op.name else _OPERATIONS.get(op.name, op.name)
    return operations.moved(steps, replay, shape, axes, operation=operation)


def unpool(op: Operator, shape: Shape, output: int) -> Effect:
    places = op.values("indices")
    planes = np.sort(places.reshape(*places.shape[: -int(op.name[-2])], -1))
    if (planes[..., 1:] == planes[..., :-1]).any():
        raise NoRule("when it writes to a cell more than once, in no set order")
    return replayed(op, shape, output)


def _snapshot(value: Any) -> Any:
    return torch.from_numpy(values_of(value)) if isinstance(value, torch.Tensor) else value


def places_of(op: Operator) -> Array:
    """The flat number of each cell that a scatter writes to, in the order of its source."""
    cells = numbered(op.first.shape)
    if "indices" in op.arguments:
        return np.asarray(cells[_key_of(op)])
    index = op.values("index")
    if op.name == "put":
        return cells.reshape(-1)[index.reshape(-1)]
    cells, axis = np.atleast_1d(cells), op.axis()
    if op.name.startswith("index"):
        return np.take(cells, index.reshape(-1), axis)
    if not index.size:
        return np.empty((0,) * cells.ndim, np.intp)
    index = np.atleast_1d(index)
    window = tuple(slice(None if own == axis else size) for own, size in enumerate(index.shape))
    return np.take_along_axis(cells[window], index, axis)


def scatter(op: Operator, shape: Shape, output: int) -> Effect:
    places = places_of(op)
    source = next((op[k] for k in ("values", "source", "src") if k in op.arguments), None)
    numbers = None
    if source is not None and op.name.startswith("scatter"):  # Only a corner of it is used.
        numbers = np.atleast_1d(numbered(source.shape))[tuple(map(slice, places.shape))]
    elif source is not None and source.size == places.size and "indices" not in op.arguments:
        numbers = numbered(places.shape)
    elif source is not None:
        numbers = numbered(source.shape[max(0, source.ndim - places.ndim) :])
    how = op.get("reduce") or ("sum" if op.get("accumulate") or op.name.endswith("add") else "")
    if how:
        keeps_base = op.get("include_self", True)
        effect = operations.scattered(op.name, op.first, source, places, shape, numbers, keeps_base)
        is_sum = how in ("sum", "add") and op.get("alpha", 1) == 1 and source is not None
        return replace(effect, formula=operations.call_of("sum")) if is_sum else effect
    is_ordered = op.results[0].is_cpu and places.size <= _WRITTEN_IN_ORDER
    if (
        source is not None
        and source.size > 1
        and not is_ordered
        and len(np.unique(places)) < places.size
    ):
        raise NoRule("when it writes to a cell more than once, in no set order")
    return operations.overwritten(op.first, source, places, numbers)


def sort(op: Operator, shape: Shape, output: int) -> Effect:
    if not shape:
        return replace(operations.each(op.name, [op.first], shape), formula=SOURCES_ONLY)
    if output:
        return replace(operations.ranked(op.first, op.axis(), shape), along=(op.axis(),))
    return operations.ordered(op.first, values_of(op.results[1]), op.axis())


def create(op: Operator, shape: Shape, output: int) -> Effect:
    """A new tensor that takes at most its shape and dtype from another."""
    steps = [leaf for leaf in leaves(op.inputs) if isinstance(leaf, Step)]
    is_model = (
        op.name.endswith("_like") or op.name.startswith("new_") or "self" in op.signature.written
    )
    is_model |= op.name == "fill" or (op.name == "bernoulli" and "p" in op.arguments)
    if values := steps[is_model:]:  # such as the probabilities of `bernoulli`
        return replace(operations.each(op.name, values, shape), formula=SOURCES_ONLY)
    if steps and steps[0].shape == shape and not op.name.startswith("new_"):
        return Effect("new", steps[0].effect.axes)
    return operations.new(shape)
