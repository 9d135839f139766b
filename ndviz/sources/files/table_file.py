"""Tables of numbers in text, as NumPy, pandas and spreadsheets write them."""

import codecs
import csv
import re
from dataclasses import dataclass, replace
from itertools import compress, takewhile
from pathlib import Path

import numpy as np

from ndviz.sources.columns import joined
from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.table_cells import (
    as_numbers,
    check_points,
    column_of,
    is_integer,
    is_meant_as_number,
    is_missing,
    is_number,
    is_text,
)
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning, step_between
from ndviz.sources.source import HostArray

MOST_BYTES = 2**26
_SAMPLED_ROWS = 200
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]
    is_comment: bool


def read(path: Path, decode: bool) -> HostArray:
    check_whole(path.stat().st_size, MOST_BYTES)
    lines = _text(path).split("\n")
    separator = _separator(lines)
    rows = _rows(lines, separator)
    # A row of separators alone is a spreadsheet's empty row, and also pandas' row of NaNs.
    filled = [row for row in rows if any(row.cells) or (len(row.cells) == 1 or not decode)]
    above, body, numeric = _split(filled)
    if decode and above:
        above[-1] = _widened(above[-1], body, numeric, separator)
    header = _names(above, numeric)
    remarks = []
    if not header and decode and len(body) > 1:
        if _is_header_of_numbers(body, numeric):
            header, body = body[0].cells, body[1:]
            remarks.append("the first row labels the columns")
        elif _counts_from(0, body[0].cells) and len(numeric) > 1:  # It may be pandas' header.
            remarks.append("the first row, 0, 1, …, is read as data")
    if skipped := sum(row.line > body[0].line for row in rows) - len(body) + 1:
        remarks.append(f"empty or comment rows left out: {skipped:,}")
    return _table(header, body, numeric, separator, remarks)


def _text(path: Path) -> str:
    """A spreadsheet on Windows saves its CSV in the system's encoding, and its text in UTF-16."""
    with path.open("rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    try:
        text = path.read_text("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = path.read_text("cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("it is not text: it has a zero byte")
    return text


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
    is_spaced = separator == " "
    texts = map(str.strip, lines) if is_spaced else lines
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    rows = [
        Row(reader.line_num, [cell.strip() for cell in cells], _is_comment(cells[0].strip()))
        for cells in reader
        if cells and lines[reader.line_num - 1].strip(" ")
    ]
    if is_spaced and len(rows) > 1 and len(rows[0].cells) == len(rows[1].cells) - 1:
        first, *rest = (lines[row.line - 1].startswith(" ") for row in rows)
        if (
            first and not any(rest) and not rows[0].is_comment
        ):  # pandas leaves a blank above its index.
            rows[0].cells.insert(0, "")
    return rows


def _is_comment(first: str) -> bool:
    return first.startswith("#") and not _SPREADSHEET_ERROR.fullmatch(first)


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))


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
        is_title = not any(map(is_meant_as_number, row.cells)) and any(map(is_text, row.cells))
        return row.is_comment or any(map(is_text, compress(row.cells, numeric))) or is_title

    def is_labelled(row: Row) -> bool:
        """A label may begin as a comment does: "#ff0000", or "#1"."""
        is_label = not numeric[0] and row.cells[0][1:2].isalnum() and len(row.cells) == width
        return is_label and not any(map(is_text, compress(row.cells, numeric)))

    rows = [
        replace(row, is_comment=False) if row.is_comment and is_labelled(row) else row
        for row in rows
    ]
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


def _widened(row: Row, body: list[Row], numeric: list[bool], separator: str) -> Row:
    """The row above the data. A header may have no cell for a numbered index, as R's has not."""
    width = len(numeric)
    if row.is_comment or len(row.cells) != width - 1 or row.line < body[0].line - 1:
        return row
    if width == 2 and separator == "," and all(is_integer(c) for one in body for c in one.cells):
        raise ValueError(
            f"line {row.line} has one name, so the commas under it may mark decimals or columns. "
            "Save the numbers with decimal points; decode=False, or --raw, reads two columns"
        )
    index = [one.cells[0] for one in body]
    if len(index) < 2 or not (_counts_from(0, index) or _counts_from(1, index)):
        return row
    if width == 2 or separator == " ":
        raise ValueError(
            f"line {row.line} could be a title, or a header with no name for an index. "
            "Name every column; decode=False, or --raw, reads it as a title"
        )
    return replace(row, cells=["", *row.cells])


def _names(above: list[Row], numeric: list[bool]) -> list[str] | None:
    """Those of the columns, if the rows above the data have any."""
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
    if not names:
        return None
    header = [" ".join(filter(None, parts)) for parts in zip(*names, strict=True)]
    is_index = names[0][0] in ("", "Unnamed: 0")  # pandas' name for one that it has read back.
    return ["" if is_index else header[0], *header[1:]]


def _check_not_data(row: Row, numeric: list[bool], is_under_header: bool) -> None:
    """One bad cell must not turn the first row of data into a title or a header."""
    cells = list(compress(row.cells, numeric))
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
    index = [row.cells[0] for row in rest]
    is_in_doubt = False
    if not first[0] and len(first) > 1 and all(first[1:]) and all(index):
        is_indexed = not numeric[0] or _counts_from(0, index)
        if is_indexed or _counts_from(0, first[1:]):
            return True
        is_in_doubt = all(map(is_integer, index)) or _is_scale(index)
    elif _counts_from(0, first) or (all(map(is_integer, first)) and _is_scale(first)):
        is_in_doubt = not any(is_integer(cell) for row in rest for cell in row.cells)
        if is_in_doubt and len(first) > 2 and _counts_from(0, first):
            return True
    elif not all(numeric):
        is_in_doubt = all(map(is_integer, compress(first, numeric)))
    if is_in_doubt:
        raise ValueError(
            f"line {body[0].line} could be a header or data: {', '.join(first)[:60]!r}. "
            "Give the columns names; decode=False, or --raw, reads it as data"
        )
    return False


def _is_scale(cells: list[str]) -> bool:
    """Such as years, times or wavelengths: three or more numbers that rise or fall."""
    if len(cells) < 3 or not all(map(is_number, cells)):
        return False
    steps = np.diff(np.real(as_numbers(cells)))
    return bool((steps > 0).all() or (steps < 0).all())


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
    if not header:  # A column of NaNs is empty too.
        kept = list(range(kept[0], kept[-1] + 1))
    columns = {n: column_of(texts[n], lines, separator) if numeric[n] else None for n in kept}
    check_points([texts[n] for n in kept if numeric[n]], lines)
    rows, first = Axis(), kept[0]
    levels = list(takewhile(lambda n: not names[n], kept[:-1])) if header else []
    is_only_text = not numeric[first] and all(numeric[n] for n in kept[1:])
    if len(levels) > 1:  # pandas' index of several levels.
        columns = {n: columns[n] for n in kept[len(levels) :]}
        rows = Axis(None, list(map(", ".join, zip(*(texts[n] for n in levels), strict=True))))
        remarks.append("the unnamed columns label the rows")
    elif levels or (len(kept) > 1 and is_only_text):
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
