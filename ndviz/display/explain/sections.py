"""Which steps are drawn, with each loop folded into its turns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ndviz.display.explain.grid import MAX_CELLS
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_FIRST_STEPS = 18
_LAST_STEPS = 6
_MAX_PARAMETERS = 2
_MAX_IN_A_TURN = 12
_MAX_IN_TURNS = 72
_CARD_IN_CELLS = 8
"""About what a card's text weighs."""


@dataclass(frozen=True, slots=True)
class Gap:
    steps: int


@dataclass(frozen=True, slots=True)
class Loop:
    heading: str
    count: int
    turns: list[tuple[int, list[Step | Gap]] | Gap]
    """Those that are drawn, each with its number from 1."""


Section = Step | Loop | Gap


def sections_of(trace: Trace, cells: int) -> list[Section]:
    """The first and last turn of a loop are always there, and others while `cells` last."""
    steps = list(trace.arrays)
    is_long = sum(map(_is_parameter, steps)) > _MAX_PARAMETERS
    # A layer's parameters are in its code and in the table of layers.
    steps = [s for s in steps if not (_is_parameter(s) and (is_long or s.size > MAX_CELLS))]
    sections = _with_gap(list(_folded(steps)), _FIRST_STEPS, _LAST_STEPS)
    ends = [_with_turns(own, 0, 0) if isinstance(own, Loop) else own for own in sections]
    loops = max(1, sum(isinstance(own, Loop) for own in sections))
    spare = (cells - sum(map(_weight, steps_in(ends)))) // loops
    return [
        _with_turns(own, spare, _MAX_IN_TURNS // loops) if isinstance(own, Loop) else own
        for own in sections
    ]


def steps_in(sections: Sequence[Section]) -> list[Step]:
    steps: list[Step] = []
    for section in sections:
        if isinstance(section, Loop):
            steps += [s for t in section.turns if not isinstance(t, Gap) for s in steps_in(t[1])]
        elif isinstance(section, Step):
            steps.append(section)
    return steps


def _is_parameter(step: Step) -> bool:
    return step.effect.kind == "outside" and bool(step.scope)


def _weight(step: Step) -> int:
    return _CARD_IN_CELLS + (step.size if step.size <= MAX_CELLS else 0)


def _folded(steps: Sequence[Step]) -> Iterator[Section]:
    """A constant that is first used in a loop stands before it."""
    loop, run = None, list[Step]()
    for step in [*steps, None]:
        if step and step.effect.kind == "outside":
            yield step
            continue
        own = step.turn.loop if step and step.turn else None
        if own != loop or step is None:
            turns = [list(turn) for _, turn in groupby(run, lambda s: s.turn and s.turn.number)]
            heading = max((s.turn.heading for s in run if s.turn), key=len, default="")
            numbered = [(number, [*turn]) for number, turn in enumerate(turns, 1)]
            yield from [Loop(heading, len(turns), [*numbered])] if len(turns) > 1 else run  # type: ignore[list-item]
            loop, run = own, []
        if step and own is None:
            yield step
        elif step:
            run.append(step)


def _with_gap(sections: list[Section], first: int, last: int) -> list[Section]:
    sizes = [min(len(steps_in([own])), _MAX_IN_A_TURN) for own in sections]
    head = next((i for i in range(len(sizes)) if sum(sizes[:i]) >= first), len(sizes))
    tail = next((i for i in range(len(sizes), head, -1) if sum(sizes[i:]) >= last), head)
    skipped = len(steps_in(sections[head:tail]))
    return sections if skipped < 3 else [*sections[:head], Gap(skipped), *sections[tail:]]


def _with_turns(loop: Loop, cells: int, cards: int) -> Loop:
    whole = [turn for turn in loop.turns if not isinstance(turn, Gap)]

    def shortened(turn: tuple[int, list[Step | Gap]]) -> tuple[int, list[Step | Gap]]:
        kept = _with_gap([*turn[1]], _MAX_IN_A_TURN - 4, 4)
        return turn[0], [own for own in kept if not isinstance(own, Loop)]

    kept = [shortened(whole[0])]
    for turn in map(shortened, whole[1:-1]):
        cells, cards = cells - sum(map(_weight, steps_in(turn[1]))), cards - len(turn[1])
        if cells < 0 or cards < 0:
            break
        kept.append(turn)
    skipped = sum(len(steps) for _, steps in whole[len(kept) : -1])
    return replace(loop, turns=[*kept, *([Gap(skipped)] if skipped else []), shortened(whole[-1])])
