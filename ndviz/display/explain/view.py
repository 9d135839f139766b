"""Puts the cards, the memory strips and any failure together, as HTML and as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from markupsafe import Markup

from ndviz.core.formatting import counted, printable
from ndviz.display.budget import HTML_LIMIT
from ndviz.display.explain.cards import Card, Cards, code_text, memory_word, scope_text
from ndviz.display.explain.chips import shape_text
from ndviz.display.explain.error import error_view
from ndviz.display.explain.field import ReceptiveField, field_of
from ndviz.display.explain.layers import layers_of
from ndviz.display.explain.origins import MAX_COLOURS, NO_ORIGIN_FILL, OriginColours
from ndviz.display.explain.remarks import remarks_on
from ndviz.display.explain.sections import (
    Gap,
    Loop,
    LoopPass,
    Section,
    SourceLine,
    sections_of,
    steps_in,
)
from ndviz.display.explain.sentences import sentence_of
from ndviz.display.explain.strip import strips_of
from ndviz.display.markup import bundle, render, within_limit
from ndviz.tracing.errors import unknown_map_text
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_MAX_ELEMENTS = 640
_MIN_IMAGE_BYTES = 5000
_MAX_IMAGE_BYTES = 40_000
_MAX_CODE_WIDTH = 44


def html_of(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """Return the whole picture. If it would be too large, fewer steps are drawn as numbers."""
    origins = OriginColours(trace)
    find_field = cache(partial(field_of, trace))

    def html(allowance: int) -> Markup:
        sections = sections_of(trace, _element_budget(allowance))
        page = _Page(trace, origins, sections, width, allowance)
        return page.render(notes, **page.live_parts(find_field))

    return within_limit(html)


def ends_html(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """Return a picture of only the inputs and the results, with no script."""
    ends = [
        step for step in trace.arrays if step.effect.kind == "input" or step.number in trace.outputs
    ]
    page = _Page(trace, OriginColours(trace), ends, width, HTML_LIMIT)
    last = page.card_of[ends[-1].number]
    if len(trace.steps) > 1 and last.sentence:
        page.card_of[ends[-1].number] = replace(last, sentence=f"Last step: {last.sentence}")
    return page.render(notes, unseen_remarks=[], layers=[], field=None, script="")


def _element_budget(allowance: int) -> int:
    return _MAX_ELEMENTS * allowance // HTML_LIMIT


class _Page:
    """One attempt to draw some sections of a trace in about `allowance` bytes."""

    def __init__(
        self,
        trace: Trace,
        origins: OriginColours,
        sections: Sequence[Section],
        width: int,
        allowance: int,
    ) -> None:
        self._trace = trace
        self._sections = sections
        self._steps = steps_in(sections)
        self._allowance = allowance
        self._cards = Cards(trace, origins, self._steps, width, _element_budget(allowance))
        # If there are too few bytes for every image, the first steps and the last one get them.
        with_pixels = {*self._steps[: allowance // _MIN_IMAGE_BYTES + 1], *self._steps[-1:]}
        self.card_of = {
            step.number: self._cards.card(step, may_have_pixels=step in with_pixels)
            for step in self._steps
        }

    def render(self, notes: Sequence[str], **parts: Any) -> Markup:
        trace = self._trace
        image_count = max(1, sum(card.pixels is not None for card in self.card_of.values()))
        return render(
            "explain.html",
            sections=[_with_cards(section, self.card_of) for section in self._sections],
            image_limit=min(_MAX_IMAGE_BYTES, self._allowance * 2 // 3 // image_count),
            strips=strips_of(trace, self._steps, self._cards),
            error=error_view(trace),
            unknown=_unknown_text(trace),
            notes=[*notes, *self._key()],
            is_partial=bool(trace.unknown) or self._cards.links.has_gaps,
            **parts,
        )

    def live_parts(self, find_field: Callable[[], ReceptiveField | None]) -> dict[str, Any]:
        """Return the template's variables for what only the full picture has."""
        trace = self._trace
        with_grid = {number for number, card in self.card_of.items() if card.grid}
        ends = {*(step.number for step in trace.inputs), *trace.outputs}
        # If the inputs and the results are linked grids, the pointer shows the receptive field.
        are_ends_linked = ends <= with_grid and not self._cards.links.has_gaps
        field = None
        if not are_ends_linked and not trace.error:
            field = find_field()
        parts: dict[str, Any] = {
            "unseen_remarks": _unseen_remarks(trace, self._sections),
            "layers": layers_of(trace),
            "field": field,
            "script": "",
        }
        if with_grid or field or any(isinstance(section, Loop) for section in self._sections):
            scripts = ["display/explain/explain.js"]
            if field:
                scripts.append("display/explain/field.js")
            parts["script"] = Markup(bundle(*scripts))
            parts["style"] = Markup(bundle("display/explain/explain.css"))
        return parts

    def _key(self) -> list[str]:
        """Return a sentence for each convention that this picture uses."""
        cards = self._cards
        with_grid = [step for step in self._steps if cards.elements(step)]
        elements = [element for step in with_grid for element in cards.elements(step)]
        fills = {element.fill for element in elements}
        key = []
        if any(step.effect.element_map for step in with_grid):
            key.append("Each element has the colour of the input element that it comes from.")
        if any("gradient" in fill for fill in fills):
            key.append(f"Stripes show up to {MAX_COLOURS} of the input elements that it uses.")
        if any(cards.origins.of(step) is None for step in with_grid):
            key.append("A grey element comes from no input, or could not be followed.")
        elif NO_ORIGIN_FILL in fills:
            key.append("A grey element comes from no input.")
        has_stretched = any(card.stretched for card in self.card_of.values())
        if has_stretched or any(element.is_repeat for element in elements):
            key.append("A dashed element is a repeat that broadcasting made.")
        if any(self.card_of[step.number].outline and step.size for step in self._steps):
            key.append("A grey block shows only a shape, and is not to scale.")
        if cards.links.has_gaps:
            key.append(
                "The highlight under the pointer stops at a step that is too large to follow."
            )
        return key


