"""The report on two collections: where they diverge, a table of the keys, and one key drawn."""

from dataclasses import dataclass

from markupsafe import Markup

from ndviz.analysis.comparison.keys import Keys, NotCompared, differs
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import brief, count_text, counted, printable, shape_text
from ndviz.core.phrases import verb
from ndviz.display.budget import HTML_LIMIT
from ndviz.display.comparison import wording
from ndviz.display.comparison.charts import error_by_key_chart
from ndviz.display.comparison.view import verdict_html
from ndviz.display.markup import render, within_limit
from ndviz.display.relative_error import error_text
from ndviz.scene.checks import Style

_TABLE_BYTES = 55_000
_MAX_HTML_ROWS = 200
_MAX_TEXT_ROWS = 40
_MAX_RENAMED = 12
_MAX_LISTED_TOLERANCES = 3


@dataclass(frozen=True, slots=True)
class _KeyRow:
    key: str
    outcome: str
    differs: bool
    is_serious: bool
    """The key differs by more than rounding or a change of name."""
    is_highlighted: bool
    shape: str = ""
    rel_error: str = ""
    max_error: str = ""
    max_ulp: str = ""

    @property
    def text_mark(self) -> str:
        if self.is_highlighted:
            return ">"
        if self.is_serious:
            return "!"
        if self.differs:
            return "~"
        return " "


def _row(keys: Keys, key: str) -> _KeyRow:
    outcome = keys.outcomes[key]
    name = printable(key, 80)
    is_highlighted = key == keys.highlighted and not keys.noise_hint
    if key in keys.renaming_of:
        words = printable(_renaming_text(keys, key), 160)
        return _KeyRow(name, words, True, key in keys.odd_ones_out, is_highlighted)
    if isinstance(outcome, str):
        return _KeyRow(
            name, printable(outcome[0].upper() + outcome[1:], 160), True, True, is_highlighted
        )

    is_rounding = not outcome.close and outcome.is_only_rounding
    words = wording.headline(outcome)
    if is_rounding:
        if outcome.allowance.doubt:
            words = "May be rounding"
        else:
            words = "Only rounding"
    remarks = wording.metadata_remarks(outcome)
    if remarks:
        words = f"{words}. {' '.join(remarks)}"
    shapes = dict.fromkeys(shape_text(side.shape) for side in (outcome.actual, outcome.expected))
    return _KeyRow(
        name,
        words,
        differs=not outcome.close,
        is_serious=not (outcome.close or is_rounding),
        is_highlighted=is_highlighted,
        shape=printable(" and ".join(shapes), 80),
        rel_error=error_text(outcome.rel_error) if outcome.rel_error else "",
        max_error="" if outcome.max_abs is None else brief(outcome.max_abs),
        max_ulp=wording.ulp_text(outcome.max_ulp),
    )


def _renaming_text(keys: Keys, key: str) -> str:
    renaming = keys.renaming_of[key]
    if key != renaming.actual_key:
        return f"Called {renaming.actual_key} in actual"
    if key in keys.odd_ones_out:
        return f"Equal to {renaming.expression}, but should probably be {keys.odd_ones_out[key]}"
    return f"Equal to {renaming.expression} of expected"


def _rows(keys: Keys, max_rows: int) -> list[_KeyRow]:
    """Return the rows in order. Keys that differ are kept first, nearest the highlighted one."""
    names = list(keys.outcomes)
    centre = 0
    if keys.highlighted is not None:
        centre = names.index(keys.highlighted)

    def priority(position: int) -> tuple[bool, int]:
        return not differs(keys.outcomes[names[position]]), abs(position - centre)

    kept = sorted(range(len(names)), key=priority)[:max_rows]
    return [_row(keys, names[position]) for position in sorted(kept)]


def _headline(keys: Keys) -> str:
    if keys.first is None:
        return _passing_headline(keys)
    outcomes = keys.outcomes.values()
    count = sum(map(differs, outcomes))
    share = f"{count_text(count)} of {counted(len(outcomes), 'key')}"
    if count == sum(isinstance(outcome, NotCompared) for outcome in outcomes):
        return f"{share} could not be compared"
    start = f"{share} {verb(count, 'differs', 'differ')}"
    highlighted = f"'{printable(keys.highlighted, 80)}'"
    if keys.noise_hint:
        return f"{start}, but only by rounding"
    if keys.highlighted in keys.odd_ones_out:
        return f"{start}. {highlighted} is not arranged like the others"
    if count == 2 * len(keys.renamings):
        return f"{start}, but only in their names"
    if _diverges_after_first(keys):
        return f"{start}. The first that differs by more than rounding is {highlighted}"
    return f"{start}. The first is {highlighted}"


