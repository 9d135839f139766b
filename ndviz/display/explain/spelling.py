"""Spells out one element: `out[1,2] = a[1,0]*b[0,2] + a[1,1]*b[1,2]`.

What is written as an equation is true. Where no exact formula is known, the sources are listed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from string import Formatter
from typing import TypeVar

import numpy as np

from ndviz.core.formatting import exact
from ndviz.display.explain.origins import Origins
from ndviz.sources.windows import unravel
from ndviz.tracing.chains import Chain
from ndviz.tracing.journal import SMALL
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Formula, Step
from ndviz.tracing.trace import Trace

_MAX_TERMS = 8
_LONGEST = 90
_DEEPEST = 30
_MAX_PARTS = 16
_UNUSED = "…"
"""Stands for an operand that does not matter here, such as the branch that `where` did not take."""
_GAP = re.compile(r"…\d+ more…")
_CONSTANT = ""
"""The spelling of an element that is computed from nothing, such as a fill."""

_Item = TypeVar("_Item")
Word = Callable[[Step, int], str | None]
"""Spells one element of an operand. None means that it cannot be spelled."""


class Speller:
    def __init__(self, trace: Trace, origins: Origins) -> None:
        self._arrays, self._origins = trace.arrays, origins
        self._expanded: dict[tuple[int, int], str | None] = {}
        self._parts: dict[Step, _Parts] = {}

    def sentence(self, step: Step, element: int) -> str:
        """The element in terms of the step's operands, then of the inputs, then its exact value."""
        near = self._spell(step, element, name_of)
        sides = [name_of(step, element), near, self._expand(step, element, 0)]
        if step.values is not None:
            sides.append(exact(step.values.reshape(-1)[element], 60))
        equation = " = ".join(dict.fromkeys(filter(None, sides)))
        if step.effect.kind == "unknown":
            return f"{equation}; its sources are unknown"
        if _UNUSED in _GAP.sub("", equation):
            equation += f"; {_UNUSED} stands for a value that has no effect on this element"
        sources = self._sources(step, element) if near is None else ""
        return f"{equation}; computed from {sources}" if sources else equation

    def _operands(self, step: Step) -> list[Step]:
        return [self._arrays[number] for number in step.effect.operands]

    def _sources(self, step: Step, element: int) -> str:
        tables = self._origins.tables(step) or []
        sources = _each_source(self._operands(step), tables, element) if tables else []
        sources = list(dict.fromkeys(sources))
        names = [name_of(*source) for source in _first_and_last(sources)]
        return ", ".join(_with_gap(names, len(sources)))

    def _expand(self, step: Step, element: int, depth: int) -> str | None:
        """The element in terms of the inputs."""
        if step.effect.kind in ("input", "outside"):
            return name_of(step, element)
        key = step.number, element
        if key not in self._expanded and depth < _DEEPEST:
            text = self._spell(step, element, lambda own, at: self._expand(own, at, depth + 1))
            self._expanded[key] = _as_operand(text, step, element)
        return self._expanded.get(key)

    def _spell(self, step: Step, element: int, word: Word) -> str | None:
        if step.effect.kind == "new":
            return _CONSTANT
        if (tables := self._origins.tables(step)) is None:
            return None
        chain = step.effect.cells
        if isinstance(chain, Chain) and step.effect.formula and len(chain.steps) <= _MAX_PARTS:
            if step not in self._parts:
                self._parts[step] = _Parts(chain, self._operands(step))
            return self._parts[step].spell(element, word)
        return _formula_text(step, self._operands(step), tables, element, word)


class _Parts:
    """Spells a call that ran as several operations, such as JAX's `mean`, as those operations."""

    def __init__(self, chain: Chain, operands: list[Step]) -> None:
        self._last, self._operands = chain.steps[-1], operands
        # The parts still refer to each other by the numbers that they had while they ran.
        self._steps = {part.number: part for part in chain.steps}
        self._steps |= {old.number: new for old, new in zip(chain.operands, operands, strict=True)}
        self._tables = {own: own.effect.cells.table() for own in chain.steps if own.effect.cells}

    def spell(self, element: int, word: Word) -> str | None:
        return self._word(word, self._last, element)

    def _word(self, outer: Word, part: Step, element: int) -> str | None:
        if part in self._operands:
            return outer(part, element)
        if part not in self._tables:
            return _as_operand(_CONSTANT, part, element)
        operands = [self._steps[number] for number in part.effect.operands]
        word = partial(self._word, outer)
        text = _formula_text(part, operands, self._tables[part], element, word)
        return _as_operand(text, part, element)


