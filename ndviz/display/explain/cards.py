"""A card for each step, with its code, its shape, a sentence and a drawing of the array.

An array is drawn as a grid of numbers if it is small and there is room. Otherwise it is drawn as
pixels, if it is a photograph or if its elements only moved. Any other array is a labelled outline.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log2
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from ndviz.core.formatting import byte_size, counted, element_format, printable
from ndviz.display.explain import grid
from ndviz.display.explain.chips import Chip, chips_of, stripes
from ndviz.display.explain.grid import GridPlan, TracedElement
from ndviz.display.explain.images import Pixels, origin_map_of, origin_zoom, photo_of
from ndviz.display.explain.links import ElementLinks
from ndviz.display.explain.origins import NO_COLOUR, NO_ORIGIN_FILL, OriginColours
from ndviz.display.explain.remarks import remarks_on
from ndviz.display.explain.sentences import sentence_of, stretched_operands
from ndviz.display.explain.spelling import Speller
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_BLANK = "\N{MIDDLE DOT}"
_MAX_OUTLINE_WIDTH = 190
_MAX_OUTLINE_HEIGHT = 130


@dataclass(frozen=True, slots=True)
class Outline:
    """Stands for an array that is too large to draw. Its sides grow with the log of the sizes."""

    outer: list[Chip]
    down: Chip | None
    across: Chip | None
    width: int
    height: int
    text: str


@dataclass(frozen=True, slots=True)
class Card:
    """What the template shows for one step. One of `grid`, `pixels` and `outline` is set."""

    label: str
    code: str
    chips: list[Chip]
    dtype: str
    memory: str
    within: str
    scope: str
    sentence: str
    remarks: list[str]
    stretched: Sequence[tuple[str, Markup]] = ()
    """These are the label and the grid of each operand that broadcasting repeats."""
    grid: Markup | None = None
    pixels: Pixels | None = None
    outline: Outline | None = None


class _Numbers(NamedTuple):
    """The text of each element of a step, and how they are laid out."""

    texts: list[str]
    plan: GridPlan


def memory_word(step: Step) -> str:
    """Return "view", "copy" or "in place", or "" where that is not known or does not apply."""
    is_given = step.effect.kind in ("input", "outside") or step.name == "result"
    shows_memory = step.layout.unit > 0
    if is_given or not step.size or not shows_memory:
        return ""
    if step.in_place:
        return "in place"
    if step.is_view:
        return "view"
    return "copy"


def code_text(step: Step) -> str:
    """Return the step as a statement."""
    if step.in_place:
        return printable(f"{step.label}: {step.code}")
    if step.effect.kind == "refresh":
        return printable(f"{step.label}: {step.code} again")
    if step.code:
        return printable(f"{step.label} = {step.code}")
    return printable(step.label)


def scope_text(step: Step) -> str:
    """Return the module that ran a step. A parameter's label already holds its module's path."""
    if step.effect.kind == "outside":
        return ""
    return printable(step.scope, 80)


class Cards:
    """Draws the steps in `shown`, with at most `budget` numbers in all."""

    def __init__(
        self, trace: Trace, origins: OriginColours, shown: Sequence[Step], width: int, budget: int
    ) -> None:
        self.origins = origins
        self._trace = trace
        self._speller = Speller(trace, origins)
        self._numbers = _choose_grids(trace, shown, width, budget)
        self._zooms = _choose_zooms(shown, set(self._numbers), origins, width)
        self.links = ElementLinks(trace, origins, sorted(self._numbers))
        self._elements: dict[int, list[TracedElement]] = {}

    def card(self, step: Step, *, may_have_pixels: bool) -> Card:
        arrays = self._trace.arrays
        card = Card(
            label=step.label,
            code=code_text(step),
            chips=chips_of(step),
            dtype=printable(step.dtype, 40),
            memory=memory_word(step),
            within=printable(step.within, 120),
            scope=scope_text(step),
            sentence=printable(sentence_of(step, arrays), 400),
            remarks=[printable(text, 400) for text in remarks_on(step, arrays).values()],
        )
        if step.number in self._numbers:
            return self._with_grids(card, step)
        if may_have_pixels and step.size:
            pixels = self._pixels(step)
            if pixels is not None:
                return replace(card, pixels=pixels)
        return replace(card, outline=_outline(step))

    def elements(self, step: Step) -> list[TracedElement]:
        """Return a step's elements in row order. There are none if it is not drawn as a grid."""
        if step.number in self._numbers and step.number not in self._elements:
            self._elements[step.number] = self._make_elements(step)
        return self._elements.get(step.number, [])

    def _with_grids(self, card: Card, step: Step) -> Card:
        plan = self._numbers[step.number].plan
        stretched = []
        for position in stretched_operands(step, self._trace.arrays):
            operand = self._trace.arrays[step.effect.operands[position]]
            repeated = self._stretched_elements(step, position, operand)
            if repeated:
                stretched.append((operand.label, grid.html(repeated, card.chips, plan)))
        table = grid.html(self.elements(step), card.chips, plan)
        return replace(card, grid=table, stretched=stretched)

    def _pixels(self, step: Step) -> Pixels | None:
        photo = photo_of(step, self._trace.inputs)
        if photo is None and step.number in self._zooms:
            return origin_map_of(step, self.origins, self._zooms[step.number])
        return photo

    def _make_elements(self, step: Step) -> list[TracedElement]:
        fills = self._fills(step)
        # Along an axis of stride 0, every element after the first is the first one again.
        is_repeat = np.ones(step.shape, bool)
        is_repeat[tuple(slice(None if stride else 1) for stride in step.layout.strides)] = False
        return [
            TracedElement(
                text,
                title=printable(self._speller.sentence(step, number), 400),
                fill=fills[number],
                id=self.links.id_of(step, number),
                sources=self.links.sources_text(step, number),
                is_repeat=bool(is_repeat.flat[number]),
            )
            for number, text in enumerate(self._numbers[step.number].texts)
        ]

    def _fills(self, step: Step) -> list[str]:
        origins = self.origins.of(step)
        if origins is None:
            return [NO_ORIGIN_FILL] * step.size
        fills = []
        for row in origins.tolist():
            colours = [self.origins.css_colour(index) for index in row if index != NO_COLOUR]
            fills.append(stripes(colours or [NO_ORIGIN_FILL]))
        return fills

    def _stretched_elements(self, step: Step, position: int, operand: Step) -> list[TracedElement]:
        """Return an operand in the step's shape, with each later use of an element as a repeat."""
        originals = self.elements(operand)
        tables = self.origins.tables(step)
        if not originals or not operand.ndim or tables is None or (tables[position] < 0).any():
            return []
        seen: set[int] = set()
        elements = []
        for number, source in enumerate(tables[position][:, 0].tolist()):
            element = replace(originals[source], title="", sources=None, is_repeat=source in seen)
            elements.append(replace(element, target=self.links.id_of(step, number)))
            seen.add(source)
        return elements


