"""The table of a notebook's array variables, for `%arrays`. It computes nothing lazy."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.exceptions import TooHardError
from PIL import Image

from ndviz.api.show import show
from ndviz.core.formatting import byte_size, count_text, counted, printable, shape_text
from ndviz.display.look.rows import row_of
from ndviz.display.markup import render, shortened
from ndviz.display.miniature import fitted
from ndviz.sources.adapters import as_source, is_instance
from ndviz.sources.source import UNKNOWN, Source
from ndviz.sources.trees import is_array

_HEADINGS = ("name", "shape", "dtype", "device", "memory", "NaN", "shares memory with")
_THUMBNAIL_SIZE = (72, 32)
_MAX_THUMBNAILS = 60
_MAX_OVERLAP_WORK: Any = 10**5


class VariableRow(NamedTuple):
    texts: tuple[str, ...]
    """There is one for each heading."""
    thumbnail: str
    has_nonfinite: bool


@dataclass(frozen=True, repr=False)
class VariableTable:
    """One row for each array variable."""

    rows: list[VariableRow]

    def _repr_html_(self) -> str:
        return str(render("variables.html", rows=self.rows, headings=_HEADINGS))

    def __repr__(self) -> str:
        if not self.rows:
            return "No variable holds an array."
        table = [_HEADINGS, *(row.texts for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, texts, widths)).rstrip() for texts in table]
        return shortened("\n".join(lines))


def variable_table(variables: Mapping[str, Any]) -> VariableTable:
    """Return the table of those variables that hold an array."""
    sources = {}
    for name, value in sorted(variables.items()):
        if is_array(value) and not isinstance(value, np.generic):
            try:
                sources[name] = as_source(value)
            except (TypeError, ValueError):  # It only looks like an array.
                continue
    sharers = _sharers({name: variables[name] for name in sources})
    rows: list[VariableRow] = []
    for name, source in sources.items():
        memory = "unknown"
        if not any(size is UNKNOWN for size in source.shape):
            memory = byte_size(source.nbytes)
        nonfinite, has_nonfinite = _nonfinite_text(name, source)
        shape = shape_text(source.shape, source.names)
        facts = (name, shape, source.dtype_name, source.device, memory, nonfinite)
        texts = tuple(printable(text, 80) for text in (*facts, ", ".join(sharers[name])))
        thumbnail = ""
        if len(rows) < _MAX_THUMBNAILS and not source.lazy:
            thumbnail = _thumbnail(variables[name])
        rows.append(VariableRow(texts, thumbnail, has_nonfinite))
    return VariableTable(rows)


def _nonfinite_text(name: str, source: Source) -> tuple[str, bool]:
    if source.lazy or source.absent:
        return "not read", False
    row = row_of(name, source, exact=False)
    if row.statistics is None:
        return "", False
    text = count_text(row.statistics.nan)
    infinite = row.statistics.posinf + row.statistics.neginf
    if infinite:
        text += f", and {counted(infinite, 'infinite value')}"
    if not row.is_read:
        text += " in a sample"
    return text, row.unhealthy


def _thumbnail(array: Any) -> str:
    try:
        image = show(array).to_image()
    except ValueError:  # An empty array, or one of text, has no pixels.
        return ""
    file = BytesIO()
    Image.fromarray(fitted(image, *_THUMBNAIL_SIZE, max_element_size=12)).save(file, "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _sharers(arrays: dict[str, Any]) -> dict[str, list[str]]:
    """Return, for each name, the other names whose arrays have an element in the same place."""
    places = {name: _place_in_memory(array) for name, array in arrays.items()}
    sharers: dict[str, list[str]] = {name: [] for name in arrays}
    for first, second in combinations(arrays, 2):
        if arrays[first] is arrays[second] or _overlap(places[first], places[second]):
            sharers[first].append(second)
            sharers[second].append(first)
    return sharers


class _Addresses:
    """Gives NumPy the addresses of a tensor's elements, on any device. They must never be read."""

    def __init__(self, tensor: Any) -> None:
        size = tensor.element_size()
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data_ptr(), True),
            "typestr": f"|V{size}",
            "shape": tuple(tensor.shape),
            "strides": tuple(stride * size for stride in tensor.stride()),
        }


def _place_in_memory(array: Any) -> tuple[str, Any] | None:
    """Return an array's device, and a NumPy array with the same addresses, if it has any."""
    if is_instance(array, "xarray.DataArray"):
        array = array.variable._data  # `.data` would load a variable that is still in its file.
    if isinstance(array, np.ndarray):
        return "cpu", array
    if is_instance(array, "torch.Tensor"):
        try:
            if array.data_ptr():
                return str(array.device), np.asarray(_Addresses(array))
        except RuntimeError:  # A sparse or a nested tensor has no single block of memory.
            return None
    return None


def _overlap(first: tuple[str, Any] | None, second: tuple[str, Any] | None) -> bool:
    if first is None or second is None or first[0] != second[0]:
        return False
    try:
        return bool(np.shares_memory(first[1], second[1], max_work=_MAX_OVERLAP_WORK))
    except TooHardError:  # Their ranges of addresses overlap, so they are views of one array.
        return True
