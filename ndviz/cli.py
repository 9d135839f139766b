"""`ndviz FILE [KEY]`: summarize, picture or compare the arrays in files."""

import argparse
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields
from difflib import get_close_matches
from importlib.metadata import version
from math import isfinite
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.keys import NOT_COMPARED
from ndviz.api.compare import Comparison, compare
from ndviz.api.load import load
from ndviz.api.show import Picture, show
from ndviz.api.summarize import Summary
from ndviz.core.formatting import exact, printable
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.display.saving import SUFFIXES
from ndviz.display.terminal import encodable
from ndviz.sources.archive import Archive, blaming
from ndviz.sources.members import member_source

SAME, DIFFERENT, FAILED, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    asked = parser.parse_intermixed_args(arguments)
    if asked.against is None and (asked.rtol, asked.atol) != (None, None):
        parser.error("--rtol and --atol need --against")
    if asked.output and asked.output.suffix.lower() not in SUFFIXES:
        # A slip such as `-o b.npy` for `--against b.npy` must not cost a file.
        parser.error(f"the name after -o must end in .html, .png or .pdf: {str(asked.output)!r}")
    try:
        return _run(asked)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:  # A traceback would exit with 1, which means "different".
        print(f"ndviz: {printable(str(error) or type(error).__name__, 1000)}", file=sys.stderr)
        return FAILED


def _print(text: str) -> None:
    try:
        print(encodable(text), flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        if not isinstance(error, BrokenPipeError):  # As with `| head`.
            raise


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message, 1000))  # It may quote the names that a wildcard found.


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ndviz",
        description="Summarize or compare the arrays in a file or a folder: NumPy, model weights, "
        "HDF5, netCDF, Zarr, MATLAB, images, scans, sound or a table. Every value is read.",
        epilog="Exit status: 0, or 1 if --against finds a difference, or 2 on an error.",
    )
    add = parser.add_argument
    add("file", metavar="FILE")
    add("key", metavar="KEY", nargs="?", help="one array of the file, or a group such as layer1")
    add("-o", "--output", type=Path, help="also save the picture: .html, .png or .pdf")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--raw", action="store_true", help="the values as stored: no scale, fill or palette")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a table's first row is its header (default: work it out)",
    )
    add("--encoding", help="a table's encoding, if it is not UTF-8, UTF-16 or Windows-1252")
    add("--against", metavar="EXPECTED", help="compare with this file")
    add("--rtol", type=float, help="relative tolerance (default: a few roundings of the type)")
    add("--atol", type=float, help="absolute tolerance (default: 0)")
    add(
        "--version",
        action="version",
        version=f"ndviz {version('ndviz')} ({compiled.description()})",
    )
    return parser


def _run(asked: argparse.Namespace) -> int:
    paths = [path for path in (asked.file, asked.against) if path is not None]
    with ExitStack() as stack:
        opened = []
        for path in paths:
            x = load(path, decode=not asked.raw, header=asked.header, encoding=asked.encoding)
            opened.append(x)
            if isinstance(x, Archive):
                stack.enter_context(x)
            if (
                asked.output
                and asked.output.expanduser().exists()
                and asked.output.expanduser().samefile(Path(path).expanduser())
            ):
                raise ValueError(f"-o would overwrite {path!r}")
        if asked.key is not None:
            if not any(isinstance(x, Archive) for x in opened):
                raise ValueError(f"{asked.file!r} holds one array, so it has no {asked.key!r}")
            opened = [_chosen(x, path, asked.key) for x, path in zip(opened, paths, strict=True)]

        result: Picture | Comparison
        if asked.against is None:
            title = " ".join(filter(None, (Path(asked.file).name, asked.key)))
            with blaming(repr(asked.file)):
                result = show(opened[0], title=title, exact=True)
                record = _look_record(opened[0], result) if asked.json else None
            status = SAME
        else:
            with blaming(" and ".join(map(repr, paths)), verb="compare"):
                result = compare(*opened, rtol=asked.rtol, atol=asked.atol or 0)
            record, status = _comparison_record(result), SAME if result else DIFFERENT
        if asked.output:
            result.save(asked.output)
        _print(json.dumps(_plain(record), allow_nan=False) if asked.json else repr(result))
        if isinstance(result, Comparison):
            _check_decided(result)
        return status


def _check_decided(found: Comparison) -> None:
    """Arrays that could not be read are not known to differ."""
    unread = [key for key, why in found.skipped.items() if why.startswith(NOT_COMPARED)]
    if unread and len(unread) == len(found.skipped) and all(found.members.values()):
        raise ValueError(f"no difference found, but {unread[0]!r} was {found.skipped[unread[0]]}")


def _chosen(x: Any, path: str, key: str) -> Any:
    if not isinstance(x, Archive):
        return x
    if key.removeprefix("/") in x or key in x:
        return x.source(key if key in x else key[1:])
    if not (group := key.strip("/")):
        return x
    if names := [name for name in x if name.startswith((f"{group}.", f"{group}/"))]:
        return x.part(names)
    near = get_close_matches(key, list(x)) or list(x)[:3]
    hint = f" It has {', '.join(map(repr, near))}{', and more' * (len(x) > len(near))}."
    raise ValueError(f"{path!r} has no array named {key!r}.{hint * bool(near)}")


def _look_record(x: Any, picture: Picture) -> Any:
    if not isinstance(x, Archive):
        return _figures(x, picture.summary)
    summaries = picture.summaries
    unread = dict(x.part(name for name in summaries if not summaries[name]).sources())
    return {name: _figures(unread.get(name), summary) for name, summary in summaries.items()}


def _figures(x: Any, summary: Summary | None) -> dict[str, Any]:
    """Every array has the same keys. `unread` says why one has no figures."""
    if summary:
        found = {field.name: getattr(summary, field.name) for field in fields(summary)}
        return found | {"unread": None}
    source = member_source(x)
    known = {"shape": source.shape, "dtype": source.dtype_name, "size": source.size}
    # Every value is read, so one that has values and no figures is damaged.
    unread = source.absent or ("its values cannot be read" if source.size else None)
    counts = () if unread else ("nan", "posinf", "neginf", "zeros", "masked")
    blank = dict.fromkeys(field.name for field in fields(Summary)) | dict.fromkeys(counts, 0)
    return blank | known | {"unread": unread}


def _comparison_record(found: Comparison) -> dict[str, Any]:
    names = ("close", "mismatches", "max_abs", "max_ulp", "worst", "first_difference")
    return {name: getattr(found, name) for name in names} | {
        "hints": [{"kind": hint.kind, "text": hint.text} for hint in found.hints],
        "members": {key: _comparison_record(one) for key, one in found.members.items()},
        "skipped": found.skipped,
    }


def _plain(value: Any) -> Any:
    """What any JSON parser reads without loss. A number that a double cannot hold is text."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        if kind_of(value.dtype) not in REAL_KINDS or value.dtype.itemsize > 8:
            return exact(value)
        value = value.item()
    if isinstance(value, int):
        return value if abs(value) <= 2**53 else str(value)
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    return value if value is None else str(value).strip("()" * isinstance(value, complex))
