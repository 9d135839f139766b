"""Puts the cards, the memory strips and any failure together, as HTML and as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from markupsafe import Markup

from ndviz.core.formatting import count_text, printable
from ndviz.display.explain.cards import Card, Cards, code_text, memory_word
from ndviz.display.explain.chips import shape_text
from ndviz.display.explain.error import error_view
from ndviz.display.explain.field import Field, field_of
from ndviz.display.explain.layers import layers_of
from ndviz.display.explain.origins import NO_ORIGIN, Origins
from ndviz.display.explain.remarks import remarks_on
from ndviz.display.explain.sections import Gap, Loop, Section, sections_of, steps_in
from ndviz.display.explain.sentences import sentence_of
from ndviz.display.explain.strip import strips_of
from ndviz.display.markup import HTML_LIMIT, bundle, render, within_limit
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_MAX_CELLS = 640
_MIN_IMAGE_BYTES = 5000
_MAX_IMAGE_BYTES = 40_000


def html_of(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """The whole picture, with fewer steps drawn as cells if it would be too heavy."""
    field, origins = cache(partial(field_of, trace)), Origins(trace)

    def html(allowance: int) -> Markup:
        sections = sections_of(trace, _MAX_CELLS * allowance // HTML_LIMIT)
        return _html(trace, origins, sections, notes, width, allowance, field)

    return within_limit(html)


def ends_html(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """Only the input and the result, with no script."""
    ends = [
        step for step in trace.arrays if step.effect.kind == "input" or step.number in trace.outputs
    ]
    return _html(trace, Origins(trace), ends, notes, width, HTML_LIMIT, None)


def _html(
    trace: Trace,
    origins: Origins,
    sections: Sequence[Section],
    notes: Sequence[str],
    width: int,
    allowance: int,
    field: Callable[[], Field | None] | None,
) -> Markup:
    """Without `field`, the picture is a still one."""
    steps, live = steps_in(sections), field is not None
    cards = Cards(trace, origins, steps, width, _MAX_CELLS * allowance // HTML_LIMIT)
    # If bytes are too few for every image, the steps before the last give way.
    pictured = {*steps[: allowance // _MIN_IMAGE_BYTES + 1], *steps[-1:]}
    drawn = {step.number: cards.card(step, may_have_pixels=step in pictured) for step in steps}
    if not live and len(trace.steps) > 1 and (last := drawn[steps[-1].number]).sentence:
        drawn[steps[-1].number] = replace(last, sentence=f"Last step: {last.sentence}")
    has_cells = any(card.grid for card in drawn.values())
    ends = [*(step.number for step in trace.inputs), *trace.outputs]
    are_ends_linked = not cards.has_gaps and all(n in drawn and drawn[n].grid for n in ends)
    plane = field() if field and not (are_ends_linked or trace.error) else None
    has_loops = any(isinstance(section, Loop) for section in sections)
    has_script = live and (has_cells or plane or has_loops)
    scripts = ["display/explain/explain.js", *(["display/explain/field.js"] if plane else [])]
    images = max(1, sum(card.pixels is not None for card in drawn.values()))
    return render(
        "explain.html",
        sections=[_with_cards(section, drawn) for section in sections],
        image_limit=min(_MAX_IMAGE_BYTES, allowance * 2 // 3 // images),
        unseen_remarks=_unseen_remarks(trace, sections) if live else [],
        layers=layers_of(trace) if live else [],
        field=plane,
        strips=strips_of(trace, steps, cards),
        error=error_view(trace),
        unknown=printable(trace.unknown, 300),
        notes=[*notes, *_key(steps, list(drawn.values()), cards)],
        is_partial=bool(trace.unknown) or cards.has_gaps,
        style=Markup(bundle("display/explain/explain.css")) if has_script else "",
        script=Markup(bundle(*scripts)) if has_script else "",
    )


def _with_cards(section: Section, cards: dict[int, Card]) -> Any:
    """A template's macros refer to each other, so any step given to it would stay in memory."""
    if not isinstance(section, Loop):
        return cards[section.number] if isinstance(section, Step) else section
    turns = [
        turn if isinstance(turn, Gap) else (turn[0], [_with_cards(own, cards) for own in turn[1]])
        for turn in section.turns
    ]
    return replace(section, turns=turns)


