"""Puts together the view of two arrays, or of two collections of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from markupsafe import Markup

from ndviz.analysis.comparison.verdict import Verdict
from ndviz.display.comparison import wording
from ndviz.display.comparison.panels import PairPictures, Panels, panels_apart, quarter_view
from ndviz.display.header import header_of
from ndviz.display.markup import HTML_LIMIT, render, within_limit
from ndviz.scene.checks import Style
from ndviz.scene.defaults import open_view
from ndviz.scene.text import brief, count_text, counted, printable, shape_text

_TABLE_LIMIT = 45_000
_MOST_LINES = 40
_CHANGED = "the arrays have changed since they were compared, so they are not drawn: compare again"
NOT_COMPARED = "not compared"
Outcomes = Mapping[str, Verdict | str]
"""For each key, its verdict, or why there is none. A key with no verdict differs."""


def verdict_html(verdict: Verdict, style: Style, limit: int = HTML_LIMIT) -> Markup:
    sides = {"actual": verdict.actual, "expected": verdict.expected}
    pictures, columns = None, 2
    if verdict.found and verdict.actual.size:
        labels = {**verdict.expected.labels, **verdict.actual.labels}
        view = open_view(verdict.actual, names=wording.names_of(verdict), **style.keywords)
        view, columns = quarter_view(replace(view, labels=labels))
        notable = [example.index for example in verdict.examples]
        pictures = PairPictures(view, verdict.actual, verdict.expected, verdict.tolerance, notable)

    def draw(allowance: int) -> str:
        if not verdict.found:
            panels = panels_apart(sides, style.width, style.cmap, allowance - 10_000)
        elif pictures and pictures.agrees_with(verdict.found):
            panels = pictures.panels(allowance - 10_000)
        else:
            panels = Panels([], [_CHANGED] if pictures else [])
        return render(
            "compare.html",
            close=verdict.close,
            headline=wording.headline(verdict),
            tolerance=wording.tolerance_text(verdict),
            headers={role: header_of(side, side.names) for role, side in sides.items()},
            hints=verdict.hints,
            remarks=list(wording.remarks(verdict)),
            panels=panels,
            columns=columns,
            rows=wording.example_rows(verdict),
        )

    return within_limit(draw, limit)


def differs(outcome: Verdict | str) -> bool:
    return isinstance(outcome, str) or not outcome.close


def first_difference(outcomes: Outcomes) -> str | None:
    return next((key for key, outcome in outcomes.items() if differs(outcome)), None)


@dataclass(frozen=True, slots=True)
class _Row:
    key: str
    differs: bool
    is_first: bool
    cells: tuple[str, str, str, str]
    """The shape, the outcome, the largest difference and the most ULP."""


def _rows(outcomes: Outcomes, most: int) -> list[_Row]:
    """Keys that differ are the last to be left out."""
    first, rows = first_difference(outcomes), []
    kept = set(sorted(outcomes, key=lambda key: not differs(outcomes[key]))[:most])
    for key, outcome in outcomes.items():
        if key not in kept:
            continue
        if isinstance(outcome, str):
            cells = ("", printable(outcome, 120), "", "")
        else:
            shapes = dict.fromkeys(shape_text(x.shape) for x in (outcome.actual, outcome.expected))
            gap = "" if outcome.max_abs is None else brief(outcome.max_abs)
            shape = printable(" against ".join(shapes), 80)
            words = "; ".join((wording.headline(outcome), *wording.meaning_notes(outcome)))
            cells = (shape, words, gap, wording.ulp_text(outcome.max_ulp))
        rows.append(_Row(printable(key, 80), differs(outcome), key == first, cells))
    return rows


def _summary(outcomes: Outcomes) -> tuple[str, str]:
    """The headline, and the tolerances that were used."""
    first, count = first_difference(outcomes), sum(map(differs, outcomes.values()))
    verdicts = [outcome for outcome in outcomes.values() if isinstance(outcome, Verdict)]
    used = "; ".join(dict.fromkeys(filter(None, map(wording.tolerance_text, verdicts))))
    total = counted(len(outcomes), "key")
    if first is None:
        return f"{'close' if any(one.max_abs for one in verdicts) else 'equal'}: {total}", used
    reasons = (outcome for outcome in outcomes.values() if isinstance(outcome, str))
    if count == sum(reason.startswith(NOT_COMPARED) for reason in reasons):
        return f"{count_text(count)} of {total} could not be compared", used
    verb = "differs" if count == 1 else "differ"
    return f"{count_text(count)} of {total} {verb}; the first is '{printable(first, 80)}'", used


def _left_out(outcomes: Outcomes, rows: list[_Row]) -> str:
    hidden = sum(map(differs, outcomes.values())) - sum(row.differs for row in rows)
    more = len(outcomes) - len(rows)
    return f"{more:,} more keys are not listed; {hidden:,} of them differ" if more else ""


def collection_html(outcomes: Outcomes, style: Style) -> Markup:
    (headline, tolerance), first = _summary(outcomes), first_difference(outcomes)
    detail: str = ""
    if first is not None and isinstance(verdict := outcomes[first], Verdict):
        detail = verdict_html(verdict, style, HTML_LIMIT - _TABLE_LIMIT)
    parts = {"headline": headline, "tolerance": tolerance, "first": first, "detail": detail}

    def draw(allowance: int) -> str:
        rows = _rows(outcomes, allowance * 200 // HTML_LIMIT)
        return render("compare_keys.html", **parts, rows=rows, more=_left_out(outcomes, rows))

    return within_limit(draw)


def collection_text(outcomes: Outcomes) -> str:
    rows, first = _rows(outcomes, _MOST_LINES), first_difference(outcomes)
    lines, width = [_summary(outcomes)[0]], max((len(row.key) for row in rows), default=0)
    for row in rows:
        mark = ">" if row.is_first else "!" if row.differs else " "
        lines.append(f"{mark} {row.key:<{width}}  {row.cells[1]}")
    lines += filter(None, [_left_out(outcomes, rows)])
    if first is not None and isinstance(verdict := outcomes[first], Verdict):
        lines += ["", f"{printable(first, 80)}: {wording.verdict_text(verdict)}"]
    return "\n".join(lines)
