"""Tables of numbers in text, as NumPy, pandas and spreadsheets write them."""

import csv
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from ndviz.sources.columns import joined
from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.table_cells import (
    as_numbers,
    column_of,
    is_integer,
    is_meant_as_number,
    is_missing,
    is_number,
    is_text,
)
from ndviz.sources.meaning import Axis, Meaning, described, step_between
from ndviz.sources.source import HostArray

MOST_BYTES = 2**26
_SAMPLED_ROWS = 200
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(self.cells[0])


def read(path: Path, decode: bool) -> HostArray:
    check_whole(path.stat().st_size, MOST_BYTES)
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text, so save it as that: {error}") from error
    separator = _separator(lines)
    rows = _rows(lines, separator)
    # A row of separators alone is a spreadsheet's empty row, and also pandas' row of NaNs.
    filled = [row for row in rows if any(row.cells) or (len(row.cells) == 1 or not decode)]
    above, body, numeric = _split(filled)
    header, body = _header(above, body, numeric, decode)
    remarks = []
    if skipped := sum(row.line > body[0].line for row in rows) - len(body) + 1:
        remarks.append(f"empty or comment rows left out: {skipped:,}")
    return _table(header, body, numeric, separator, remarks)


def _separator(lines: list[str]) -> str:
    """The first that most of the last lines have: a comma may also be a decimal point."""
    last = [line for line in lines[-_SAMPLED_ROWS:] if line.strip() and line[0] != "#"]
    bare = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in last]
    bare = [line for line in bare if re.search(r"\d", line)] or bare
    for separator in "\t;|, ":
        if 2 * sum(separator in line for line in bare) > len(bare):
            return separator
    return ";"  # There is one column.


