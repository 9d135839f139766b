"""A reason why two arrays differ, and how the expression in it is spelled."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from ndviz.analysis.dtypes.formats import format_of, holds
from ndviz.core.kinds import kind_of
from ndviz.sources.windows import Index

HintKind = Literal[
    "transposed",
    "flipped",
    "reshaped",
    "permuted",
    "rounded",
    "scaled",
    "offset",
    "shifted",
    "keepdims",
    "noise",
    "renamed",
    "renumbered",
]
Names = tuple[str | None, ...] | None
UNDO = "; undo it with "
"""Stands between a reason and the expression that restores the order."""
_MIN_PHOTOGRAPH = 8


@dataclass(frozen=True, slots=True)
class Hint:
    """One reason why two arrays differ: its `kind`, and a sentence in `text`."""

    kind: HintKind
    text: str


def spelled(real: float, imaginary: float = 0) -> str:
    return str(complex(real, imaginary)) if imaginary else str(real + 0.0).removesuffix(".0")


def named_axis(names: Names, axis: int) -> str:
    return f"axis {axis} ({names[axis]})" if names and names[axis] else f"axis {axis}"


def holds_colours(shape: Index, axis: int) -> bool:
    """Whether an axis lies where images keep their channels. Three planes may be three images."""
    others = shape[:axis] + shape[axis + 1 :]
    is_in_place = axis == len(shape) - 1 or (axis == 1 and len(shape) == 4)
    return is_in_place and len(others) >= 2 and min(others[-2:]) >= _MIN_PHOTOGRAPH


def reversal(shape: Index, names: Names, axes: Index) -> str:
    which = " and ".join(named_axis(names, axis) for axis in axes)
    if axes[1:]:
        return f"{which} are reversed"
    is_colour = shape[axes[0]] == 3 and holds_colours(shape, axes[0])
    return f"{which} is reversed{', as RGB is in BGR' * is_colour}"


def widening(expected: np.dtype[Any], actual: np.dtype[Any], *steps: str) -> str:
    """The cast that expected needs, if steps such as "- 128" would wrap, raise or round in it."""
    kind, form = kind_of(expected), format_of(expected)
    is_vast = any(not 1e-18 < abs(complex(step[2:])) < 1e18 and step[2:] != "0" for step in steps)
    if is_vast and kind_of(actual) != "int" and not holds(expected, actual):
        return ".astype('complex128')" if kind == "complex" else ".astype('float64')"
    if kind == "float" and expected.itemsize < 4:
        fits = all(abs(complex(step[2:])) <= form.max for step in steps)
        return "" if fits and holds(expected, actual) else ".astype('float32')"
    whole = list(takewhile(re.compile(r"[*+-] -?\d+").fullmatch, steps))  # A float widens the rest.
    if kind not in ("int", "bool") or not whole:
        return ""
    if kind_of(actual) != "int" or len(whole) < len(steps):
        return "" if expected == np.int64 else ".astype('float64')"
    # Integers wrap around, so it is enough that the type holds the constants and the result.
    for dtype in (expected, actual, np.dtype(np.int64)):
        own = format_of(dtype)
        if holds(dtype, actual) and all(own.min <= int(step[2:]) <= own.max for step in whole):
            return "" if dtype == expected else f".astype({dtype.name!r})"
    return ".astype('object')"
