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
_PLACEHOLDER = re.compile(r"(phony_)?dim_\d+")  # xarray gives such a name to an axis that has none.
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
    """Return a clause for each conflict.

    Two spellings of a unit, such as m/s and m s-1, agree.
    """
    original_actual = actual
    actual = _with_implied_metadata(actual, expected)
    expected = _with_implied_metadata(expected, original_actual)
    if _is_same_unit(actual.unit, expected.unit):
        expected.unit = actual.unit
    expected.axis_units = {
        axis: unit
        for axis, unit in expected.axis_units.items()
        if not _is_same_unit(actual.axis_units.get(axis), unit)
    }
    return tuple(disagreements(actual, expected))


def _with_implied_metadata(source: Source, other: Source) -> Source:
    """Return a copy with the metadata that its library implies, and without the made-up names."""
    result = copy(source)
    if source.names:
        result.names = tuple(map(_real_name, source.names))
    if not source.unit and (source.library or "").startswith(("pint", "astropy")):
        result.unit = _NO_UNIT
    is_table = source.library in _TABLE_LIBRARIES and len(source.shape) == 2
    if is_table and not (source.names or other.names):
        result.names = ("the rows", "the columns")
    if source.library == other.library == "pandas" and source.shape == other.shape:
        # The default index is 0, 1, 2 and so on, which other whole numbers can contradict.
        numbered = (axis for axis, labels in other.labels.items() if _are_integers(labels))
        result.labels = {**{axis: range(source.shape[axis]) for axis in numbered}, **source.labels}
    return result


def _real_name(name: str | None) -> str | None:
    if name and _PLACEHOLDER.fullmatch(name):
        return None
    return name


def _are_integers(labels: Sequence[Any]) -> bool:
    return isinstance(labels, np.ndarray) and labels.dtype.kind in "iu"


def _is_same_unit(first: str | None, second: str | None) -> bool:
    if not (first and second):
        return False
    powers = _powers(first)
    return powers is not None and powers == _powers(second)


def _powers(unit: str) -> Counter[str] | None:
    """Return the exponent of each symbol in a product of units, or None for any other text."""
    # This turns superscripts into digits, and the micro sign into the Greek letter.
    text = unicodedata.normalize("NFKC", unit).replace("−", "-").strip()
    if text in ("1", _NO_UNIT):
        return Counter()
    if _FACTOR.sub("", text):
        return None
    powers = Counter[str]()
    for slash, name, exponent in _FACTOR.findall(text):
        symbol = _SYMBOLS.get(name.lower()) or _SYMBOLS.get(name.lower().removesuffix("s"), name)
        if slash:
            powers[symbol] -= int(exponent or 1)
        else:
            powers[symbol] += int(exponent or 1)
    return powers
