"""Rules for calls that only move cells. Their map is the same call, made on cell numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.core.name_rules import indexed_names
from ndviz.core.ndarray import NDArray
from ndviz.tracing import axes as follow
from ndviz.tracing import operations
from ndviz.tracing.axes import Axes
from ndviz.tracing.call import Call, NoRule, Operand, mapped, memory_of, values_in
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.maps import Masked, Sorted
from ndviz.tracing.step import Effect

# Options about values or memory: they do not apply when the call is replayed on cell numbers.
_NOT_REPLAYED = {"out", "dtype", "casting", "copy", "constant_values", "writeable", "like"}


class _Slot(int):
    """Where an operand's cell numbers go in a replayed call."""


def replayer(call: Call, data: Sequence[int], output: int | None) -> tuple[list[Operand], Any]:
    """The feeding operands, and a function that makes the call again on stand-ins for them.

    `data` are the positions of the arguments whose cells move; all others choose.
    """
    if max(data, default=0) >= len(call.args):
        raise NoRule("with its arrays given by keyword")
    operands = call.feeders([call.args[position] for position in data])

    def blanked(leaf: Any) -> Any:
        return _Slot(operands.index(leaf)) if type(leaf) is Operand else np.zeros_like(leaf, bool)

    args = [
        mapped(arg, blanked) if position in data else call.choosers(arg)
        for position, arg in enumerate(call.args)
    ]
    kwargs = call.choosers({k: v for k, v in call.kwargs.items() if k not in _NOT_REPLAYED})
    if call.path in ("take", "concatenate", "stack") and call.target and "out" not in call.kwargs:
        raise NoRule("with out given by position")
    # An NDArray's stand-in needs its axis names, which the other arguments may use.
    names = [o.value.names if isinstance(o.value, NDArray) else None for o in operands]
    function = call.function

    def replay(stand_ins: list[Array]) -> Array:
        named = [_named(*pair) for pair in zip(stand_ins, names, strict=True)]
        filled = mapped(args, lambda leaf: named[leaf] if type(leaf) is _Slot else leaf)
        result = function(*filled, **kwargs)
        return np.asarray(result if output is None else result[output])

    return operands, replay


def _named(cells: Array, names: Any) -> Any:
    return NDArray(cells, names) if names else cells


def moved(
    operands: Sequence[Operand], replay: Any, shape: Shape, axes: Axes | None = None, **facts: Any
) -> Effect:
    return operations.moved([operand.step for operand in operands], replay, shape, axes, **facts)


def _positions(operands: Sequence[Operand], shape: Shape) -> Axes:
    return operations.in_place_axes([operand.step for operand in operands], shape)


def reshape(call: Call, shape: Shape, output: int | None) -> Effect:
    """The flat order of the cells stays as it is."""
    (source,) = call.feeders(call.subject if output is None else call.args[output])
    call.feeders(call.args[1:], call.kwargs)
    array = memory_of(source.value)
    positional = () if call.is_method and call.path == "reshape" else call.args[1:]
    given = next((arg for arg in positional if isinstance(arg, str)), "C")
    order: Any = (call.kwargs.get("order", given) or "C").upper()
    if call.name not in ("reshape", "ravel", "flatten"):
        order = "C"
    if order == "A":
        order = "F" if array.flags.fnc else "C"
    old, axes = source.step.shape, source.step.effect.axes
    if order != "K":
        axes = follow.reshaped(axes, old, shape, order)
        return moved([source], lambda c: c[0].reshape(shape, order=order), shape, axes, order=order)
    if source.step.layout.may_overlap:
        raise NoRule("with order='K' on cells that share memory")
    memory_order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return moved([source], lambda c: c[0].transpose(memory_order).ravel(), shape, order=order)


def same_place(call: Call, shape: Shape, output: int | None) -> Effect:
    if call.name == "view" and (call.args[1:] or call.kwargs):
        raise NoRule("with a type, which reads the bytes anew")
    (source,) = call.feeders(call.subject)
    axes = _positions([source], shape)
    return moved([source], lambda cells: cells[0].reshape(shape), shape, axes)


