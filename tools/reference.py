"""The API reference, from the docstrings. `python -m tools.reference` writes docs/api.md."""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import ndviz

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
_INTRODUCTION = """# API reference

Everything here is public, and nothing else is. `nv` is `import ndviz as nv`.
`python -m tools.reference` writes this page from the docstrings."""
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LISTS = ("Parameters", "Other Parameters", "Attributes", "Returns", "Raises")
_MARKUP_OUTSIDE_CODE = re.compile(r"(`[^`]*`)|([*<])")


def reference() -> str:
    public = {name: getattr(ndviz, name) for name in sorted(ndviz.__all__, key=str.lower)}
    modules = {name: item for name, item in public.items() if inspect.ismodule(item)}
    classes = {name: item for name, item in public.items() if inspect.isclass(item)}
    functions = {name: item for name, item in public.items() if name not in modules | classes}
    blocks = [_INTRODUCTION, "## Functions", *_entries("nv", functions)]
    blocks += ["## Classes", *_entries("nv", classes)]
    for name, module in modules.items():
        blocks += _module(name, module)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _module(name: str, module: ModuleType) -> Iterator[str]:
    yield f"## ndviz.{name}"
    yield _docstring(module)
    yield from _entries(name, {member: getattr(module, member) for member in module.__all__})


def _entries(prefix: str, items: dict[str, Any]) -> Iterator[str]:
    yield " · ".join(f"[{name}](#{prefix}{name.lower()})" for name in items)
    for name, item in items.items():
        yield f"### {prefix}.{name}"
        if inspect.isclass(item):
            yield _docstring(item)
            yield from _members(name, item)
        else:
            yield _signature(f"{prefix}.{name}", item)
            yield _docstring(item)


def _members(owner: str, cls: type) -> Iterator[str]:
    """What ndviz's own classes give `cls`, and not what a library's base class does."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("ndviz"):
            members |= dict.fromkeys(inspect.get_annotations(base)) | vars(base)
    members |= dict.fromkeys(getattr(cls, "__members__", ()))
    members = {name: members[name] for name in sorted(members) if not name.startswith("_")}
    methods = {name: item for name, item in members.items() if inspect.isfunction(item)}
    told = {
        name: " ".join(_docstring(item).split())
        for name, item in members.items()
        if isinstance(item, property | cached_property) and item.__doc__
    }
    if bare := [f"`{name}`" for name in members if name not in methods | told]:
        yield f"Attributes: {', '.join(bare)}."
    if told:
        rows = (f"| `{name}` | {text} |" for name, text in told.items())
        yield "\n".join(["| Property | Meaning |", "|---|---|", *rows])
    for name, method in methods.items():
        yield f"#### {owner}.{name}"
        # A signature that is borrowed from NumPy would change with NumPy's version.
        yield "" if "__signature__" in vars(method) else _signature(name, method)
        yield _docstring(method)


def _signature(name: str, function: Callable[..., Any]) -> str:
    """Without annotations, which are long and print differently in each version of Python."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    words = str(inspect.Signature(parameters)).replace("=Ellipsis", "=...").split(" ")
    lines = [name + words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < 80:
            lines[-1] += f" {word}"
        else:
            lines.append(f"    {word}")
    return "\n".join(["```text", *lines, "```"])


def _docstring(item: object) -> str:
    """Return a numpydoc docstring as Markdown."""
    parts = _SECTION.split(inspect.cleandoc(item.__doc__ or ""))
    blocks = [_prose(parts[0])]
    for heading, body in zip(parts[1::2], parts[2::2], strict=True):
        if heading == "Examples":
            blocks.append(_prose(body))
        elif heading in _LISTS:
            blocks += [f"**{heading}**", _entries_of(body)]
        else:
            blocks += [f"**{heading}**", _prose(body)]
    return "\n\n".join(blocks)


def _prose(text: str) -> str:
    return "\n\n".join(map(_paragraph, text.strip().split("\n\n")))


def _entries_of(section: str) -> str:
    """Return a section such as Parameters as a list. An entry's description is indented."""
    items = []
    for entry in re.split(r"\n(?=\S)", section.strip()):
        first_line, _, description = entry.partition("\n")
        name, _, kind = first_line.partition(" : ")
        item = f"- `{name}`"
        if kind:
            item += f" ({kind})"
        if description:
            item += f": {' '.join(description.split())}"
        items.append(_paragraph(item))
    return "\n".join(items)


def _paragraph(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    return _MARKUP_OUTSIDE_CODE.sub(lambda found: found[1] or f"\\{found[2]}", text)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