def _rows(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [
        Row(reader.line_num, [cell.strip() for cell in cells])
        for cells in reader
        if lines[reader.line_num - 1].strip(" ")
    ]


def _split(rows: list[Row]) -> tuple[list[Row], list[Row], list[bool]]:
    """The rows above the data, the data, and which columns hold numbers."""
    plain = [row for row in rows if not row.is_comment]
    last = [row for row in plain if any(map(is_meant_as_number, row.cells))][-_SAMPLED_ROWS:]
    if not last:
        raise ValueError("it is not a table of numbers: no cell is a number")
    widths = [len(row.cells) for row in last]
    width = max(reversed(widths), key=widths.count)
    columns = zip(*(row.cells for row in last if len(row.cells) == width), strict=True)
    numeric = [
        2 * sum(map(is_meant_as_number, column)) >= sum(not is_missing(cell) for cell in column)
        for column in columns
    ]

    def is_above(row: Row) -> bool:
        cells = [cell for cell, is_numeric in zip(row.cells, numeric, strict=False) if is_numeric]
        is_title = not any(map(is_meant_as_number, row.cells)) and any(map(is_text, row.cells))
        return row.is_comment or any(map(is_text, cells)) or is_title

    above = list(takewhile(is_above, rows))
    body = [row for row in rows[len(above) :] if not row.is_comment]
    if not body:
        raise ValueError("it is not a table of numbers: every row has text among them")
    for row in body:
        if len(row.cells) != width:
            raise ValueError(
                f"line {row.line} has {len(row.cells)} cells, and other rows have {width}: "
                f"{', '.join(row.cells)[:60]!r}"
            )
    return above, body, numeric


def _header(
    above: list[Row], body: list[Row], numeric: list[bool], decode: bool
) -> tuple[list[str] | None, list[Row]]:
    """The names of the columns, if there are any, and the rows of data."""
    width = len(numeric)
    names: list[list[str]] = []
    has_header = False
    for row in above:
        cells = row.cells
        if row.is_comment:  # As np.savetxt writes its header.
            first = cells[0].lstrip("# ")
            cells = [first, *cells[1:]] if first else cells[1:]
        else:
            _check_not_data(row, numeric, is_under_header=has_header and row is above[-1])
        if len(cells) == width - 1 and row is above[-1] and not numeric[0]:
            cells = ["", *cells]  # R gives the row names no cell.
        if len(cells) == width and (any(cells[1:]) or width == 1):
            names = [*names, cells] if has_header and width > 1 else [cells]
            has_header = not row.is_comment and not any(map(is_number, cells))
    if names:
        header = [" ".join(filter(None, parts)) for parts in zip(*names, strict=True)]
        return [names[0][0] and header[0], *header[1:]], body  # An index stays unnamed.
    if decode and len(body) > 1 and _is_header_of_numbers(body, numeric):
        return body[0].cells, body[1:]
    return None, body


def _check_not_data(row: Row, numeric: list[bool], is_under_header: bool) -> None:
    """One bad cell must not turn the first row of data into a title or a header."""
    cells = [cell for cell, is_numeric in zip(row.cells, numeric, strict=False) if is_numeric]
    numbers = [cell for cell in cells if is_number(cell)]
    begins_as_data = is_number(row.cells[0]) and sum(map(is_number, row.cells)) > 1
    if not begins_as_data and 2 * len(numbers) < sum(numeric):
        return
    # Such as "wavelength, 400, 410".
    is_named = re.fullmatch(r"[^#\d]*", row.cells[0]) and not any(map(is_text, row.cells[1:]))
    is_scale = is_named and (np.diff(np.real(as_numbers(numbers))) > 0).all()
    is_title = len(row.cells) != len(numeric) and not begins_as_data
    if not is_title and (is_under_header or not is_scale):
        text = next(filter(is_text, cells + row.cells))
        raise ValueError(f"line {row.line} has {text[:40]!r} in a column of numbers")


def _is_header_of_numbers(body: list[Row], numeric: list[bool]) -> bool:
    """pandas numbers the columns that have no names, and years head a column as well."""
    first, rest = body[0].cells, body[1:]
    counting = [str(number) for number in range(max(len(first), len(rest)))]
    index = [row.cells[0] for row in rest]
    is_in_doubt = False
    if not first[0] and len(first) > 1 and all(first[1:]) and all(index):
        is_indexed = not numeric[0] or index == counting[: len(index)]
        if is_indexed or first[1:] == counting[: len(first) - 1]:
            return True
        is_in_doubt = all(map(is_integer, index))
    elif first == counting[: len(first)]:
        is_in_doubt = not any(is_integer(cell) for row in rest for cell in row.cells)
        if is_in_doubt and len(first) > 2:
            return True
    elif not all(numeric):
        is_in_doubt = all(is_integer(c) for c, kept in zip(first, numeric, strict=True) if kept)
    if is_in_doubt:
        raise ValueError(
            f"line {body[0].line} could be a header or data: {', '.join(first)[:60]!r}. "
            "Give the columns names; decode=False, or --raw, reads it as data"
        )
    return False


def _table(
    header: list[str] | None,
    body: list[Row],
    numeric: list[bool],
    separator: str,
    remarks: list[str],
) -> HostArray:
    names, lines = header or [""] * len(numeric), [row.line for row in body]
    texts = list(zip(*(row.cells for row in body), strict=True))
    kept = [n for n, cells in enumerate(texts) if names[n] or any(cells)]  # Some rows end in ",".
    columns = {n: column_of(texts[n], lines, separator) if numeric[n] else None for n in kept}
    rows, first = Axis(), kept[0]
    is_only_text = not numeric[first] and all(numeric[n] for n in kept[1:])
    if len(kept) > 1 and ((header and not names[first]) or is_only_text):
        labels = columns.pop(first)
        if labels is None:
            rows = Axis(names[first] or None, texts[first])
            remarks.append("the first column labels the rows")
        elif not np.array_equal(labels, np.arange(len(body))):
            rows = Axis(None, labels, step_between(labels))
    values = [np.array(texts[n]) if one is None else one for n, one in columns.items()]
    names = [names[n] for n in columns]
    if len(values) == 1:
        return described(values[0], Meaning([rows], names[0] or None, remarks=remarks))
    table = joined(names, values)
    if len(body) == 1 and not header and table.ndim == 2:  # As np.loadtxt gives it.
        table, rows = table[0], Axis()
    axes = [rows, Axis(coordinates=names if header else None)][: table.ndim]
    return described(table, Meaning(axes, remarks=remarks))