def permute(call: Call, shape: Shape, output: int | None) -> Effect:
    """Whole axes trade places. A stand-in with a different size on each axis shows how."""
    operands, replay = replayer(call, [0], output)
    source = call.subject.step
    if source.ndim > 16:
        return moved(operands, replay, shape)
    probe = np.broadcast_to(False, range(2, source.ndim + 2))
    order = tuple(size - 2 for size in replay([probe]).shape)
    return moved(operands, replay, shape, tuple(source.effect.axes[i] for i in order), along=order)


def index(call: Call, shape: Shape, output: int | None) -> Effect:
    source = call.subject.step
    key = _key_of(call)
    axes = follow.indexed(source.effect.axes, key, shape)
    plain = [memory_of(item) if isinstance(item, NDArray) else item for item in key]
    if len(shape) == len(plain) == 1 and _is_mask_of(source.shape, plain[0]):
        call.feeders(call.args)  # Accounts for the mask too, which only chooses.
        effect = Effect("move", axes, (source.number,), Masked(np.array(plain[0])))
    else:
        effect = moved(*replayer(call, [0], output), shape, axes)
    kept = _axes_kept(source.ndim, plain)

    def axes_under(is_chosen: Callable[[Any], object]) -> tuple[int, ...]:
        """The axes of some items of the key are those that numbers in their places take away."""
        if not any(map(is_chosen, plain)):
            return ()
        others = _axes_kept(source.ndim, [0 if is_chosen(item) else item for item in plain])
        return tuple(axis for axis in kept if axis is not None and axis not in others)

    has_one_list = sum(map(np.ndim, plain)) == 1
    along = axes_under(np.ndim) if has_one_list else ()
    return replace(effect, kept=kept, along=along, backwards=axes_under(_is_backwards))


