"""Puts together the view of two arrays."""

from dataclasses import replace

from markupsafe import Markup

from ndviz.analysis.comparison.verdict import Verdict
from ndviz.display.comparison import wording
from ndviz.display.comparison.charts import error_histogram
from ndviz.display.comparison.panels import PairPictures, Panels, panels_apart, quarter_view
from ndviz.display.comparison.regions import overlap_text
from ndviz.display.header import header_of
from ndviz.display.markup import HTML_LIMIT, render, within_limit
from ndviz.scene.checks import Style
from ndviz.scene.defaults import open_view

_CHANGED = "the arrays have changed since they were compared, so they are not drawn: compare again"


def verdict_html(verdict: Verdict, style: Style, plain: bool, limit: int = HTML_LIMIT) -> Markup:
    sides = {"actual": verdict.actual, "expected": verdict.expected}
    pictures, columns = None, 2
    if verdict.found and verdict.actual.size:
        labels = {**verdict.expected.labels, **verdict.actual.labels}
        view = open_view(verdict.actual, names=wording.names_of(verdict), **style.keywords)
        view, columns = quarter_view(replace(view, labels=labels))
        notable = [example.index for example in verdict.examples]
        pictures = PairPictures(view, verdict.actual, verdict.expected, verdict.tolerance, notable)
    is_current = bool(pictures and verdict.found and pictures.agrees_with(verdict.found))
    histogram = None
    # The size of an error in a label means nothing.
    if is_current and not plain and not overlap_text(verdict):
        histogram = error_histogram(verdict)

    def draw(allowance: int) -> str:
        if not verdict.found:
            panels = panels_apart(sides, style.width, style.cmap, allowance - 10_000)
        elif pictures and is_current:
            panels = pictures.panels(allowance - 15_000)
        else:
            panels = Panels([], [_CHANGED] if pictures else [])
        return render(
            "compare.html",
            close=verdict.close,
            headline=wording.headline(verdict),
            tolerance="" if plain else wording.tolerance_text(verdict),
            headers={role: header_of(side, side.names) for role, side in sides.items()},
            distance="" if plain else wording.distance_text(verdict),
            hints=verdict.hints,
            histogram=histogram,
            remarks=list(wording.remarks(verdict, plain)),
            panels=panels,
            columns=columns,
            rows=wording.example_rows(verdict, plain),
        )

    return Markup(within_limit(draw, limit))
