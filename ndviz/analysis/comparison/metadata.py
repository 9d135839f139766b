"""Units, axis names and coordinates that two arrays both have, and on which they disagree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from ndviz.sources.disagreements import disagreements
from ndviz.sources.source import Source

_TABLE_LIBRARIES = ("pandas", "polars")
_NO_UNIT = "dimensionless"
_PLACEHOLDER = re.compile(r"(phony_)?dim_\d+")  # What xarray calls an axis that has no name.
_FACTOR = re.compile(r"(/?)\s*([^\s\d/*·.^()+-]+)(?:\*\*|\^)?([+-]?\d+)?[\s*·.]*")
_SPELLINGS = {
    "m": ("meter", "metre"),
    "km": ("kilometer", "kilometre"),
    "cm": ("centimeter", "centimetre"),
    "mm": ("millimeter", "millimetre"),
    "μm": ("um", "micron", "micrometer", "micrometre"),
    "nm": ("nanometer", "nanometre"),
    "s": ("sec", "second"),
    "ms": ("msec", "millisecond"),
    "kg": ("kilogram",),
    "K": ("kelvin",),
    "Pa": ("pascal",),
    "°C": ("degc", "deg_c", "celsius", "degree_celsius", "degrees_celsius"),
    "deg": ("°", "degree"),
    "%": ("percent",),
}
_SYMBOLS = {name: symbol for symbol, names in _SPELLINGS.items() for name in names}


def metadata_conflicts(actual: Source, expected: Source) -> tuple[str, ...]:
    """A sentence for each. Two spellings of one unit, such as m/s and m s-1, are no conflict."""
    actual, expected = _spelled_out(actual, expected), _spelled_out(expected, actual)
    if _is_same_unit(actual.unit, expected.unit):
        expected.unit = actual.unit
    expected.axis_units = {
        axis: unit
        for axis, unit in expected.axis_units.items()
        if not _is_same_unit(actual.axis_units.get(axis), unit)
    }
    return tuple(disagreements(actual, expected))


def _spelled_out(source: Source, other: Source) -> Source:
    """A copy that states what its library leaves unsaid, and drops what it makes up."""
    spelled = copy(source)
    if source.names:
        spelled.names = tuple(None if _PLACEHOLDER.fullmatch(n or "") else n for n in source.names)
    if not source.unit and (source.library or "").startswith(("pint", "astropy")):
        spelled.unit = _NO_UNIT
    is_table = source.library in _TABLE_LIBRARIES and len(source.shape) == 2
    if is_table and not (source.names or other.names):
        spelled.names = ("the rows", "the columns")
    if source.library == other.library == "pandas" and source.shape == other.shape:
        # The default index is 0, 1, 2 and so on, which other whole numbers can contradict.
        numbered = (axis for axis, labels in other.labels.items() if _are_integers(labels))
        spelled.labels = {**{axis: range(source.shape[axis]) for axis in numbered}, **source.labels}
    return spelled


def _are_integers(labels: Sequence[Any]) -> bool:
    return isinstance(labels, np.ndarray) and labels.dtype.kind in "iu"


def _is_same_unit(first: str | None, second: str | None) -> bool:
    if not (first and second):
        return False
    powers = _powers(first)
    return powers is not None and powers == _powers(second)


def _powers(unit: str) -> Counter[str] | None:
    """The exponent of each symbol in a plain product of units. None for any other text."""
    # This turns superscripts into digits, and the micro sign into the Greek letter.
    text = unicodedata.normalize("NFKC", unit).replace("−", "-").strip()
    if text in ("1", _NO_UNIT):
        return Counter()
    if _FACTOR.sub("", text):
        return None
    powers = Counter[str]()
    for slash, name, exponent in _FACTOR.findall(text):
        symbol = _SYMBOLS.get(name.lower()) or _SYMBOLS.get(name.lower().removesuffix("s"), name)
        powers[symbol] += int(exponent or 1) * (-1 if slash else 1)
    return powers
