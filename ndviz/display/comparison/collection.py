"""The view of two collections: where they part, a table of keys, and one pair drawn."""

from dataclasses import dataclass

from markupsafe import Markup

from ndviz.analysis.comparison.keys import NOT_COMPARED, Keys, differs
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import brief, count_text, counted, printable, shape_text
from ndviz.display.comparison import wording
from ndviz.display.comparison.charts import key_plot
from ndviz.display.comparison.view import verdict_html
from ndviz.display.dtypes.errors import error_text
from ndviz.display.markup import HTML_LIMIT, render, within_limit
from ndviz.scene.checks import Style

_TABLE_LIMIT = 55_000
_MAX_LINES = 40
_MAX_RENAMED = 12


@dataclass(frozen=True, slots=True)
class _Row:
    key: str
    differs: bool
    is_serious: bool
    """It differs, and by more than rounding."""
    is_lead: bool
    cells: tuple[str, str, str, str, str]
    """The shape, the outcome, the relative error, the largest difference and the most ULP."""


def _row(keys: Keys, key: str) -> _Row:
    outcome = keys.outcomes[key]
    name = printable(key, 80)
    is_lead = key == keys.lead and not keys.noise
    if pair := keys.paired.get(key):
        words = f"is {pair.expression}" if key == pair.actual_key else f"became {pair.actual_key}"
        if key in keys.odd:
            words += f", not {keys.odd[key]}"
        return _Row(name, True, key in keys.odd, is_lead, ("", printable(words, 120), "", "", ""))
    if isinstance(outcome, str):
        return _Row(name, True, True, is_lead, ("", printable(outcome, 120), "", "", ""))
    shapes = dict.fromkeys(shape_text(x.shape) for x in (outcome.actual, outcome.expected))
    is_noise = not outcome.close and outcome.is_only_rounding
    words = wording.headline(outcome)
    if is_noise:
        words = "may be rounding" if outcome.allowance.doubt else "only rounding"
    cells = (
        printable(" against ".join(shapes), 80),
        "; ".join((words, *wording.meaning_notes(outcome))),
        error_text(outcome.rel_error) if outcome.rel_error else "",
        "" if outcome.max_abs is None else brief(outcome.max_abs),
        wording.ulp_text(outcome.max_ulp),
    )
    return _Row(name, not outcome.close, not (outcome.close or is_noise), is_lead, cells)


def _rows(keys: Keys, most: int) -> list[_Row]:
    """Keys that differ are the last to be left out, and of those the ones around the lead."""
    names = list(keys.outcomes)
    lead = 0 if keys.lead is None else names.index(keys.lead)
    kept = sorted(
        range(len(names)), key=lambda n: (not differs(keys.outcomes[names[n]]), abs(n - lead))
    )
    return [_row(keys, names[number]) for number in sorted(kept[:most])]


def _headline(keys: Keys) -> str:
    outcomes, verdicts = keys.outcomes.values(), keys.verdicts.values()
    count, total = sum(map(differs, outcomes)), counted(len(outcomes), "key")
    if keys.first is None:
        nans = sum(one.measured.nans for one in verdicts if one.measured)
        words = f"{'close' if any(one.max_abs for one in verdicts) else 'equal'}: {total}"
        return words + wording.nan_text(nans, sum(one.actual.size for one in verdicts))
    if count == sum(one.startswith(NOT_COMPARED) for one in outcomes if isinstance(one, str)):
        return f"{count_text(count)} of {total} could not be compared"
    words = f"{count_text(count)} of {total} {'differs' if count == 1 else 'differ'}"
    if keys.noise:
        return f"{words}, only by rounding"
    if keys.lead in keys.odd:
        return f"{words}; '{printable(keys.lead, 80)}' is not arranged like the others"
    if count == 2 * len(keys.renamed):
        return f"{words}, in their names"
    where = "they part at" if _role(keys) == "diverges" else "the first is"
    return f"{words}; {where} '{printable(keys.lead, 80)}'"


def _role(keys: Keys) -> str:
    """Why the lead is marked."""
    if keys.lead in keys.odd:
        return "odd one out"
    return "diverges" if keys.lead == keys.diverges != keys.first else "first"


def _tolerances(keys: Keys) -> str:
    used = dict.fromkeys(filter(None, map(wording.tolerance_text, keys.verdicts.values())))
    return "; ".join(used) if len(used) <= 3 else "each key has a tolerance of its own"


def _hint(keys: Keys) -> str:
    """About the whole. The lead's own stand with its picture."""
    if keys.noise:
        return keys.noise.text
    if keys.lead in keys.odd:
        usual = f"{keys.lead} should probably be {keys.odd[keys.lead]}"
        return f"most keys of this kind are arranged in another way: {usual}"
    failed = (one for one in keys.verdicts.values() if not one.close)
    has_drifted = any(not one.is_rounding for one in failed) and keys.diverges is None
    return "no key stands out: the error grows as rounding adds up" if has_drifted else ""


def _renamed(keys: Keys) -> list[str]:
    claims = [hint.text.partition(": ")[2] for hint in keys.renamed[:_MAX_RENAMED]]
    more = len(keys.renamed) - len(claims)
    return claims + [f"and {count_text(more)} more, in .hints"] * (more > 0)


def _detailed(keys: Keys) -> Verdict | None:
    """Where all is rounding, the first key's own advice would not pass the others."""
    return None if keys.noise else keys.lead_verdict


def _left_out(keys: Keys, rows: list[_Row]) -> str:
    hidden = sum(map(differs, keys.outcomes.values())) - sum(row.differs for row in rows)
    more = len(keys.outcomes) - len(rows)
    return f"{more:,} more keys are not listed; {hidden:,} of them differ" if more else ""


def collection_html(keys: Keys, style: Style, plain: bool) -> Markup:
    verdict = _detailed(keys)
    parts = {
        "close": keys.first is None,
        "headline": _headline(keys),
        "plain": plain,
        "tolerance": "" if plain else _tolerances(keys),
        "hint": _hint(keys),
        "renamed": _renamed(keys),
        "plot": None if plain else key_plot(keys, max(200, style.width - 60)),
        "lead": keys.lead,
        "role": _role(keys),
        "detail": verdict and verdict_html(verdict, style, plain, HTML_LIMIT - _TABLE_LIMIT),
    }

    def draw(allowance: int) -> str:
        rows = _rows(keys, allowance * 200 // HTML_LIMIT)
        return render("compare_keys.html", **parts, rows=rows, more=_left_out(keys, rows))

    return Markup(within_limit(draw))


def collection_text(keys: Keys, plain: bool) -> str:
    rows = _rows(keys, _MAX_LINES)
    hints = [_hint(keys), *(f"the keys differ in name: {claim}" for claim in _renamed(keys))]
    lines = [_headline(keys), *(f"hint: {printable(text, 600)}" for text in hints if text)]
    width = max((len(row.key) for row in rows), default=0)
    for row in rows:
        mark = ">" if row.is_lead else "!" if row.is_serious else "~" if row.differs else " "
        error = f", relative error {row.cells[2]}" if row.cells[2] and not plain else ""
        lines.append(f"{mark} {row.key:<{width}}  {row.cells[1]}{error}")
    lines += filter(None, [_left_out(keys, rows)])
    if verdict := _detailed(keys):
        lines += ["", f"{printable(keys.lead, 80)}: {wording.verdict_text(verdict, plain)}"]
    return "\n".join(lines)
