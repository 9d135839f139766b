"""Finds a title for each of the arrays in a call of `show`."""

import ast
from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any

from ndviz.core.formatting import counted
from ndviz.scene.variables import variable_name
from ndviz.sources.source import Source
from ndviz.tracing.sites import site_of

_MAX_EXPRESSION_LENGTH = 40


def titles_for(
    arrays: Sequence[Any], sources: Sequence[Source], given: Any, caller: FrameType
) -> list[str]:
    """Return distinct titles: those `given`, or else the code with which the user passed each."""
    if given is not None and not isinstance(given, str):
        return _distinct(_checked(given, len(arrays)))
    written = _written_arguments(caller, len(arrays))
    titles = []
    for number, (array, source) in enumerate(zip(arrays, sources, strict=True)):
        titles.append(written[number] or variable_name(array) or source.name or f"array {number}")
    return _distinct(titles)


def _checked(given: Any, count: int) -> list[str]:
    if not isinstance(given, list | tuple) or not all(isinstance(one, str) for one in given):
        raise TypeError(f"title must be a text, or a list with a text for each array: {given!r}.")
    if len(given) != count:
        raise ValueError(f"title has {counted(len(given), 'text')}, but there are {count} arrays.")
    return list(given)


def _written_arguments(caller: FrameType, count: int) -> list[str]:
    """Return the code of each argument. It is empty if it is not known, or is too long."""
    call = site_of(caller).node
    unknown = [""] * count
    if not isinstance(call, ast.Call) or ast.unparse(call.func).rpartition(".")[2] != "show":
        return unknown
    if len(call.args) != count or any(isinstance(one, ast.Starred) for one in call.args):
        return unknown
    texts = map(ast.unparse, call.args)
    return [text if len(text) <= _MAX_EXPRESSION_LENGTH else "" for text in texts]


def _distinct(titles: Sequence[str]) -> list[str]:
    """Number the titles that occur more than once."""
    counts = Counter(titles)
    if max(counts.values()) == 1:
        return list(titles)
    numbered = enumerate(titles, start=1)
    return _distinct([f"{one} ({at})" if counts[one] > 1 else one for at, one in numbered])
