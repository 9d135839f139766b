"""The casts of many arrays, as a table in order of what they lose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts
from ndviz.analysis.dtypes.formats import Fate
from ndviz.core.formatting import brief, byte_size, count_text, counted, printable
from ndviz.display.dtypes.cast import CastView, loss_text
from ndviz.display.dtypes.errors import error_text
from ndviz.display.markup import HTML_LIMIT, render, within_limit

_MAX_LINES = 40
_MAX_ROWS = 200
_BAR = 120


def ranked(views: Mapping[str, CastView]) -> dict[str, CastView]:
    """A value with no counterpart is worse than any error."""

    def loss(key: str) -> tuple[bool, float]:
        return bool(views[key].left_out), views[key].counts.norms.rel_error

    return {key: views[key] for key in sorted(views, key=loss, reverse=True)}


def _harm(view: CastView) -> str:
    if view.counts.vanishes:
        return "every value becomes 0"
    counts = view.counts.counts
    return ", ".join(f"{count_text(counts[f])} {f.name}" for f in Fate if f > 1 and counts[f])


def ranking_view(
    views: Mapping[str, CastView],
    skipped: Mapping[str, str],
    target: np.dtype[Any],
    total: CastCounts,
) -> tuple[str, str]:
    """The HTML and the text. `views` are `ranked`."""
    before, after = (sum(view.sizes[side] for view in views.values()) for side in (0, 1))
    title = f"{counted(len(views), 'array')} → {target.name}"
    memory = f"{byte_size(before)} → {byte_size(after)}{' if packed' * (width_of(target) < 8)}"
    loss = loss_text(total, sum(view.left_out for view in views.values()))
    largest = max((view.counts.norms.rel_error for view in views.values()), default=0) or 1
    rows = [
        {
            "key": printable(key, 80),
            "shape": view.shape,
            "error": error_text(view.counts.norms.rel_error),
            "bar": round(_BAR * min(1, view.counts.norms.rel_error / largest)),
            "largest": brief(view.counts.worst.value) if view.counts.worst else "0",
            "harm": _harm(view),
        }
        for key, view in views.items()
    ]

    def notes(listed: int) -> list[str]:
        more = [f"{counted(len(rows) - listed, 'more array')} lose less"] * (len(rows) > listed)
        reasons = [
            f"{printable(key, 80)} is left out: {printable(why)}" for key, why in skipped.items()
        ]
        return more + reasons[:5] + [f"and {len(reasons) - 5:,} more"] * (len(reasons) > 5)

    def draw(allowance: int) -> str:
        listed = rows[: allowance * _MAX_ROWS // HTML_LIMIT]
        parts = {"title": title, "memory": memory, "loss": loss, "notes": notes(len(listed))}
        return render("cast_ranking.html", **parts, rows=listed)

    width = max((len(str(row["key"])) for row in rows[:_MAX_LINES]), default=0)
    lines = [f"{row['key']:<{width}}  {row['error']:<7}  {row['harm']}".rstrip() for row in rows]
    text = [f"{title}  {memory}", loss, *lines[:_MAX_LINES], *notes(_MAX_LINES)]
    return str(within_limit(draw)), "\n".join(filter(None, text))
