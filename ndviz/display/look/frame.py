"""The HTML around a picture: the header above it, and the caption and the folds below."""

from html import escape

from ndviz.display import parts, theme
from ndviz.display.figure import Figure
from ndviz.display.header import Header, StatisticsLine
from ndviz.scene.legend import special_swatches
from ndviz.scene.palettes import Palette

_WARNING = "font-size:12px;margin:4px 0;padding:0 6px;border-left:3px solid #e5882a"


def framed(
    figure: Figure,
    title: str | None,
    header: Header,
    statistics: StatisticsLine | None = None,
    colours: Palette | None = None,
    *,
    code: str = "",
    below: str = "",
    edges: str = "",
    memory: str = "",
) -> str:
    """`code` selects what is drawn, and `below` is HTML. With no picture, `edges` are unfolded."""
    folds = _listing("values", edges, not figure.html) + _listing("memory", memory, False)
    pieces = [
        parts.title(title),
        _header_html(header),
        _statistics_html(statistics, colours) if statistics and colours else "",
        parts.code(code) if code else "",
        figure.html,
        parts.caption(figure.legend, figure.notes, figure.findings),
        below,
        f'<div style="display:flex;flex-wrap:wrap;gap:0 16px">{folds}</div>',
    ]
    return parts.view(lambda: "".join(pieces))


def _header_html(header: Header) -> str:
    facts = " ".join(map(parts.quiet, header.facts))
    return parts.line(lambda: f"<b>{escape(header.dtype)}</b> {parts.shape(header.axes)} {facts}")


def _statistics_html(statistics: StatisticsLine, colours: Palette) -> str:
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
    specials = special_swatches(statistics.specials, colours)
    items += [f'<b style="font-weight:600">{parts.swatch(mark)}</b>' for mark in specials]
    line = parts.line(lambda: " ".join(items))
    if not statistics.sampled:
        return line
    return f'{line}<div style="{_WARNING}">{escape(statistics.sampled)}</div>'


def _listing(label: str, text: str, is_open: bool) -> str:
    if not text:
        return ""
    inside = f'<pre style="{theme.LISTING}">{escape(text)}</pre>'
    return parts.fold(label, is_open, caller=lambda: inside)
