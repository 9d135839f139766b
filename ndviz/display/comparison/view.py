"""The HTML report on two arrays."""

from dataclasses import replace

from markupsafe import Markup

from ndviz.analysis.comparison.verdict import Verdict
from ndviz.display.budget import HTML_LIMIT
from ndviz.display.comparison import wording
from ndviz.display.comparison.charts import error_histogram
from ndviz.display.comparison.panels import PairPictures, Panels, quarter_view, separate_panels
from ndviz.display.comparison.regions import overlap_text
from ndviz.display.header import header_of
from ndviz.display.markup import render, within_limit
from ndviz.scene.checks import Style
from ndviz.scene.defaults import open_view

_CHANGED = "The arrays have changed since they were compared, so they are not drawn. Compare again."
_TEXT_BYTES = 10_000
_HISTOGRAM_BYTES = 5_000


def verdict_html(verdict: Verdict, style: Style, plain: bool, limit: int = HTML_LIMIT) -> Markup:
    sides = {"actual": verdict.actual, "expected": verdict.expected}
    pictures = None
    columns = 2
    notes = []
    if verdict.differences and verdict.actual.size:
        pictures, columns = _pair_pictures(verdict, style)
        if not pictures.agrees_with(verdict.differences):
            pictures = None
            notes = [_CHANGED]
    histogram = None
    # Labels get no histogram, because the size of an error in a label means nothing.
    if pictures and not plain and not overlap_text(verdict):
        histogram = error_histogram(verdict)

    def draw(allowance: int) -> str:
        if not verdict.differences:
            panels = separate_panels(sides, style.width, style.cmap, allowance - _TEXT_BYTES)
        elif pictures:
            panels = pictures.panels(allowance - _TEXT_BYTES - _HISTOGRAM_BYTES)
        else:
            panels = Panels([], notes)
        return render(
            "compare.html",
            close=verdict.close,
            plain=plain,
            headline=wording.headline(verdict),
            tolerance=wording.tolerance_text(verdict),
            headers={role: header_of(side, side.names) for role, side in sides.items()},
            distance=wording.distance_text(verdict),
            hints=verdict.hints,
            histogram=histogram,
            remarks=list(wording.remarks(verdict, plain)),
            panels=panels,
            columns=columns,
            rows=wording.example_rows(verdict, plain),
        )

    return Markup(within_limit(draw, limit))


def _pair_pictures(verdict: Verdict, style: Style) -> tuple[PairPictures, int]:
    """Return the pictures, and how many of them go in a row."""
    labels = {**verdict.expected.labels, **verdict.actual.labels}
    view = open_view(verdict.actual, names=wording.names_of(verdict), **style.keywords)
    view, columns = quarter_view(replace(view, labels=labels))
    notable = [example.index for example in verdict.examples]
    return PairPictures(view, verdict.actual, verdict.expected, verdict.tolerance, notable), columns