def _is_mask_of(shape: Shape, item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool and item.shape == shape


def _is_backwards(item: Any) -> bool:
    return isinstance(item, slice) and item.step is not None and item.step < 0


def _axes_kept(ndim: int, key: Sequence[Any]) -> tuple[int | None, ...]:
    numbers = indexed_names(tuple(map(str, range(ndim))), tuple(key))
    return tuple(int(number) if number else None for number in numbers)


def assign(call: Call, shape: Shape, output: int | None) -> Effect:
    _key_of(call)
    return overwrite(call, shape, output, (0, 2))


def overwrite(call: Call, shape: Shape, output: int | None, data: Sequence[int] = (0, 1)) -> Effect:
    """Some cells of the first argument are replaced, in place."""
    dtype = call.subject.step.dtype
    if dtype.names or dtype.hasobject:  # there, a sequence can be one value
        raise NoRule("of records or objects")
    if call.name == "set":  # which only an NDArray has
        call = replace(call, function=_fill)
    operands, replay = replayer(call, data, None)

    def replay_on_copy(stand_ins: list[Array]) -> Array:
        written = stand_ins[0].copy()
        replay([written, *stand_ins[1:]])
        return written

    return moved(operands, replay_on_copy, shape, call.subject.step.effect.axes)


def _fill(array: Array, value: Any) -> None:
    array[...] = value


def _key_of(call: Call) -> tuple[Any, ...]:
    key = values_in(call.args[1])
    if isinstance(key, str) or (isinstance(key, list) and any(isinstance(k, str) for k in key)):
        raise NoRule("by field name")
    return key if isinstance(key, tuple) else (key,)


def shift(call: Call, shape: Shape, output: int | None, data: Sequence[int] = (0,)) -> Effect:
    """Cells are flipped, rolled, repeated, dropped or joined, and the axes stay in place."""
    operands, replay = replayer(call, data, output)
    flattens = call.argument("axis") is None and call.name in _FLAT_WITHOUT_AXIS
    stays = all(o.step.ndim == len(shape) for o in operands) or call.name in _ADDS_LEADING_AXES
    axes = _positions(operands, shape) if stays and not flattens else None
    return moved(operands, replay, shape, axes)


_FLAT_WITHOUT_AXIS = {"repeat", "take", "delete", "insert", "append", "resize"}
_TAKE_ONLY_SIZES = {"zeros", "ones", "empty", "eye", "identity", "tri"}
_ADDS_LEADING_AXES = {"tile", "broadcast_to", "vstack"}


def select(call: Call, shape: Shape, output: int | None) -> Effect:
    """The function takes its condition first, and the method its array."""
    data = [0] if call.is_method else [1]
    return moved(*replayer(call, data, output), shape)


def scatter(call: Call, shape: Shape, output: int | None) -> Effect:
    """Cells move, and no axis of the result is an axis of the operand."""
    return moved(*replayer(call, [0], output), shape)


def broadcast_each(call: Call, shape: Shape, output: int | None) -> Effect:
    call.feeders(call.args)
    operands = call.feeders(call.args[output or 0])
    if [call.args[output or 0]] != operands:
        raise NoRule("on lists")
    return moved(
        operands, lambda c: np.broadcast_to(c[0], shape), shape, _positions(operands, shape)
    )


def mesh(call: Call, shape: Shape, output: int | None) -> Effect:
    """Each result repeats one of the vectors."""
    position = output or 0
    call.feeders(call.args)
    if type(source := call.args[position]) is not Operand:
        raise NoRule("on lists")
    is_swapped = call.kwargs.get("indexing", "xy") == "xy" and position < 2 <= len(shape)
    at = 1 - position if is_swapped else position
    sizes = [size if axis == at else 1 for axis, size in enumerate(shape)]
    axes = follow.reshaped(source.step.effect.axes, source.step.shape, tuple(sizes))
    axes = tuple(parts if axis == at else () for axis, parts in enumerate(axes))
    return moved([source], lambda c: np.broadcast_to(c[0].reshape(sizes), shape), shape, axes)


def stack(call: Call, shape: Shape, output: int | None) -> Effect:
    operands, replay = replayer(call, [0], output)
    at = int(values_in(call.argument("axis", 0))) % len(shape)
    if type(call.args[0]) is Operand:
        return moved(operands, replay, shape)
    rest = _positions(operands, shape[:at] + shape[at + 1 :])
    return moved(operands, replay, shape, (*rest[:at], (), *rest[at:]), along=(at,))


def windows(call: Call, shape: Shape, output: int | None) -> Effect:
    source = call.subject.step
    along = call.axes(call.argument("axis")) if len(shape) - source.ndim == 1 else ()
    if call.argument("axis") is None:
        along = tuple(range(source.ndim))
    inner = [source.effect.axes[i] for i in along] or [()] * (len(shape) - source.ndim)
    axes = follow.resized([*source.effect.axes, *inner], shape)
    return moved(*replayer(call, [0], output), shape, axes)


def pad(call: Call, shape: Shape, output: int | None) -> Effect:
    mode = call.argument("mode", "constant")
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise NoRule(f"with mode={getattr(mode, '__name__', mode)!r}, which computes values")
    if call.kwargs.get("reflect_type") == "odd":
        raise NoRule("with reflect_type='odd', which computes values")
    return shift(call, shape, output)


def sort(call: Call, shape: Shape, output: int | None) -> Effect:
    """Cell numbers would sort as themselves, so the order comes from the values."""
    if call.kwargs.get("descending"):
        raise NoRule("with descending=True")
    (source,) = call.feeders(call.subject)
    given = call.argument("axis", -1)
    values = np.array(source.value)
    axis = 0 if given is None else call.axes(given)[0]
    lanes = values.ravel() if given is None else np.moveaxis(values, axis, -1)
    cells = Sorted(lanes, axis, source.step.shape, call.argument("order"))
    axes: Axes = ((),) if given is None else source.step.effect.axes
    return Effect("sort", axes, (source.step.number,), cells, along=call.axes(given))


def create(call: Call, shape: Shape, output: int | None) -> Effect:
    """A new array that takes at most its shape and dtype from another."""
    model = call.feeders(call.args[:1]) if call.name.endswith("_like") else []
    if call.name in _TAKE_ONLY_SIZES or (call.name == "arange" and len(call.args) == 1):
        call.feeders(call.args, call.kwargs)
    if model and model[0].step.shape == shape:
        return Effect("new", model[0].step.effect.axes)
    return operations.new(shape)
