"""Spells out one cell: `out[1,2] = a[1,0]*b[0,2] + a[1,1]*b[1,2]`."""

from __future__ import annotations

import re
from collections.abc import Callable

from ndviz.display.explain.origins import Origins
from ndviz.scene.text import exact
from ndviz.sources.windows import unravel
from ndviz.tracing.journal import SMALL
from ndviz.tracing.step import Formula, Step
from ndviz.tracing.trace import Trace

_MOST_TERMS = 8
_LONGEST = 90
_DEEPEST = 30
_CALL = re.compile(r"[\w. ]+\(")
_MOVE = Formula("{0}")

Spelled = tuple[str, bool]
"""A text, and whether it needs brackets beside an operator."""


class Speller:
    def __init__(self, trace: Trace, origins: Origins) -> None:
        self._arrays, self._origins = trace.arrays, origins
        self._expanded: dict[tuple[int, int], Spelled | None] = {}

    def sentence(self, step: Step, cell: int) -> str:
        """The cell in terms of the step's operands, then of the inputs, then its exact value."""
        near = self._spell(step, cell, lambda operand, feeder: (name_of(operand, feeder), False))
        far = self._expand(step, cell, 0)
        sides = [name_of(step, cell), near and near[0], far and far[0]]
        if step.values is not None:
            sides.append(exact(step.values.reshape(-1)[cell], 60))
        caveat = "; its sources are unknown" if step.effect.kind == "unknown" else ""
        return " = ".join(dict.fromkeys(filter(None, sides))) + caveat

    def _expand(self, step: Step, cell: int, depth: int) -> Spelled | None:
        if step.effect.kind in ("input", "outside"):
            return name_of(step, cell), False
        key = step.number, cell
        if key not in self._expanded and depth < _DEEPEST:
            spelled = self._spell(step, cell, lambda s, feeder: self._expand(s, feeder, depth + 1))
            is_constant = spelled == ("", False)  # a fill, or a new array
            if is_constant and step.values is not None and step.size <= SMALL:
                text = exact(step.values.reshape(-1)[cell], 20)
                spelled = text, "-" in text or "+" in text
            fits = spelled and 0 < len(spelled[0]) <= _LONGEST
            self._expanded[key] = spelled if fits else None
        return self._expanded.get(key)

    def _spell(
        self, step: Step, cell: int, word: Callable[[Step, int], Spelled | None]
    ) -> Spelled | None:
        if step.effect.kind == "new":
            return "", False
        if (tables := self._origins.tables(step)) is None:
            return None
        operands = [self._arrays[number] for number in step.effect.operands]
        feeders = [table[cell].tolist() for table in tables]
        formula = step.effect.formula or _MOVE
        if not formula.term:
            cells = [
                (o, n) for o, row in zip(operands, feeders, strict=True) for n in row if n >= 0
            ]
            return _listed(formula, cells, word)
        bias: Spelled | None = "", False
        if formula.added is not None:
            bias = word(operands.pop(formula.added), feeders.pop(formula.added)[0])
        if bias is None:
            return None
        terms = [term for term in zip(*feeders, strict=True) if max(term) >= 0]
        if not terms and bias[0]:
            return bias
        if not terms:
            return "", False
        if formula is _MOVE or (formula.bypass is not None and terms[0][formula.bypass] >= 0):
            which = max(range(len(operands)), key=lambda i: terms[0][i] >= 0)
            which = which if formula.bypass is None else formula.bypass
            return word(operands[which], terms[0][which])
        is_call = bool(_CALL.match(formula.term if formula.wrap == "{}" else formula.wrap))
        is_call &= step.effect.kind != "contract"
        texts = []
        for term in terms if len(terms) <= _MOST_TERMS else [*terms[:2], terms[-1]]:
            words = []
            for operand, feeder in zip(operands, term, strict=True):
                if (spelled := word(operand, feeder) if feeder >= 0 else ("…", False)) is None:
                    return None
                words.append(f"({spelled[0]})" if spelled[1] and not is_call else spelled[0])
            texts.append(formula.term.format(*words))
        if len(terms) > _MOST_TERMS:
            texts.insert(2, f"…{len(terms) - 3} more…")
        texts += [f"({bias[0]})" if bias[1] else bias[0]] if bias[0] else []
        is_lone = len(texts) == 1 and (formula.term, formula.wrap) == ("{0}", "{}")
        return formula.wrap.format(formula.join.join(texts)), not is_call and not is_lone


def _listed(
    formula: Formula, cells: list[tuple[Step, int]], word: Callable[[Step, int], Spelled | None]
) -> Spelled | None:
    """Each cell that feeds, as a term of its own."""
    is_call, texts = formula.wrap != "{}", []
    for step, cell in cells if len(cells) <= _MOST_TERMS else [*cells[:2], cells[-1]]:
        if (spelled := word(step, cell)) is None:
            return None
        texts.append(f"({spelled[0]})" if spelled[1] and not is_call else spelled[0])
    if len(cells) > _MOST_TERMS:
        texts.insert(2, f"…{len(cells) - 3} more…")
    text = formula.wrap.format(formula.join.join(texts)) if texts else ""
    return text, not is_call and len(texts) > 1


def name_of(step: Step, cell: int) -> str:
    index = ",".join(map(str, unravel(cell, step.shape)))
    return f"{step.label}[{index}]" if index else step.label
