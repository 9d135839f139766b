"""HTML from templates. Everything is escaped unless it is already `Markup`."""

import re
from collections.abc import MutableMapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ndviz.display import theme
from ndviz.scene import text

HTML_LIMIT = 150_000
"""Bytes that one view may add to a notebook."""


class _CompactLoader(PackageLoader):
    """Drops the templates' line breaks and indents, which every saved notebook would keep."""

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Any]:
        source, path, is_current = super().get_source(environment, template)
        # The theme's constants need no escaping, so they are filled in once, not at each use.
        source = re.sub(r"{{ theme\.([A-Z]+) }}", lambda found: getattr(theme, found[1]), source)
        return re.sub(r"\n\s*", "", source), path, is_current


class _Environment(Environment):
    def make_globals(self, own: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A plain dict: walking Jinja's ChainMap takes a twentieth of a small picture's time."""
        return {**self.globals, **(own or {})}


@cache
def _environment() -> Environment:
    environment = _Environment(
        loader=_CompactLoader("ndviz.display"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.globals["theme"] = theme
    environment.filters |= {
        "count": text.count_text,
        "index": text.index_text,
        "printable": text.printable,
    }
    return environment


def render(template: str, **values: Any) -> Markup:
    """Fill a file of `templates/`."""
    return Markup(_environment().get_template(template).render(values))


def page(body: str, title: str) -> str:
    """A whole document around a view's HTML, light or dark as the reader's system is."""
    return str(render("page.html", body=Markup(body), title=title))