def _with_cards(section: Section | LoopPass, card_of: dict[int, Card]) -> Any:
    """Return a section with a card in place of each step.

    A template's macros refer to each other, so a step that was given to it would stay in memory.
    """
    if isinstance(section, Step):
        return card_of[section.number]
    if isinstance(section, Loop):
        return replace(section, passes=[_with_cards(one, card_of) for one in section.passes])
    if isinstance(section, LoopPass):
        return replace(section, sections=[_with_cards(one, card_of) for one in section.sections])
    return section


def _unknown_text(trace: Trace) -> str:
    if not trace.unknown:
        return ""
    return unknown_map_text(printable(trace.unknown, 300))


def _unseen_remarks(trace: Trace, sections: Sequence[Section]) -> list[str]:
    """Return the first remark of each kind, if its step is left out or is in a closed iteration."""
    visible: set[Step] = set()
    for section in sections:
        if isinstance(section, Loop):
            visible.update(steps_in([section.passes[0], section.passes[-1]]))
        elif isinstance(section, Step):
            visible.add(section)
    first_of_kind: dict[str, tuple[Step, str]] = {}
    for step in trace.steps:
        for kind, text in remarks_on(step, trace.arrays).items():
            first_of_kind.setdefault(kind, (step, text))
    return [
        printable(f"{_place_of(step)}: {text}", 500)
        for step, text in first_of_kind.values()
        if step not in visible
    ]


def _place_of(step: Step) -> str:
    place = code_text(step)
    if step.scope:
        place += f", in {step.scope}"
    if step.iteration:
        place += f", in iteration {step.iteration.number + 1}"
    return place


def text_of(trace: Trace, notes: Sequence[str]) -> str:
    """Return the explanation as plain text."""
    sections = sections_of(trace, 0)
    longest_code = max((len(code_text(step)) for step in steps_in(sections)), default=0)
    lines = _lines(sections, trace, min(longest_code, _MAX_CODE_WIDTH))
    lines += _unseen_remarks(trace, sections)
    if error := error_view(trace):
        lines += error.lines()
    if trace.unknown:
        lines.append(_unknown_text(trace))
    return "\n".join([*lines, *notes])


def _lines(sections: Sequence[Section | LoopPass], trace: Trace, code_width: int) -> list[str]:
    lines = []
    for section in sections:
        if isinstance(section, Gap):
            lines.append(f"… {counted(section.count, 'more step')} …")
        elif isinstance(section, Loop):
            heading = printable(section.heading) or "a loop:"
            lines.append(f"{heading}  {counted(section.count, 'iteration')}")
            lines += [f"  {line}" for line in _lines(section.passes, trace, code_width)]
        elif isinstance(section, SourceLine):
            lines += [f">>> {printable(line)}" for line in section.source.splitlines()]
        elif isinstance(section, LoopPass):
            lines.append(f"iteration {section.number:,}")
            lines += _lines(section.sections, trace, code_width)
        else:
            lines += _step_lines(section, trace, code_width)
    return lines


def _step_lines(step: Step, trace: Trace, code_width: int) -> list[str]:
    facts = (shape_text(step), printable(step.dtype, 40), memory_word(step), scope_text(step))
    heading = f"{code_text(step):{code_width}}  {'  '.join(filter(None, facts))}"
    sentences = (sentence_of(step, trace.arrays), *remarks_on(step, trace.arrays).values())
    return [heading, *(f"    {printable(text, 400)}" for text in sentences if text)]