def _as_operand(text: str | None, step: Step, element: int) -> str | None:
    """An element's spelling as a part of another's: a constant is its value."""
    if text == _CONSTANT and step.values is not None and step.size <= SMALL:
        return exact(step.values.reshape(-1)[element], 20)
    return text if text and len(text) <= _LONGEST else None


def _formula_text(
    step: Step, operands: list[Step], tables: Sequence[Array], element: int, word: Word
) -> str | None:
    formula = step.effect.formula
    sources = _each_source(operands, tables, element)
    if not sources:
        return _CONSTANT
    if formula is None:
        return _moved(*sources[0], step, word)
    if not formula.is_exact:
        return None
    counts_bools = operands[0].dtype == bool and step.dtype != bool and len(operands) == 1
    if counts_bools and (formula.join, formula.wrap) == (" + ", "{}"):
        # NumPy's + of two bools is their `or`.
        formula = Formula("", ", ", "sum({})")
    if not formula.term:
        return _joined(formula, "{0}", [[source] for source in sources], word)
    rows = [table[element].tolist() for table in tables]
    if formula.bypass is not None and rows[formula.bypass][0] >= 0:
        return word(operands[formula.bypass], rows[formula.bypass][0])
    factors = [at for at in range(len(operands)) if at != formula.added]
    terms = [
        [(operands[at], source) for at, source in zip(factors, term, strict=True)]
        for term in zip(*(rows[at] for at in factors), strict=True)
        # A product that lacks a factor was masked, or lies in the padding.
        if step.effect.kind == "each" or min(term) >= 0
    ]
    text = _joined(formula, formula.term, terms, word) if terms else _CONSTANT
    if formula.added is None or text is None:
        return text
    if (bias := word(operands[formula.added], rows[formula.added][0])) is None:
        return None
    return f"{text}{formula.join}{_bracketed(bias)}" if text else bias


def _each_source(
    operands: Sequence[Step], tables: Sequence[Array], element: int
) -> list[tuple[Step, int]]:
    pairs = zip(operands, tables, strict=True)
    return [(operand, at) for operand, table in pairs for at in table[element].tolist() if at >= 0]


def _moved(source: Step, at: int, step: Step, word: Word) -> str | None:
    """A write converts its values to the dtype of the array."""
    text = word(source, at)
    if text is None or np.can_cast(source.dtype, step.dtype):
        return text
    return f"{step.dtype.name}({text})"


def _joined(
    formula: Formula, template: str, terms: list[list[tuple[Step, int]]], word: Word
) -> str | None:
    is_alone = formula.join == ", " or (len(terms) == 1 and formula.wrap == "{}")
    bare = {0} if template == "{0}" and is_alone else _argument_fields(template)
    texts = []
    for term in _first_and_last(terms):
        words = []
        for field, (operand, at) in enumerate(term):
            if (text := word(operand, at) if at >= 0 else _UNUSED) is None:
                return None
            words.append(text if field in bare else _bracketed(text))
        texts.append(template.format(*words))
    return formula.wrap.format(formula.join.join(_with_gap(texts, len(terms))))


@lru_cache(maxsize=256)
def _argument_fields(template: str) -> set[int]:
    """The fields that are a whole argument of a function, and so need no brackets."""
    pieces = list(Formatter().parse(template))
    afters = [*(before for before, *_ in pieces[1:]), ""]
    return {
        int(field)
        for (before, field, *_), after in zip(pieces, afters, strict=True)
        if field and before.endswith(("(", ", ", "=")) and after.startswith((")", ","))
    }


def _bracketed(text: str) -> str:
    """`text` in a form that can stand beside an operator."""
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if not depth and character in " +-*~":
            return f"({text})"
    return text


def _first_and_last(items: list[_Item]) -> list[_Item]:
    return items if len(items) <= _MAX_TERMS else [*items[:2], items[-1]]


def _with_gap(texts: list[str], count: int) -> list[str]:
    """The texts of `_first_and_last`, which say how many of `count` are left out."""
    if count == len(texts):
        return texts
    return [*texts[:2], f"…{count - len(texts)} more…", *texts[2:]]


def name_of(step: Step, element: int) -> str:
    index = ",".join(map(str, unravel(element, step.shape)))
    return f"{step.label}[{index}]" if index else step.label
