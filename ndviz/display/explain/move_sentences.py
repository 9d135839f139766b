"""The sentence for a step whose elements only move."""

from __future__ import annotations

from ndviz.core.formatting import count_text, counted
from ndviz.core.phrases import listed
from ndviz.display.explain.chips import axes_text, chips_of
from ndviz.tracing.axes import regrouped
from ndviz.tracing.step import Step

_MOVES = {
    "rename": "Gives the axes new names. The values stay where they are.",
    "copy": "Copies the cells to new memory.",
    "view asnumpy as_in_context": "The same cells in the same places.",
    "squeeze": "Drops axes of size 1; no cell moves.",
    "expand_dims atleast_1d atleast_2d atleast_3d": "Adds an axis of size 1; no cell moves.",
    "flip fliplr flipud": "Reverses the order of the cells.",
    "rot90": "Turns the array in steps of a quarter.",
    "roll fftshift ifftshift": "Shifts the cells; those that fall off come back at the start.",
    "pad": "Adds a border around the cells.",
    "tile resize": "Repeats the whole array, end to end.",
    "repeat": "Repeats each cell next to itself.",
    "broadcast_to broadcast_arrays": "Stretches axes of size 1 without copying a cell.",
    "concatenate append vstack hstack dstack column_stack block": "Joins the arrays end to end.",
    "meshgrid": "Repeats one of the vectors across the grid.",
    "stack": "Lays the arrays side by side along a new axis.",
    "split array_split hsplit vsplit dsplit unstack": "One piece of the array, which is cut up.",
    "take take_along_axis": "Picks cells by their positions.",
    "compress extract": "Keeps the cells where the condition holds.",
    "delete": "Leaves out the cells at the given positions.",
    "insert": "Makes room for new cells at the given positions.",
    "diag diagflat diagonal": "Takes cells from a diagonal, or puts them on one.",
    "triu": "Keeps the upper triangle; the rest is 0.",
    "tril": "Keeps the lower triangle; the rest is 0.",
    "embedding": "Looks up one row of the table for each index.",
    "unfold": "Lays out the cells of one window for each position.",
    "sliding_window_view": "One window at each position; neighbouring windows share cells.",
}
_FIXED = {name: text for names, text in _MOVES.items() for name in names.split()}
_ORDERS = {"C": "row by row", "F": "column by column", "K": "in memory order"}
_NO_CHANGE = "the same cells in the same order"


def move_sentence(step: Step, source: Step) -> str:
    """Return the sentence for a move whose first operand is `source`."""
    name = step.operation
    if step.in_place:
        return "Writes over cells where they are; every view of them sees it."
    is_whole_view = step.is_view and step.size == source.size > 0
    if is_whole_view and name in ("getitem", "flip", "fliplr", "flipud"):
        return _same_elements(step, source)
    if name == "copy" and step.is_view:
        return _FIXED["view"]
    if name == "write":
        return "A copy in which some cells are replaced."
    if name in _FIXED:
        return _FIXED[name]
    if name == "getitem":
        return _indexing(step, source)
    if name in ("reshape", "reshape_like", "ravel", "flatten"):
        return _reshaping(step, source)
    return _permutation(step, source)


def _indexing(step: Step, source: Step) -> str:
    """Say what integers, slices and at most one list did to each axis."""
    effect = step.effect
    has_known_axes = effect.operation and len(effect.kept) == step.ndim
    if not (step.is_view or effect.along or has_known_axes):
        return f"Picks {counted(step.size, 'cell')} from {count_text(source.size)}."
    changes = []
    dropped = [axis for axis in range(source.ndim) if axis not in effect.kept]
    if dropped:
        changes.append(f"drops {axes_text(source, dropped)} by taking one position")
    for size, axis in zip(step.shape, effect.kept, strict=False):
        if axis is not None:
            changes.append(_change_along(axis, size, step, source))
    if None in effect.kept:
        changes.append(f"adds {_unit_axes(effect.kept.count(None))}")
    return f"{_capitalised('; '.join(filter(None, changes)) or _NO_CHANGE)}."


def _change_along(axis: int, new_size: int, step: Step, source: Step) -> str:
    name = axes_text(source, [axis])
    is_reversed = axis in step.effect.backwards and new_size > 1
    if axis in step.effect.along:
        return f"picks {counted(new_size, 'position')} along {name}"
    if new_size < source.shape[axis]:
        change = f"keeps {count_text(new_size)} of {count_text(source.shape[axis])} along {name}"
        if is_reversed:
            change += " in reverse"
        return change
    if is_reversed:
        return f"reverses {name}"
    return ""


def _reshaping(step: Step, source: Step) -> str:
    order = _ORDERS[step.effect.order]
    if step.ndim == 1:
        return f"Reads the cells {order} into one line."
    groups = regrouped(source.shape, step.shape, step.effect.order) if step.size else []
    is_mixed = any(len(before) > 1 and len(after) > 1 for before, after in groups)
    if is_mixed or not step.size:
        return f"Reads the cells {order}, and refills in that order."
    changes = []
    for before, after in groups:
        if len(before) > 1:
            changes.append(f"merges {axes_text(source, sorted(before))}")
        elif len(after) > 1:
            sizes = " × ".join(str(step.shape[axis]) for axis in sorted(after))
            changes.append(f"splits {axes_text(source, before)} into {sizes}")
    if not changes:
        return _same_elements(step, source)
    return f"{_capitalised(listed(changes))}; read {order}, the cells keep their order."


def _permutation(step: Step, source: Step) -> str:
    order = step.effect.along
    moved = [axis for position, axis in enumerate(order) if axis != position]
    if len(moved) == 2:
        return f"Swaps {axes_text(source, sorted(moved))}; each cell keeps its neighbours."
    if moved:
        names = [chip.name or str(axis) for axis, chip in enumerate(chips_of(source))]
        return f"Puts the axes in the order {', '.join(names[axis] for axis in order)}."
    if len(order) == source.ndim == step.ndim:
        return "The axes stay as they are."
    return "Moves cells; no value changes."


def _same_elements(step: Step, source: Step) -> str:
    """Describe a step that at most reverses axes, and adds or drops some of size 1."""
    flipped = [
        old
        for (old,), (new,) in regrouped(source.shape, step.shape)
        if step.is_view and source.layout.strides[old] * step.layout.strides[new] < 0
    ]
    changes = []
    if flipped:
        changes.append(f"reverses {axes_text(source, flipped)}")
    if step.ndim > source.ndim:
        changes.append(f"adds {_unit_axes(step.ndim - source.ndim)}")
    elif step.ndim < source.ndim:
        changes.append(f"drops {_unit_axes(source.ndim - step.ndim)}")
    return f"{_capitalised(listed(changes) or _NO_CHANGE)}."


def _unit_axes(count: int) -> str:
    if count == 1:
        return "an axis of size 1"
    return f"{count} axes of size 1"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
