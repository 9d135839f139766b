"""Pieces of every static view, for Python and the templates alike. Each escapes its texts.

They are not macros, and give plain strings: either way would slow a small picture by much.
"""

from collections.abc import Callable, Iterable, Sequence
from html import escape

from ndviz.core.formatting import printable
from ndviz.display import theme
from ndviz.display.header import Rounded
from ndviz.display.png import colour_bar
from ndviz.scene.legend import Legend, Swatch

Caller = Callable[[], str]
"""Gives the HTML that goes inside, as a template's `call` block does."""


def view(caller: Caller) -> str:
    return f'<div class="ndviz mathjax_ignore" style="{theme.VIEW}">{caller()}</div>'


def line(caller: Caller) -> str:
    """A row of items that wraps in a narrow page."""
    return f'<div style="{theme.FLOW}">{caller()}</div>'


def fold(label: str, is_open: bool = False, *, caller: Caller) -> str:
    summary = f'<summary style="cursor:pointer;{theme.QUIET}">{escape(label)}</summary>'
    opening = f'<details{" open" if is_open else ""} style="{theme.FOLD}">'
    return f"{opening}{summary}{caller()}</details>"


def title(text: str | None) -> str:
    if not text:
        return ""
    return f'<div style="font-size:14px"><b>{escape(printable(text))}</b></div>'


def code(text: str) -> str:
    style = f"{theme.MONO};margin-top:4px;white-space:pre-wrap"
    return f'<div style="{style}">{escape(text)}</div>'


def quiet(text: str) -> str:
    return f'<span style="{theme.QUIET}">{escape(text)}</span>'


def axis(text: str, number: int) -> str:
    colour = theme.accent(number)
    style = f"padding:0 3px;background:{colour}26;border-bottom:2px solid {colour}"
    return f'<span style="{style}">{escape(text)}</span>'


def shape(texts: Sequence[str]) -> str:
    axes = ", ".join([axis(text, number) for number, text in enumerate(texts)])
    return f"<span>({axes}{',' if len(texts) == 1 and texts[0].isdigit() else ''})</span>"


def swatch(item: Swatch) -> str:
    style = f"color:{item.colour};font-size:15px;line-height:1;text-shadow:0 0 1px #808080"
    return f'<span><span style="{style}">■</span> {escape(item.text)}</span>'


def figure(value: Rounded) -> str:
    return f'<span title="{escape(value.exact)}">{escape(value.text)}</span>'


def histogram(url: str) -> str:
    style = "display:inline;vertical-align:-2px;margin:0"
    return f'<img src="{url}" width="72" height="16" alt="histogram" style="{style}">'


def legend(key: Legend) -> str:
    name = escape(key.name)
    head = f"<span>{name}</span>" if name else ""
    if key.cmap:
        size = f'width="{48 if name else 96}" height="9"'
        style = "display:inline;height:9px;margin:0;border-radius:2px"
        bar = f'<img src="{colour_bar(key.cmap)}" {size} alt="to" style="{style}">'
        head = (
            f"<span>{name}{': ' if name else ''}{escape(key.low)} {bar} {escape(key.high)}</span>"
        )
    more = ["…"] if key.has_more else []
    return " ".join([head, *map(swatch, key.swatches), *more, *map(legend, key.others)])


def findings(texts: Iterable[str]) -> str:
    return "".join([f' <b style="font-weight:600">{escape(text)}</b>' for text in texts])


def caption(key: Legend | None, notes: Sequence[str], rare: Sequence[str] = ()) -> str:
    if not (key or notes or rare):
        return ""
    inside = f"{legend(key) if key else ''}{findings(rare) if rare else ''}"
    inside += f" {quiet(' · '.join(notes))}" if notes else ""
    style = "display:flex;flex-wrap:wrap;gap:0 14px;margin:4px 0;font-size:12px"
    return f'<div style="{style}">{inside}</div>'
