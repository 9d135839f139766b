"""Puts the cards, the memory strips and any failure together, as HTML and as text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from markupsafe import Markup

from ndviz.display.explain.cards import Card, Cards, code_text, memory_word
from ndviz.display.explain.chips import shape_text
from ndviz.display.explain.error import error_view
from ndviz.display.explain.origins import NO_ORIGIN
from ndviz.display.explain.sentences import sentence_of, trap_of
from ndviz.display.explain.strip import strips_of
from ndviz.display.markup import HTML_LIMIT, bundle, render, within_limit
from ndviz.scene.text import count_text, printable
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_FIRST_STEPS = 18
_LAST_STEPS = 6
_MOST_CELLS = 640
_LEAST_IMAGE_BYTES = 5000
_MOST_IMAGE_BYTES = 40_000


def _split(trace: Trace) -> tuple[list[Step], int, list[Step]]:
    """The steps before those that are left out, how many are, and the steps after."""
    steps = list(trace.arrays)
    skipped = len(steps) - _FIRST_STEPS - _LAST_STEPS
    if skipped < 3:
        return steps, 0, []
    return steps[:_FIRST_STEPS], skipped, steps[-_LAST_STEPS:]


def html_of(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """The whole picture, with fewer steps drawn as cells if it would be too heavy."""
    return within_limit(partial(_html, trace, *_split(trace), notes, width, live=True))


def ends_html(trace: Trace, notes: Sequence[str], width: int) -> Markup:
    """Only the input and the result, with no script."""
    ends = [
        step for step in trace.arrays if step.effect.kind == "input" or step.number in trace.outputs
    ]
    return _html(trace, ends, 0, [], notes, width, HTML_LIMIT, live=False)


def _html(
    trace: Trace,
    first: list[Step],
    skipped: int,
    last: list[Step],
    notes: Sequence[str],
    width: int,
    allowance: int,
    live: bool,
) -> Markup:
    cards = Cards(trace, first + last, width, _MOST_CELLS * allowance // HTML_LIMIT)
    # If bytes are too few for every image, the steps before the last give way.
    numbers = [step.number for step in first + last]
    pictured = {*numbers[: allowance // _LEAST_IMAGE_BYTES + 1], *numbers[-1:]}
    drawn = [
        [cards.card(step, may_have_pixels=step.number in pictured) for step in steps]
        for steps in (first, last)
    ]
    if not live and len(trace.steps) > 1 and drawn[0][-1].sentence:
        drawn[0][-1] = replace(drawn[0][-1], sentence=f"Last step: {drawn[0][-1].sentence}")
    has_cells = any(card.grid for own in drawn for card in own)
    images = max(1, sum(card.pixels is not None for card in drawn[0] + drawn[1]))
    return render(
        "explain.html",
        first=drawn[0],
        skipped=skipped,
        image_limit=min(_MOST_IMAGE_BYTES, allowance * 2 // 3 // images),
        last=drawn[1],
        strips=strips_of(trace, first + last, cards),
        error=error_view(trace),
        unknown=printable(trace.unknown, 300),
        advice=_advice(trace),
        notes=[*notes, *_key(first + last, drawn[0] + drawn[1], cards)],
        is_partial=bool(trace.unknown) or cards.has_gaps,
        style=Markup(bundle("display/explain/explain.css")) if live and has_cells else "",
        script=Markup(bundle("display/explain/explain.js")) if live and has_cells else "",
    )


def _advice(trace: Trace) -> str:
    if not trace.lost_by_conversion:
        return ""
    return "To keep the map, join arrays with np.stack, and fill np.zeros(shape, like=x)."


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
    first, skipped, last = _split(trace)
    code_width = min(44, max((len(code_text(step)) for step in first + last), default=0))

    def line(step: Step) -> str:
        facts = (shape_text(step), printable(step.dtype, 40), memory_word(step))
        told = (sentence_of(step, trace.arrays), trap_of(step, trace.arrays))
        head = f"{code_text(step):{code_width}}  {'  '.join(filter(None, facts))}"
        return "\n    ".join([head, *(printable(text, 400) for text in told if text)])

    lines = [
        *map(line, first),
        *([f"… {count_text(skipped)} more …"] if skipped else []),
        *map(line, last),
    ]
    if error := error_view(trace):
        lines += error.lines()
    if trace.unknown:
        lines.append(
            f"The cell map is unknown: {printable(trace.unknown, 300)}. {_advice(trace)}".strip()
        )
    return "\n".join([*lines, *notes])
