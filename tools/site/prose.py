"""Markdown and code as HTML, much as a git host shows them."""

import re
from collections import Counter
from collections.abc import Callable

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

Relink = Callable[[str], str | None]
"""Gives the address in the site for one in the repository, or None if it has no such place."""


def highlighted(code: str, language: str, _attributes: str = "") -> Markup:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return escape(code)
    return Markup(highlight(code, lexer, HtmlFormatter(nowrap=True)))


_MARKDOWN = MarkdownIt("commonmark", {"highlight": lambda *args: str(highlighted(*args))})
_MARKDOWN.enable(["table", "strikethrough"])


class Prose:
    """Renders the Markdown of one page, which may come in several pieces."""

    def __init__(self, relink: Relink) -> None:
        self._relink = relink
        self._anchors: Counter[str] = Counter()

    def __call__(self, text: str) -> Markup:
        soup = BeautifulSoup(_MARKDOWN.render(text), "html.parser")
        for heading in soup.select("h1, h2, h3, h4, h5, h6"):
            heading["id"] = self._anchor(heading.get_text())
        for attribute in ("href", "src", "srcset"):
            for element in soup.select(f"[{attribute}]"):
                if address := self._relink(str(element[attribute])):
                    element[attribute] = address
                else:
                    element.unwrap()
        for wide in soup.select("pre, table"):
            wide["tabindex"] = "0"  # So that the keyboard can scroll it.
        return Markup(str(soup))

    def _anchor(self, heading: str) -> str:
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = self._anchors[anchor]
        self._anchors[anchor] += 1
        return f"{anchor}-{repeats}" if repeats else anchor
