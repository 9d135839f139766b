"""The cells of a text table as numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ndviz.sources.source import HostArray

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none"}
_USUAL_GAPS = dict.fromkeys(("", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"), "nan")
# Fortran writes a D before the exponent.
_REAL = r"(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:(?:e[-+]?|d[-+])[0-9]+)?|nan|inf(?:inity)?)"
_NUMBER = re.compile(rf"[-+−]?{_REAL}|\([-+]?{_REAL}[-+]{_REAL}j\)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]+")
_FORMATTED = re.compile(r"[-+−]?[$€£]?[0-9]+([.,'\s][0-9]{3})*([.,][0-9]+)?\s?[%€]?")
# Such as an accountant's (1.5) or 1.5-. To read it as NaN would lose a value that is there.
_DECORATED = re.compile(r"(?![<>≤≥])\W*\d[\d\W]*")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_NO_VALUE = re.compile(
    r"[<>≤≥]=? ?[-+]?[0-9.,]+|[-–—?*.]+|n\.? ?[ad]\.?|bdl|missing|err(or)?", re.I
)
AS_DECIMAL = "decode=False, or --raw, reads it as a decimal mark"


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


def is_spreadsheet_error(cell: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def stands_for_a_value(cell: str) -> bool:
    """Return whether people write this text where a measurement failed, as in "<0.1"."""
    return is_spreadsheet_error(cell) or bool(_NO_VALUE.fullmatch(cell))


def numbers_in(cells: Sequence[str], lines: Sequence[int]) -> tuple[HostArray, list[int]]:
    """Return the cells as integers or as floats with NaN, and say which of them hold text."""
    joined = "".join(cells)
    if joined.isascii() and "_" not in joined:  # Python would read 1_2 as 12.
        for dtype in (np.int64, np.uint64):
            with suppress(ValueError, OverflowError):
                return np.array(list(map(int, cells)), dtype), []
        with suppress(ValueError):
            pointed = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
            return np.array(list(map(float, map(_USUAL_GAPS.get, pointed, pointed)))), []
    cells = list(map(str.strip, cells))
    numbers = list(cells)
    texts = []
    for position, cell in enumerate(cells):
        if is_number(cell):
            continue
        if is_meant_as_number(cell) or _DECORATED.fullmatch(cell):
            raise ValueError(
                f"line {lines[position]} has {cell[:40]!r} in a column of numbers. "
                "Save them plainly, with no thousands separator, brackets, currency or percent sign"
            )
        numbers[position] = "nan"
        if not is_missing(cell):
            texts.append(position)
    return as_numbers(numbers), texts


def as_numbers(cells: Sequence[str]) -> HostArray:
    text = "\n".join(cells).lower().replace("d", "e")
    numbers = text.replace(",", ".").replace("−", "-").split()
    return np.array(list(map(complex if "(" in text else float, numbers)))


def check_decimal_commas(
    columns: Sequence[Sequence[str]], lines: Sequence[int], separator: str
) -> None:
    """Refuse columns of numbers in which a comma or a point may mark thousands."""
    has_commas = False
    for cells in columns:
        if "," not in "".join(cells):
            continue
        commas = _numbers_with(",", cells, lines)
        has_commas = has_commas or bool(commas)
        # Semicolons separate cells just where the comma is the decimal point.
        may_group = separator != ";" and all(map(_GROUPED.fullmatch, commas.values()))
        if commas and (may_group or _numbers_with(".", cells, lines)):
            line = min(commas)
            raise ValueError(
                f"line {line} has {commas[line]!r}, whose comma may mark decimals or thousands. "
                f"Save the numbers with no thousands separator; {AS_DECIMAL}"
            )
    if not has_commas:
        columns = []
    for cells in columns:
        for line, cell in _numbers_with(".", cells, lines).items():
            if _GROUPED.fullmatch(cell):
                raise ValueError(
                    f"line {line} has {cell!r} among decimal commas. "
                    f"Save the numbers with no thousands separator; {AS_DECIMAL}"
                )


def _numbers_with(mark: str, cells: Sequence[str], lines: Sequence[int]) -> dict[int, str]:
    pairs = zip(lines, map(str.strip, cells), strict=True)
    return {line: cell for line, cell in pairs if mark in cell and is_number(cell)}


def remarks_on_points(columns: Sequence[Sequence[str]], separator: str) -> list[str]:
    """Where commas separate no cells, 1.200 may be twelve hundred. One 0.5 shows that it is not."""
    numbers = [[cell for cell in cells if is_number(cell)] for cells in columns]
    with_points = [cell for cells in numbers for cell in cells if "." in cell]
    if separator not in ";\t" or not with_points or not all(map(_GROUPED.fullmatch, with_points)):
        return []
    if any("," in cell for cells in numbers for cell in cells):
        return []  # `check_decimal_commas` refuses these, with their line.
    for cells in numbers:
        pointed = [cell for cell in cells if "." in cell]
        integers = [cell for cell in cells if is_integer(cell)]
        # A program that writes 870 with no decimals would not write 1.2 as 1.200.
        in_doubt = [cell for cell in pointed if separator == ";" or cell.endswith("0")]
        if in_doubt and integers and all(abs(int(cell)) < 1000 for cell in integers):
            raise ValueError(
                f"a column has {in_doubt[0]!r} and {integers[0]!r}, so its point may mark decimals "
                f"or thousands. Save the numbers with no thousands separator; {AS_DECIMAL}"
            )
    return [f"the point in {with_points[0]} is read as a decimal point"] if separator == ";" else []