def _choose_grids(
    trace: Trace, shown: Sequence[Step], width: int, budget: int
) -> dict[int, _Numbers]:
    """Return the steps that are drawn as numbers, by number. The largest are left out first."""
    # A reader points at the inputs and the results, so those come before the steps between them.
    ends = {*trace.outputs, *(step.number for step in trace.inputs)}
    chosen = {}
    for step in sorted(shown, key=lambda step: (step.number not in ends, step.size, -step.number)):
        cost = step.size * (1 + len(stretched_operands(step, trace.arrays)))
        if cost > budget:
            continue
        numbers = _numbers_of(step, width)
        if numbers is not None:
            chosen[step.number] = numbers
            budget -= cost
    return chosen


def _numbers_of(step: Step, width: int) -> _Numbers | None:
    if step.values is None or step.size > grid.MAX_ELEMENTS:
        return None
    number_format = element_format(step.values, None)
    texts = [number_format(value, 12) for value in step.values.reshape(-1)]
    plan = grid.plan(step.shape, max(map(len, texts), default=0), width)
    if plan is None and step.ndim == 2 and step.dtype.kind in "iu":
        # The integers are too wide to print. Each is a dot, and the pointer shows its value.
        texts = [_BLANK] * step.size
        plan = grid.plan(step.shape, 1, width)
    if plan is None:
        return None
    return _Numbers(texts, plan)


def _choose_zooms(
    shown: Sequence[Step], with_grid: set[int], origins: OriginColours, width: int
) -> dict[int, int]:
    """Return the pixels per element of each step that is drawn in the colours of its origins."""
    zooms: dict[int, int] = {}
    for step in shown:
        zoom = 0 if step.number in with_grid else origin_zoom(step, origins, width)
        if zoom:
            # The zoom never grows from step to step, or a slice could look larger than its source.
            zooms[step.number] = min([zoom, *zooms.values()])
    computed = {step.number for step in shown if step.effect.operands}
    if computed and computed.isdisjoint(with_grid | zooms.keys()):
        return {}  # To colour an input is pointless if no step is drawn in those colours.
    return zooms


def _outline(step: Step) -> Outline:
    chips = chips_of(step)
    down, across = [None, None, *chips][-2:]
    if not step.size:
        text = "The array has no elements."
    elif step.is_view:
        text = f"The view has {counted(step.size, 'element')}."
    else:
        text = f"The array takes {byte_size(step.size * step.dtype.itemsize)}."
    width = min(_side_length(across), _MAX_OUTLINE_WIDTH)
    height = min(_side_length(down), _MAX_OUTLINE_HEIGHT)
    return Outline(chips[:-2], down, across, width, height, text)


def _side_length(axis: Chip | None) -> int:
    size = axis.size if axis else 1
    return 12 + int(7 * log2(max(size, 1)))
