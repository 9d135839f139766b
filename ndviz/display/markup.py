"""HTML from templates. Everything is escaped unless it is already `Markup`."""

import re
from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from inspect import getmembers, isfunction
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ndviz.core import formatting
from ndviz.display import parts, theme
from ndviz.display.png import colour_bar

Html = TypeVar("Html", bound=str)

HTML_LIMIT = 138_000
TEXT_LIMIT = 10_000
"""Bytes that a view may add to a notebook, as HTML and as text: under 150 kB in all."""
_MIN_ALLOWANCE = 4000
# A module's imports of its neighbours, its exports but the default, and its comments.
_MODULE_SYNTAX = re.compile(
    r'^import [^;]*? from "\.[^"]*";$|^export (?!default)|^ */\*.*?\*/|^ *//[^\n]*$',
    re.MULTILINE | re.DOTALL,
)


class _CompactLoader(PackageLoader):
    """Drops the templates' line breaks and indents, which every saved notebook would keep."""

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Any]:
        source, path, is_current = super().get_source(environment, template)
        # The theme's constants need no escaping, so they are filled in once, not at each use.
        source = re.sub(r"{{ theme\.([A-Z]+) }}", lambda found: getattr(theme, found[1]), source)
        return re.sub(r"\n\s*", "", source), path, is_current


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=_CompactLoader("ndviz.display"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.globals |= {"parts": _parts_as_markup(), "theme": theme}
    environment.filters |= {
        "colour_bar": colour_bar,
        "count": formatting.count_text,
        "identity": id,
        "index": formatting.index_text,
        "printable": formatting.printable,
    }
    return environment


def _parts_as_markup() -> dict[str, Callable[..., Markup]]:
    def as_markup(part: Callable[..., str], /, *arguments: Any, **keywords: Any) -> Markup:
        return Markup(part(*arguments, **keywords))

    return {name: partial(as_markup, part) for name, part in getmembers(parts, isfunction)}


def render(template: str, **values: Any) -> Markup:
    """Fill a file of `templates/`."""
    return Markup(_environment().get_template(template).render(values))


def page(body: str, title: str) -> str:
    """A whole document around a view's HTML, light or dark as the reader's system is."""
    return str(render("page.html", body=Markup(body), title=title))


def within_limit(draw: Callable[[int], Html], limit: int = HTML_LIMIT) -> Html:
    """The HTML that `draw` makes with an allowance of bytes, which is cut until it fits."""
    allowance = limit
    while True:
        html = draw(allowance)
        size = 4 * len(html)  # At most.
        if size > limit:
            encoded = html.encode()
            size = len(encoded) + encoded.count(b'"')  # A notebook escapes each quote.
        if size <= limit or allowance <= _MIN_ALLOWANCE:
            return html
        allowance = int(allowance * min(0.9, max(0.5, limit / size)))


def shortened(text: str) -> str:
    """The text form of a view, cut to its limit."""
    cut = text.encode()[:TEXT_LIMIT].decode(errors="ignore")
    return text if cut == text else f"{cut}\n…"


@cache
def bundle(*paths: str) -> str:
    """Stylesheets or ES modules of the package as one compact text, each after those it imports.

    Modules come to share one scope, so their top-level names must differ.
    """
    texts = (files("ndviz").joinpath(path).read_text(encoding="utf-8") for path in paths)
    return re.sub(r"\n\s+", "\n", _MODULE_SYNTAX.sub("", "\n".join(texts))).strip()
