"""The HTML around a picture: the header above it, and the caption and the folds below."""

from collections.abc import Sequence

from markupsafe import Markup, escape

from ndviz.display import parts, theme
from ndviz.display.figure import Figure
from ndviz.display.header import Header, StatisticsLine
from ndviz.scene.legend import Swatch

_WARNING = "font-size:12px;margin:4px 0;padding:0 6px;border-left:3px solid #e5882a"


def framed(
    figure: Figure,
    title: str | None,
    header: Header,
    statistics: StatisticsLine | None = None,
    specials: Sequence[Swatch] = (),
    *,
    code: str = "",
    below: Markup = Markup(),  # noqa: B008
    edges: str = "",
    memory: str = "",
) -> Markup:
    """`code` selects what is drawn. The `edges` are unfolded if there is no picture."""
    folds = _listing("values", edges, not figure.html) + _listing("memory", memory, False)
    pieces = [
        parts.title(title),
        _header_html(header),
        _statistics_html(statistics, specials) if statistics else "",
        parts.code(code) if code else "",
        figure.html,
        parts.caption(figure.legend, figure.notes, figure.findings),
        below,
        f'<div style="display:flex;flex-wrap:wrap;gap:0 16px">{folds}</div>',
    ]
    return parts.view(lambda: "".join(pieces))


def _header_html(header: Header) -> str:
    items = [f"<b>{escape(header.dtype)}</b>", parts.shape(header.axes)]
    return parts.line(lambda: " ".join([*items, *map(parts.quiet, header.facts)]))


def _statistics_html(statistics: StatisticsLine, specials: Sequence[Swatch]) -> str:
    items = [""]
    if statistics.range:
        low, url, high = statistics.range
        of = f"{parts.quiet(statistics.of)} " if statistics.of else ""
        items = [
            f"<span>{of}{parts.figure(low)} {parts.histogram(url)} {parts.figure(high)}</span>"
        ]
    items += [
        f'<span title="{escape(value.exact)}">{parts.quiet(name)} {escape(value.text)}</span>'
        for name, value in statistics.moments
    ]
    items += [f"<span>{escape(statistics.zeros)}</span>"] if statistics.zeros else []
    items += [f'<b style="font-weight:600">{parts.swatch(mark)}</b>' for mark in specials]
    line = parts.line(lambda: " ".join(items))
    if not statistics.sampled:
        return line
    return f'{line}<div style="{_WARNING}">{escape(statistics.sampled)}</div>'


def _listing(label: str, text: str, is_open: bool) -> str:
    if not text:
        return ""
    inside = f'<pre style="{theme.LISTING}">{escape(text)}</pre>'
    return str(parts.fold(label, is_open, caller=lambda: inside))
