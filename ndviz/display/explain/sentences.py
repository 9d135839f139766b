"""One plain sentence for each step."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ndviz.core.formatting import count_text, counted
from ndviz.display.explain.chips import axes_text, chips_of, listed
from ndviz.tracing.axes import regrouped
from ndviz.tracing.chains import core_of
from ndviz.tracing.maps import Aligned, Pruned
from ndviz.tracing.operators import verb_for
from ndviz.tracing.step import Step
from ndviz.tracing.windows import Windowed

_MOVES = {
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
_FOLDS = {
    "sum": "Adds up", "add.reduce": "Adds up", "prod": "Multiplies", "mean": "Averages",
    "average": "Averages", "max": "Takes the largest of", "min": "Takes the smallest of",
    "amax": "Takes the largest of", "amin": "Takes the smallest of",
    "argmax": "Finds the place of the largest of", "argmin": "Finds the place of the smallest of",
    "var": "Takes the variance of", "std": "Takes the standard deviation of",
    "any": "Asks whether any is true among", "all": "Asks whether all are true among",
    "count_nonzero": "Counts the non-zeros among",
}  # fmt: skip


_GATHERED = {
    "unique": "One cell for each value that occurs, fed by all the cells that hold it.",
    "bincount": "One bin for each number, fed by the cells that fall in it.",
    "add.at": "Adds at the given places; a place that repeats gets every addition.",
    "fold": "Adds each window back at its place.",
}
_COMPOSITES = {
    "attention": "Each query takes a weighted mean of the values whose keys it may see.",
    "loss": "Takes the score of each target's class.",
}


def sentence_of(step: Step, arrays: Sequence[Step]) -> str:
    effect = step.effect
    operands = [arrays[number] for number in effect.operands]
    match effect.kind:
        case "input":
            return ""
        case "outside":
            return f"{'Held by the module' if step.scope else 'A constant'}: it is no input."
        case "new":
            return "A new array; no input feeds it."
        case "unknown":
            return f"Which cells feed which is unknown: {effect.reason}."
        case "refresh":
            writers = listed([operand.label for operand in operands[1:4]])
            return f"Shares its memory with {writers}, and so sees what was written there."
        case _ if not operands:
            return "Made from constants."
        case _ if step.name == "grad":
            return "A result of the differentiated function, whose two passes are one step."
        case "move":
            return _move(step, operands)
        case "each":
            return _each(step, operands)
        case "contract":
            return _contraction(step, operands[0])
        case "window":
            return _window(step, operands[0])
        case "scatter":
            return _GATHERED.get(step.operation, "Sends cells to the places that the indices give.")
        case "composite":
            return _COMPOSITES.get(step.operation, f"Applies {step.name}.")
    along = axes_text(operands[0], effect.along) if effect.along else "no axis"
    if effect.kind == "lane" and step.operation == "softmax":
        masked = " Masked positions get 0." if isinstance(core_of(effect.cells), Pruned) else ""
        return f"Turns the values along {along} into weights that add up to 1.{masked}"
    if effect.kind == "lane" and isinstance(core_of(effect.cells), Pruned):
        return f"Applies {step.name} along {along}, without the masked positions."
    if effect.kind == "lane":
        return f"Applies {step.name} along {along}: each cell takes in its whole lane."
    if effect.kind == "sort":
        return f"Sorts the cells along {along}."
    if effect.kind == "reduce":
        count = prod(operands[0].shape[axis] for axis in effect.along)
        verb = _FOLDS.get(step.operation, f"Takes the {step.name} of")
        is_masked = isinstance(effect.cells, Aligned) and effect.cells.gates[0] is not None
        cells = "the chosen cells" if is_masked else f"the {counted(count, 'cell')}"
        kept = ", kept with size 1" if effect.along and step.ndim == operands[0].ndim else ""
        return f"{verb} {cells} along {along}{kept}."
    if step.operation == "diff":
        return f"Takes the difference of neighbours along {along}."
    if step.operation == "argsort":
        return f"The positions that would sort the cells along {along}."
    side = "after" if effect.backwards else "before"
    return f"Each cell takes in all those {side} it along {along}."


def _window(step: Step, source: Step) -> str:
    cells = core_of(step.effect.cells)
    if not isinstance(cells, Windowed):
        return f"Applies {step.name} to one window of {source.label} at each position."
    sizes = [taps.shape[1] for taps in cells.taps[0] if taps is not None]
    if step.operation == "convolve" and len(sizes) > 1:
        channels, *sizes = sizes
        window = f"a window of {' × '.join(map(str, sizes))} in {counted(channels, 'channel')}"
        bias = ", and adds a bias" if len(cells.taps) > 2 else ""
        return f"Each cell weighs {window}{bias}."
    along = f" along {axes_text(source, step.effect.along)}" if step.effect.along else ""
    return f"Each cell is made from a window of up to {' × '.join(map(str, sizes))}{along}."


def _move(step: Step, operands: Sequence[Step]) -> str:
    source, effect, name = operands[0], step.effect, step.operation
    if step.in_place:
        return "Writes over cells where they are; every view of them sees it."
    is_whole_view = step.is_view and step.size == source.size > 0
    if is_whole_view and name in ("getitem", "flip", "fliplr", "flipud"):
        return _same_cells(step, source)
    if name == "copy" and step.is_view:
        return _FIXED["view"]
    if name == "write":
        return "A copy in which some cells are replaced."
    if name in _FIXED:
        return _FIXED[name]
    if name == "getitem":
        if step.is_view or effect.along or (effect.operation and len(effect.kept) == step.ndim):
            return _slicing(step, source)
        return f"Picks {counted(step.size, 'cell')} from {count_text(source.size)}."
    if name in ("reshape", "reshape_like", "ravel", "flatten"):
        order = {"C": "row by row", "F": "column by column", "K": "in memory order"}[effect.order]
        if step.ndim == 1:
            return f"Reads the cells {order} into one line."
        return _regrouping(step, source) or f"Reads the cells {order}, and refills in that order."
    moved = [axis for place, axis in enumerate(effect.along) if axis != place]
    if len(moved) == 2:
        return f"Swaps {axes_text(source, sorted(moved))}; each cell keeps its neighbours."
    if moved:
        names = [chip.name or str(axis) for axis, chip in enumerate(chips_of(source))]
        return f"Puts the axes in the order {', '.join(names[axis] for axis in effect.along)}."
    is_permutation = len(effect.along) == source.ndim == step.ndim
    return "The axes stay as they are." if is_permutation else "Moves cells; no value changes."


def _slicing(step: Step, source: Step) -> str:
    """What integers, slices and at most one list did to each axis."""
    kept, changes = step.effect.kept, []
    if gone := [axis for axis in range(source.ndim) if axis not in kept]:
        changes.append(f"drops {axes_text(source, gone)} by taking one position")
    for new, old in enumerate(kept):
        if old is None:
            continue
        size, axis = step.shape[new], axes_text(source, [old])
        is_reversed = old in step.effect.backwards and size > 1
        if old in step.effect.along:
            changes.append(f"picks {counted(size, 'position')} along {axis}")
        elif size < source.shape[old]:
            share = f"{count_text(size)} of {count_text(source.shape[old])}"
            changes.append(f"keeps {share} along {axis}{' in reverse' if is_reversed else ''}")
        elif is_reversed:
            changes.append(f"reverses {axis}")
    if added := kept.count(None):
        changes.append(f"adds {'an axis' if added == 1 else f'{added} axes'} of size 1")
    return f"{_capital('; '.join(changes) or 'the same cells in the same order')}."


def _regrouping(step: Step, source: Step) -> str:
    """A reshape that only splits and merges axes, in those words."""
    if not step.size:
        return ""
    changes = []
    for before, after in regrouped(source.shape, step.shape, step.effect.order):
        if len(before) > 1 and len(after) > 1:
            return ""
        if len(before) > 1:
            changes.append(f"merges {axes_text(source, sorted(before))}")
        elif len(after) > 1:
            sizes = " × ".join(str(step.shape[axis]) for axis in sorted(after))
            changes.append(f"splits {axes_text(source, before)} into {sizes}")
    if not changes:
        return _same_cells(step, source)
    order = "column by column" if step.effect.order == "F" else "row by row"
    return f"{_capital(listed(changes))}; read {order}, the cells keep their order."


def _same_cells(step: Step, source: Step) -> str:
    """A step that at most reverses axes, and adds or drops some of size 1."""
    flipped = [
        old
        for (old,), (new,) in regrouped(source.shape, step.shape)
        if source.layout.strides[old] * step.layout.strides[new] < 0 and step.is_view
    ]
    changes = [f"reverses {axes_text(source, flipped)}"] if flipped else []
    if added := step.ndim - source.ndim:
        axes = "an axis" if abs(added) == 1 else f"{abs(added)} axes"
        changes.append(f"{'adds' if added > 0 else 'drops'} {axes} of size 1")
    return f"{_capital(listed(changes) or 'the same cells in the same order')}."


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def stretched(step: Step, arrays: Sequence[Step]) -> list[int]:
    """The positions of the operands that broadcasting repeats."""
    if step.effect.kind != "each" or not isinstance(step.effect.cells, Aligned):
        return []
    return [i for i, n in enumerate(step.effect.operands) if 0 < arrays[n].size < step.size]


def _each(step: Step, operands: Sequence[Step]) -> str:
    if step.operation in ("astype", "cast"):
        return f"Converts each cell to {step.dtype}."
    if step.effect.operation == "nonzero":
        return "The positions of the cells that are not zero."
    name = step.operation.removesuffix(".outer").removeprefix("torch.")
    start = verb_for(step.operation) or f"Applies {name}"
    start += " to every pair of cells" if step.name.endswith(".outer") else " cell by cell"
    start += ", in place" if step.in_place else ""
    stretches = []
    cells = step.effect.cells
    if not isinstance(cells, Aligned) or len(cells.output) != step.ndim:
        return f"{start}."
    for operand, its_labels, shape in zip(operands, cells.labels, cells.shapes, strict=True):
        sizes, labels = dict(zip(its_labels, shape, strict=True)), cells.output
        axes = [i for i, k in enumerate(labels) if sizes.get(k, 1) == 1 < step.shape[i]]
        if axes:
            stretches.append(f"{operand.label} is repeated along {axes_text(step, axes)}")
    return f"{start}; {listed(stretches)}." if stretches else f"{start}."


def _contraction(step: Step, first: Step) -> str:
    cells = core_of(step.effect.cells)
    assert isinstance(cells, Aligned)
    if step.name == "trace":
        return "Adds up the cells of a diagonal."
    count = prod(size for label, size in cells.sizes.items() if label not in cells.output)
    if cells.sizes.keys() == set(cells.output):
        return "Each cell is one product." if len(cells.labels) > 1 else "Rearranges the cells."
    terms = counted(count, "product" if len(cells.labels) > 1 else "cell")
    is_plain = (
        step.effect.along and cells.shapes[0] == first.shape and len(step.effect.operands) > 1
    )
    along = f", along {axes_text(first, step.effect.along)} of {first.label}" if is_plain else ""
    bias = ", and a bias" if step.effect.formula and step.effect.formula.added else ""
    return f"Each cell adds up {terms}{along}{bias}."