def _passing_headline(keys: Keys) -> str:
    verdicts = keys.verdicts.values()
    if any(verdict.max_abs for verdict in verdicts):
        how = "close"
    else:
        how = "equal"
    nans = sum(verdict.differences.nans for verdict in verdicts if verdict.differences)
    size = sum(verdict.actual.size for verdict in verdicts)
    return wording.all_match_text(len(keys.outcomes), "key", how) + wording.nan_clause(nans, size)


def _diverges_after_first(keys: Keys) -> bool:
    return keys.highlighted == keys.diverges and keys.diverges != keys.first


def _highlight_label(keys: Keys) -> str:
    if keys.highlighted in keys.odd_ones_out:
        return "not like the others"
    if _diverges_after_first(keys):
        return "first large error"
    return "first difference"


def _tolerances(keys: Keys) -> str:
    used = dict.fromkeys(filter(None, map(wording.tolerance_text, keys.verdicts.values())))
    if len(used) > _MAX_LISTED_TOLERANCES:
        return "Each key has its own tolerance."
    if not used:
        return ""
    return f"Tolerance: {'; '.join(used)}"


def _overall_hint(keys: Keys) -> tuple[str, str]:
    """Return a sentence about all the keys, and the code in it. A key's own hints come later."""
    if keys.noise_hint:
        return keys.noise_hint.text, keys.noise_hint.expression
    if keys.highlighted in keys.odd_ones_out:
        usual = keys.odd_ones_out[keys.highlighted]
        reason = "Most keys of this kind are arranged in another way"
        return f"{reason}: {keys.highlighted} should probably be {usual}", usual
    failed = [verdict for verdict in keys.verdicts.values() if not verdict.close]
    if keys.diverges is None and not all(verdict.is_rounding for verdict in failed):
        return "No key has a sudden error. The error grows slowly, as rounding errors add up.", ""
    return "", ""


def _renaming_lines(keys: Keys) -> list[str]:
    listed = keys.renamings[:_MAX_RENAMED]
    lines = [renaming.equation for renaming in listed]
    unlisted = len(keys.renamings) - len(listed)
    if unlisted:
        lines.append(f"and {count_text(unlisted)} more, which .hints lists")
    return lines


def _drawn_verdict(keys: Keys) -> Verdict | None:
    # If all is rounding, the tolerance that one key's report names might not pass the others.
    if keys.noise_hint:
        return None
    return keys.highlighted_verdict


def _unlisted_note(keys: Keys, rows: list[_KeyRow]) -> str:
    unlisted = len(keys.outcomes) - len(rows)
    if not unlisted:
        return ""
    differing = sum(map(differs, keys.outcomes.values())) - sum(row.differs for row in rows)
    return (
        f"The table leaves out {counted(unlisted, 'key')}, "
        f"of which {count_text(differing)} {verb(differing, 'differs', 'differ')}."
    )


def collection_html(keys: Keys, style: Style, plain: bool) -> Markup:
    detail = None
    if verdict := _drawn_verdict(keys):
        detail = verdict_html(verdict, style, plain, HTML_LIMIT - _TABLE_BYTES)
    chart = None
    if not plain:
        chart = error_by_key_chart(keys, max(200, style.width - 60))
    hint, hint_code = _overall_hint(keys)

    def draw(allowance: int) -> str:
        rows = _rows(keys, allowance * _MAX_HTML_ROWS // HTML_LIMIT)
        return render(
            "compare_keys.html",
            close=keys.first is None,
            headline=_headline(keys),
            plain=plain,
            tolerance=_tolerances(keys),
            hint=hint,
            hint_code=hint_code,
            renamings=_renaming_lines(keys),
            chart=chart,
            highlighted=keys.highlighted,
            highlight_label=_highlight_label(keys),
            detail=detail,
            rows=rows,
            unlisted=_unlisted_note(keys, rows),
        )

    return Markup(within_limit(draw))


def collection_text(keys: Keys, plain: bool) -> str:
    lines = [_headline(keys)]
    hint, _ = _overall_hint(keys)
    if hint:
        lines.append(f"Hint: {printable(hint, 600)}")
    for line in _renaming_lines(keys):
        lines.append(f"Hint: The keys have different names: {printable(line, 600)}")

    rows = _rows(keys, _MAX_TEXT_ROWS)
    key_width = max((len(row.key) for row in rows), default=0)
    for row in rows:
        line = f"{row.text_mark} {row.key:<{key_width}}  {row.outcome}"
        if row.rel_error and not plain:
            line += f"  (relative error {row.rel_error})"
        lines.append(line)
    if unlisted := _unlisted_note(keys, rows):
        lines.append(unlisted)
    if verdict := _drawn_verdict(keys):
        lines += ["", f"{printable(keys.highlighted, 80)}: {wording.verdict_text(verdict, plain)}"]
    return "\n".join(lines)
