"""The cells of a text table as numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ndviz.sources.source import HostArray

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none"}
# Fortran writes a D before the exponent.
_REAL = r"(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:(?:e[-+]?|d[-+])[0-9]+)?|nan|inf(?:inity)?)"
_NUMBER = re.compile(rf"[-+−]?{_REAL}|\([-+]?{_REAL}[-+]{_REAL}j\)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]+")
_FORMATTED = re.compile(r"[-+−]?[$€£]?[0-9]+([.,'\s][0-9]{3})*([.,][0-9]+)?\s?[%€]?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    """A column of amounts such as "1,200.50" or "12%" must not pass for one of labels."""
    return is_number(cell) or bool(_FORMATTED.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_meant_as_number(cell) and not is_missing(cell)


def is_integer(cell: str) -> bool:
    return bool(_INTEGER.fullmatch(cell))


def column_of(cells: Sequence[str], lines: Sequence[int], separator: str) -> HostArray:
    """Integers if all are, else floats, in which a missing cell is NaN."""
    if all(map(_INTEGER.fullmatch, cells)):
        for dtype in (np.int64, np.uint64):
            with suppress(OverflowError):
                return np.array(list(map(int, cells)), dtype)
    if not all(map(_NUMBER.fullmatch, cells)):
        cells = ["nan" if is_missing(cell) else cell for cell in cells]
        for cell, line in zip(cells, lines, strict=True):
            if not is_number(cell):
                cause = f"line {line} has {cell[:40]!r} in a column of numbers"
                advice = ". Save them with no thousands separator, currency or percent sign"
                raise ValueError(cause if is_text(cell) else cause + advice)
    if any("," in cell for cell in cells):
        _check_decimal_commas(cells, lines, separator)
    return as_numbers(cells)


def as_numbers(cells: Sequence[str]) -> HostArray:
    text = "\n".join(cells).lower().replace("d", "e")
    numbers = text.replace(",", ".").replace("−", "-").split()
    return np.array(list(map(complex if "(" in text else float, numbers)))


def check_points(columns: Sequence[Sequence[str]], lines: Sequence[int]) -> None:
    """Where the comma marks decimals, a point in any column marks thousands."""
    if any("," in "".join(cells) for cells in columns):
        for cells in columns:
            for cell, line in zip(cells, lines, strict=True):
                if "." in cell and _GROUPED.fullmatch(cell):
                    raise ValueError(
                        f"line {line} has {cell!r} among decimal commas. "
                        "Save the numbers with no thousands separator"
                    )


def _check_decimal_commas(cells: Sequence[str], lines: Sequence[int], separator: str) -> None:
    """Semicolons separate cells just where the comma is the decimal point."""
    commas = {line: cell for cell, line in zip(cells, lines, strict=True) if "," in cell}
    may_group = separator != ";" and all(map(_GROUPED.fullmatch, commas.values()))
    if may_group or any("." in cell for cell in cells):
        line = min(commas)
        raise ValueError(
            f"line {line} has {commas[line]!r}, whose comma may mark decimals or thousands. "
            "Save the numbers with decimal points and no thousands separator"
        )