def _unseen_remarks(trace: Trace, sections: Sequence[Section]) -> list[str]:
    """The first remark of each kind, if its step is left out or lies in a folded turn."""
    unfolded = [
        replace(own, turns=[own.turns[0], own.turns[-1]]) if isinstance(own, Loop) else own
        for own in sections
    ]
    seen, firsts = set(steps_in(unfolded)), dict[str, tuple[Step, str]]()
    for step in trace.steps:
        for kind, text in remarks_on(step, trace.arrays).items():
            firsts.setdefault(kind, (step, text))
    return [
        printable(f"{code_text(step)}{_place(step)}: {text}", 500)
        for step, text in firsts.values()
        if step not in seen
    ]


def _place(step: Step) -> str:
    places = [step.scope, f"turn {step.turn.number + 1}" if step.turn else ""]
    return "".join(f", in {place}" for place in places if place)


def _key(steps: Sequence[Step], drawn: Sequence[Card], cards: Cards) -> list[str]:
    """A phrase for each convention that this picture uses."""
    with_cells = [step for step in steps if cards.cells(step)]
    fills = {cell.fill for step in with_cells for cell in cards.cells(step)}
    is_lost = any(cards.origins.of(step) is None for step in with_cells)
    phrases = {
        "colour: the input cell that it comes from": any(s.effect.cells for s in with_cells),
        "stripes: up to 4 of those that feed it": any("gradient" in fill for fill in fills),
        f"grey: from no input{', or not followed' * is_lost}": NO_ORIGIN in fills,
        "dashed: repeated by broadcasting": any(card.ghosts for card in drawn)
        or any(cell.is_ghost for step in with_cells for cell in cards.cells(step)),
        "blocks show shapes, not values, and are not to scale": any(
            card.outline and step.size for step, card in zip(steps, drawn, strict=True)
        ),
        "pointing stops at a step that is too large to follow cell by cell": cards.has_gaps,
    }
    return [phrase for phrase, is_used in phrases.items() if is_used]


def text_of(trace: Trace, notes: Sequence[str]) -> str:
    sections = sections_of(trace, 0)
    code_width = min(44, max((len(code_text(step)) for step in steps_in(sections)), default=0))

    lines = [line for section in sections for line in _lines(section, trace, code_width)]
    lines += _unseen_remarks(trace, sections)
    if error := error_view(trace):
        lines += error.lines()
    if trace.unknown:
        lines.append(f"The cell map is unknown: {printable(trace.unknown, 300)}.")
    return "\n".join([*lines, *notes])


def _lines(section: Section, trace: Trace, code_width: int) -> list[str]:
    if isinstance(section, Gap):
        return [f"… {count_text(section.steps)} more …"]
    if isinstance(section, Loop):
        lines = [f"{printable(section.heading) or 'a loop:'}  {section.count:,} turns"]
        for turn in section.turns:
            lines += [] if isinstance(turn, Gap) else [f"  turn {turn[0]:,}"]
            inside = [turn] if isinstance(turn, Gap) else turn[1]
            lines += [f"  {line}" for own in inside for line in _lines(own, trace, code_width)]
        return lines
    step = section
    scope = "" if step.effect.kind == "outside" else printable(step.scope, 80)
    facts = (shape_text(step), printable(step.dtype, 40), memory_word(step), scope)
    told = (sentence_of(step, trace.arrays), *remarks_on(step, trace.arrays).values())
    head = f"{code_text(step):{code_width}}  {'  '.join(filter(None, facts))}"
    return [head, *(f"    {printable(text, 400)}" for text in told if text)]
