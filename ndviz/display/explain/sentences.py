"""The sentence under each step, which says what the step does."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ndviz.core.formatting import counted
from ndviz.core.phrases import listed
from ndviz.display.explain.chips import axes_text
from ndviz.display.explain.move_sentences import move_sentence
from ndviz.tracing.chains import core_of
from ndviz.tracing.maps import Aligned, Pruned
from ndviz.tracing.operators import verb_for
from ndviz.tracing.step import Step
from ndviz.tracing.windows import Windowed

_REDUCTION_VERBS = {
    "sum": "Adds up", "add.reduce": "Adds up", "prod": "Multiplies", "mean": "Averages",
    "average": "Averages", "max": "Takes the largest of", "min": "Takes the smallest of",
    "amax": "Takes the largest of", "amin": "Takes the smallest of",
    "argmax": "Finds the place of the largest of", "argmin": "Finds the place of the smallest of",
    "var": "Takes the variance of", "std": "Takes the standard deviation of",
    "any": "Asks whether any is true among", "all": "Asks whether all are true among",
    "count_nonzero": "Counts the non-zeros among",
}  # fmt: skip
_SCATTERS = {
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
    """Return the sentence for a step. An input has none."""
    effect = step.effect
    operands = [arrays[number] for number in effect.operands]
    match effect.kind:
        case "input":
            return ""
        case "outside" if step.scope:
            return "Held by the module: it is no input."
        case "outside":
            return "A constant: it is no input."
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
            return move_sentence(step, operands[0])
        case "each":
            return _elementwise(step, operands)
        case "contract":
            return _product(step, operands[0])
        case "window":
            return _window(step, operands[0])
        case "scatter":
            return _SCATTERS.get(step.operation, "Sends cells to the places that the indices give.")
        case "composite":
            return _COMPOSITES.get(step.operation, f"Applies {step.name}.")
        case "lane":
            return _mixing(step, operands[0])
        case "sort":
            return f"Sorts the cells along {_along(step, operands[0])}."
        case "reduce":
            return _reduction(step, operands[0])
        case "scan":
            return _scan(step, operands[0])


def stretched_operands(step: Step, arrays: Sequence[Step]) -> list[int]:
    """Return the positions of the operands that broadcasting repeats."""
    if step.effect.kind != "each" or not isinstance(step.effect.element_map, Aligned):
        return []
    sizes = [arrays[number].size for number in step.effect.operands]
    return [position for position, size in enumerate(sizes) if 0 < size < step.size]


def _along(step: Step, source: Step) -> str:
    if not step.effect.along:
        return "no axis"
    return axes_text(source, step.effect.along)


def _mixing(step: Step, source: Step) -> str:
    along = _along(step, source)
    is_masked = isinstance(core_of(step.effect.element_map), Pruned)
    if step.operation == "softmax":
        sentence = f"Turns the values along {along} into weights that add up to 1."
        if is_masked:
            sentence += " Masked positions get 0."
        return sentence
    if is_masked:
        return f"Applies {step.name} along {along}, without the masked positions."
    return f"Applies {step.name} along {along}: each cell takes in its whole lane."


def _reduction(step: Step, source: Step) -> str:
    effect = step.effect
    verb = _REDUCTION_VERBS.get(step.operation, f"Takes the {step.name} of")
    elements = counted(prod(source.shape[axis] for axis in effect.along), "cell")
    if isinstance(effect.element_map, Aligned) and effect.element_map.gates[0] is not None:
        elements = "chosen cells"
    sentence = f"{verb} the {elements} along {_along(step, source)}"
    if effect.along and step.ndim == source.ndim:
        sentence += ", kept with size 1"
    return f"{sentence}."


def _scan(step: Step, source: Step) -> str:
    along = _along(step, source)
    if step.operation == "diff":
        return f"Takes the difference of neighbours along {along}."
    if step.operation == "argsort":
        return f"The positions that would sort the cells along {along}."
    side = "after" if step.effect.backwards else "before"
    return f"Each cell takes in all those {side} it along {along}."


def _window(step: Step, source: Step) -> str:
    element_map = core_of(step.effect.element_map)
    if not isinstance(element_map, Windowed):
        return f"Applies {step.name} to one window of {source.label} at each position."
    sizes = [taps.shape[1] for taps in element_map.taps[0] if taps is not None]
    if step.operation == "convolve" and len(sizes) > 1:
        channels, *kernel = sizes
        window = " × ".join(map(str, kernel))
        sentence = f"Each cell weighs a window of {window} in {counted(channels, 'channel')}"
        if len(element_map.taps) > 2:
            sentence += ", and adds a bias"
        return f"{sentence}."
    sentence = f"Each cell is made from a window of up to {' × '.join(map(str, sizes))}"
    if step.effect.along:
        sentence += f" along {_along(step, source)}"
    return f"{sentence}."


def _elementwise(step: Step, operands: Sequence[Step]) -> str:
    if step.operation in ("astype", "cast"):
        return f"Converts each cell to {step.dtype}."
    if step.effect.operation == "nonzero":
        return "The positions of the cells that are not zero."
    name = step.operation.removesuffix(".outer").removeprefix("torch.")
    sentence = verb_for(step.operation) or f"Applies {name}"
    if step.name.endswith(".outer"):
        sentence += " to every pair of cells"
    else:
        sentence += " cell by cell"
    if step.in_place:
        sentence += ", in place"
    repeats = _repeats(step, operands)
    if repeats:
        sentence += f"; {listed(repeats)}"
    return f"{sentence}."


def _repeats(step: Step, operands: Sequence[Step]) -> list[str]:
    """Return a clause for each operand that broadcasting repeats."""
    element_map = step.effect.element_map
    if not isinstance(element_map, Aligned) or len(element_map.output) != step.ndim:
        return []
    clauses = []
    for operand, labels, shape in zip(
        operands, element_map.labels, element_map.shapes, strict=True
    ):
        sizes = dict(zip(labels, shape, strict=True))
        axes = [
            axis
            for axis, label in enumerate(element_map.output)
            if sizes.get(label, 1) == 1 and step.shape[axis] > 1
        ]
        if axes:
            clauses.append(f"{operand.label} is repeated along {axes_text(step, axes)}")
    return clauses


def _product(step: Step, first: Step) -> str:
    effect = step.effect
    element_map = core_of(effect.element_map)
    assert isinstance(element_map, Aligned)
    if step.name == "trace":
        return "Adds up the cells of a diagonal."
    has_factors = len(element_map.labels) > 1
    summed = [size for label, size in element_map.sizes.items() if label not in element_map.output]
    if not summed and has_factors:
        return "Each cell is one product."
    if not summed:
        return "Rearranges the cells."
    sentence = f"Each cell adds up {counted(prod(summed), 'product' if has_factors else 'cell')}"
    if effect.along and element_map.shapes[0] == first.shape and len(effect.operands) > 1:
        sentence += f", along {axes_text(first, effect.along)} of {first.label}"
    if effect.formula and effect.formula.added:
        sentence += ", and a bias"
    return f"{sentence}."
