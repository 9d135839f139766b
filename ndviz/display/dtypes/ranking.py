"""The report on the cast of many arrays: a table, with the array that loses most at the top."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts
from ndviz.analysis.dtypes.formats import Fate
from ndviz.core.formatting import brief, byte_size, count_text, counted, printable
from ndviz.display.budget import HTML_LIMIT
from ndviz.display.dtypes.cast import FATE_WORDS, CastView, loss_text
from ndviz.display.markup import render, within_limit
from ndviz.display.relative_error import error_text

_MAX_TEXT_ROWS = 40
_MAX_HTML_ROWS = 200
_MAX_SKIPPED = 5
_MAX_BAR_WIDTH = 120
_FAR_ABOVE = 10


class _RankingRow(NamedTuple):
    key: str
    shape: str
    rel_error: str
    bar_width: int
    max_error: str
    lost: str


def ranked(views: Mapping[str, CastView]) -> dict[str, CastView]:
    """Sort by loss. A value that cannot be stored is worse than any error."""

    def loss(key: str) -> tuple[bool, float]:
        return bool(views[key].unstorable), views[key].counts.norms.rel_error

    return {key: views[key] for key in sorted(views, key=loss, reverse=True)}


def ranking_view(
    views: Mapping[str, CastView],
    skipped: Mapping[str, str],
    target: np.dtype[Any],
    total: CastCounts,
) -> tuple[str, str]:
    """Return the HTML and the text. `views` must be `ranked`."""
    title = f"{counted(len(views), 'array')} → {target.name}"
    before = sum(view.bytes_before for view in views.values())
    after = sum(view.bytes_after for view in views.values())
    memory = f"{byte_size(before)} → {byte_size(after)}"
    if width_of(target) < 8:
        memory += " if packed"
    loss = loss_text(total, sum(view.unstorable for view in views.values()))
    loss += _worst_array_text(views, total)
    max_rel_error = max((view.counts.norms.rel_error for view in views.values()), default=0) or 1
    rows = [_row(key, view, max_rel_error) for key, view in views.items()]

    def draw(allowance: int) -> str:
        listed = rows[: allowance * _MAX_HTML_ROWS // HTML_LIMIT]
        notes = _notes(len(rows) - len(listed), skipped)
        return render(
            "cast_ranking.html", title=title, memory=memory, loss=loss, notes=notes, rows=listed
        )

    listed = rows[:_MAX_TEXT_ROWS]
    key_width = max((len(row.key) for row in listed), default=0)
    lines = [f"{title}  {memory}", loss]
    for row in listed:
        line = f"{row.key:<{key_width}}  relative error {row.rel_error:<7}  {row.lost}"
        lines.append(line.rstrip())
    lines += _notes(len(rows) - len(listed), skipped)
    return str(within_limit(draw)), "\n".join(filter(None, lines))


def _worst_array_text(views: Mapping[str, CastView], total: CastCounts) -> str:
    """Name an array whose error is far above the overall one, which large arrays dominate."""
    errors = {key: view.counts.norms.rel_error for key, view in views.items()}
    worst = max(errors, key=errors.__getitem__, default=None)
    if worst is None or not errors[worst] > _FAR_ABOVE * total.norms.rel_error:
        return ""
    return f" But {printable(worst, 80)!r} has a relative error of {error_text(errors[worst])}."


def _row(key: str, view: CastView, max_rel_error: float) -> _RankingRow:
    counts = view.counts
    return _RankingRow(
        printable(key, 80),
        view.shape,
        error_text(counts.norms.rel_error),
        bar_width=round(_MAX_BAR_WIDTH * min(1, counts.norms.rel_error / max_rel_error)),
        max_error=brief(counts.worst.value) if counts.worst else "0",
        lost=_lost_values(counts),
    )


def _lost_values(counts: CastCounts) -> str:
    if counts.vanishes:
        return "Every value becomes 0."
    lost = [fate for fate in Fate if fate > Fate.rounded and counts.counts[fate]]
    return ", ".join(f"{count_text(counts.counts[fate])} {FATE_WORDS[fate]}" for fate in lost)


def _notes(unlisted: int, skipped: Mapping[str, str]) -> list[str]:
    notes = []
    if unlisted:
        notes.append(f"The table leaves out the {counted(unlisted, 'array')} with the least loss.")
    for key, reason in list(skipped.items())[:_MAX_SKIPPED]:
        notes.append(f"{printable(key, 80)} is left out: {printable(reason).removesuffix('.')}.")
    if len(skipped) > _MAX_SKIPPED:
        notes.append(f"In all, {len(skipped):,} members are left out.")
    return notes
