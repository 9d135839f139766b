"""Finds a table's header, and the line on which its data begins.

Some sampled lines show how wide the table is, and which of its columns hold numbers. The rows
above the first plain row of numbers are then titles, names of the columns, or data with gaps.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import NoReturn

import numpy as np

from ndviz.sources.files.table_cells import (
    as_numbers,
    is_integer,
    is_meant_as_number,
    is_missing,
    is_number,
    is_spreadsheet_error,
    is_text,
    stands_for_a_value,
)
from ndviz.sources.files.table_text import SAMPLED_ROWS, Dialect, Row, begins_as_comment, spread

_MAX_ABOVE = 1000  # This many rows, other than comments, are searched for a header.
_MAX_CELLS_BELOW = 2**14  # The first row is compared with this many cells under it.
_RULE = re.compile(r"[-=:+]{2,}")


@dataclass(frozen=True, slots=True)
class Columns:
    """What a sample of the lines shows of a table's columns."""

    numeric: Sequence[bool]
    sampled: Sequence[Sequence[str]]
    """Some cells of each column."""

    @classmethod
    def of(cls, sample: list[str], dialect: Dialect) -> "Columns":
        with_digits = [line for line in sample if re.search(r"\d|nan|inf", line, re.IGNORECASE)]
        plain = [line for line in with_digits if not begins_as_comment(line.lstrip())]
        rows = map(dialect.cells_of, spread(plain or with_digits))
        with_numbers = [cells for cells in rows if any(map(is_meant_as_number, cells))]
        if not with_numbers or (not plain and with_numbers[0][0][:2] in ("#", "# ")):
            raise ValueError("it is not a table of numbers: no cell is a number")
        widths = list(map(len, with_numbers))
        width = max(reversed(widths), key=widths.count)
        sampled = list(zip(*(cells for cells in with_numbers if len(cells) == width), strict=True))
        numeric = [sum(map(is_meant_as_number, one)) >= sum(map(is_text, one)) for one in sampled]
        return cls(numeric, sampled)

    @property
    def width(self) -> int:
        return len(self.numeric)

    def texts_among_numbers(self, row: Row) -> list[str]:
        return [cell for cell in compress(row.cells, self.numeric) if is_text(cell)]

    def numbers(self, row: Row) -> list[str]:
        return [cell for cell in compress(row.cells, self.numeric) if is_meant_as_number(cell)]

    def is_comment(self, row: Row) -> bool:
        """Return whether a row is a comment. A label such as "#ff0000" begins like one."""
        if not row.begins_as_comment:
            return False
        is_label = not self.numeric[0] and row.cells[0][1:2].isalnum()
        return not is_label or len(row.cells) != self.width or bool(self.texts_among_numbers(row))


@dataclass(slots=True)
class Heading:
    """What lies above a table's data."""

    names: list[str] | None = None
    first_line: int = 1
    """The first line that may be data."""
    left_out: list[int] = field(default_factory=list)
    """The lines above that which are not the header."""
    is_spreadsheet: bool = False
    """True if a title or an empty row above the header is padded as a spreadsheet pads it."""
    remarks: list[str] = field(default_factory=list)


def find_heading(
    rows: Iterator[Row], columns: Columns, dialect: Dialect, header: bool | None, decode: bool
) -> Heading:
    """`header` says whether the first row is the header, or is None to work that out."""
    top = _top_rows(rows, columns)
    filled = [row for row in top if row.cells and not columns.is_comment(row)]
    start = next((n for n, row in enumerate(filled) if _is_plain_data(row, columns)), len(filled))
    above = filled[:start]
    below = filled[start:]
    if above and below and header is not False:
        above[-1] = _with_index_cell(above[-1], below, columns, dialect, header, decode)
    names, data = _split_header_from_data(above, columns, header)
    data += below
    if not data:
        raise ValueError("it is not a table of numbers: every row has text among them")
    if not names and header is not False:
        names = _comment_header([row for row in top if row.line < data[0].line], columns)
    heading = Heading()
    if not names and header is not False and len(data[0].cells) == columns.width:
        if header or (decode and _is_header_of_numbers(data, columns, heading.remarks)):
            names = [data.pop(0)]
        if not data:
            raise ValueError("it has a header, but no row of data")

    heading.first_line = data[0].line
    in_header = {line for row in names for line in range(row.line, row.last_line + 1)}
    heading.left_out = [line for line in range(1, heading.first_line) if line not in in_header]
    if names:
        heading.names = _joined_names(names, columns)
        titles = [row for row in filled if row.line < names[0].line]
        heading.is_spreadsheet = any(_is_padded_title(row, columns) for row in titles)
    if len(names) > 1:
        heading.remarks.append(f"lines {names[0].line}–{names[-1].last_line} are the header")
    elif names and header is None and any(map(is_number, names[0].cells)):
        heading.remarks.append("the first row labels the columns")
    return heading


def _top_rows(rows: Iterator[Row], columns: Columns) -> list[Row]:
    """Return the rows down to the first plain row of numbers, and some more to compare it with."""
    top = []
    count = 0
    for row in rows:
        top.append(row)
        if row.cells and not columns.is_comment(row):
            count += 1
            if count > _MAX_ABOVE or _is_plain_data(row, columns):
                break
    return [*top, *islice(rows, min(SAMPLED_ROWS, 3 + _MAX_CELLS_BELOW // columns.width))]


def _is_plain_data(row: Row, columns: Columns) -> bool:
    has_numbers = any(map(is_meant_as_number, row.cells))
    is_short_label = len(row.cells) == columns.width and not columns.numbers(row)
    return has_numbers and not is_short_label and not columns.texts_among_numbers(row)


def _is_padded_title(row: Row, columns: Columns) -> bool:
    return len(row.cells) == columns.width > 1 and not any(row.cells[1:])


def _has_only_gaps(row: Row, columns: Columns) -> bool:
    """Return whether a row could be data in which every number is missing."""
    return len(row.cells) == columns.width and all(
        map(is_missing, compress(row.cells, columns.numeric))
    )


def _split_header_from_data(
    above: list[Row], columns: Columns, header: bool | None
) -> tuple[list[Row], list[Row]]:
    """Divide the rows above the first plain row of numbers into the header and the data.

    The rows are read from the top. A title is passed over, and a row of names joins the header or
    replaces it. The first row that must be data ends the search.
    """
    names: list[Row] = []
    data_from = 0
    wordy_lines = [row.line for row in above if _is_all_words(row, columns)]
    for position, row in enumerate(above):
        is_full = len(row.cells) == columns.width
        follows_names = bool(names) and names[-1].last_line == row.line - 1
        # While a row of nothing but words is still to come, that one may be the header.
        is_last = row.line >= max(wordy_lines, default=0)
        if follows_names and _is_rule(row):
            pass
        elif follows_names and len(names) > 1 and _names_the_index(row, above[position + 1 :]):
            names.append(row)
        elif _has_only_gaps(row, columns):
            if follows_names and any(row.cells):
                break
            continue  # It is data, unless a header is still to come.
        elif not is_full or _is_padded_title(row, columns):
            if is_full and names and is_last:
                break
            _check_title(row, columns)
        elif names and _is_data_under_names(row, columns, follows_names, is_last):
            break
        elif not names and _is_first_row_data(row, columns, header, is_last):
            break
        else:
            if columns.numbers(row) and not is_last:
                _check_title(row, columns)
            if not follows_names or columns.width == 1:
                names = []
            names.append(row)
        data_from = position + 1
    return names, above[data_from:]


def _is_rule(row: Row) -> bool:
    """Return whether a row is a line of dashes, as under the header of a Markdown table."""
    return any(row.cells) and all(map(_RULE.fullmatch, filter(None, row.cells)))


def _names_the_index(row: Row, later: list[Row]) -> bool:
    """Under several rows of names, pandas gives the name of the index a row of its own."""
    is_word = bool(re.fullmatch(r"\D+", row.cells[0]))
    is_one_of_many = bool(later) and bool(re.fullmatch(r"\D+", later[0].cells[0]))
    return is_word and not any(row.cells[1:]) and len(row.cells) > 1 and not is_one_of_many


def _is_all_words(row: Row, columns: Columns) -> bool:
    """Return whether a row has only words, so that it can be nothing but names."""
    texts = columns.texts_among_numbers(row)
    has_names = not all(map(stands_for_a_value, texts)) and not _is_padded_title(row, columns)
    return len(row.cells) == columns.width and has_names and not columns.numbers(row)


def _is_data_under_names(row: Row, columns: Columns, follows_names: bool, is_last: bool) -> bool:
    """One bad cell must not make a row of data join the header, as a row of units does."""
    texts = columns.texts_among_numbers(row)
    has_label = not columns.numeric[0] and bool(row.cells[0])
    are_units = set(texts) == {"-"} and len(texts) == sum(columns.numeric) > 1 and not has_label
    if all(map(stands_for_a_value, texts)):
        return not are_units  # A dash is also the unit of a pure number.
    if columns.numbers(row):
        # After a gap it may be a header such as "wavelength, 400, 410".
        return is_last and (follows_names or not _is_named_scale(row, columns))
    return follows_names and is_last and has_label and len(texts) == 1


def _is_first_row_data(
    row: Row, columns: Columns, header: bool | None, is_last_with_words: bool
) -> bool:
    if header is not None:
        return not header
    texts = columns.texts_among_numbers(row)
    numbers = columns.numbers(row)
    if all(map(is_spreadsheet_error, texts)):
        return True
    are_classes = len(set(texts)) == len(texts) > 1 and not numbers  # Such as "<18" and ">65".
    if all(map(stands_for_a_value, texts)) and not are_classes:
        _refuse_in_doubt(row)
    if is_last_with_words and _looks_like_data(row, columns) and not _is_named_scale(row, columns):
        _refuse_in_doubt(row)
    return False


def _begins_as_data(row: Row) -> bool:
    return is_number(row.cells[0]) and sum(map(is_number, row.cells)) > 1


def _looks_like_data(row: Row, columns: Columns) -> bool:
    return _begins_as_data(row) or 2 * len(columns.numbers(row)) >= sum(columns.numeric)


def _is_named_scale(row: Row, columns: Columns) -> bool:
    """Return whether a row is a name and then rising numbers, as in "wavelength, 400, 410"."""
    is_named = re.fullmatch(r"[^#\d]*", row.cells[0]) and not any(map(is_text, row.cells[1:]))
    numbers = as_numbers(list(filter(is_number, columns.numbers(row))))
    return bool(is_named and (np.diff(numbers.real) > 0).all())


def _check_title(row: Row, columns: Columns) -> None:
    """A damaged row of data must not be left out as a title."""
    if len(row.cells) == columns.width:
        is_data = _looks_like_data(row, columns)
    else:
        is_data = _begins_as_data(row)
    if is_data and not _is_named_scale(row, columns):
        text = next(filter(is_text, columns.texts_among_numbers(row) + row.cells))
        raise ValueError(f"line {row.line} has {text[:40]!r} among numbers, above the table")


def _refuse_in_doubt(row: Row) -> NoReturn:
    raise ValueError(
        f"line {row.line} could be a header or data: {', '.join(row.cells)[:60]!r}. "
        "Say which with header=True or header=False (--header or --no-header)"
    )


def _with_index_cell(
    row: Row,
    below: list[Row],
    columns: Columns,
    dialect: Dialect,
    header: bool | None,
    decode: bool,
) -> Row:
    """Add an empty first cell to a header that has none for the index, as R's headers do not."""
    if len(row.cells) != columns.width - 1:
        return row
    with_index = replace(row, cells=["", *row.cells])
    # pandas leaves a blank above its index.
    is_blank_above = row.is_indented and not any(one.is_indented for one in below)
    if not columns.numeric[0] or (dialect.is_padded and is_blank_above):
        return with_index
    if not (decode or header) or row.last_line < below[0].line - 1:
        return row
    has_integers = all(is_integer(cell) for one in below for cell in one.cells)
    if columns.width == 2 and dialect.separator == "," and has_integers and not header:
        raise ValueError(
            f"line {row.line} has one name, so the commas under it may mark decimals or columns. "
            "Save the numbers with decimal points; header=False (--no-header) reads two columns"
        )
    index = [one.cells[0] for one in below]
    is_numbered = len(index) > 1 and (_counts_from(0, index) or _counts_from(1, index))
    if is_numbered and not header and (columns.width == 2 or dialect.is_padded):
        raise ValueError(
            f"line {row.line} could be a title, or a header with no name for an index. "
            "Say which with header=True or header=False (--header or --no-header)"
        )
    if is_numbered or (header and columns.width > 2):
        return with_index
    return row


def _comment_header(above: list[Row], columns: Columns) -> list[Row]:
    """Return the last comment that has a word for each column, as `np.savetxt` writes it."""
    for row in reversed(above):
        if columns.is_comment(row):
            first = row.cells[0].lstrip("# ")
            cells = [first, *row.cells[1:]] if first else row.cells[1:]
            if len(cells) == columns.width - 1 and row is above[-1] and not columns.numeric[0]:
                cells = ["", *cells]
            if len(cells) == columns.width and (any(cells[1:]) or columns.width == 1):
                return [replace(row, cells=cells)]
    return []


def _joined_names(rows: list[Row], columns: Columns) -> list[str]:
    parts = ([*row.cells, *[""] * columns.width][: columns.width] for row in rows)
    names = [" ".join(filter(None, words)) for words in zip(*parts, strict=True)]
    # "Unnamed: 0" is pandas' name for an index that it has read back.
    is_index = rows[0].cells[0] in ("", "Unnamed: 0")
    return ["" if is_index else names[0], *names[1:]]


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _is_header_of_numbers(data: list[Row], columns: Columns, remarks: list[str]) -> bool:
    """Return whether a first row of numbers is a header. Raise if that cannot be told.

    pandas numbers the columns that have no names, and years may head columns too.
    """
    first = data[0].cells
    rest = data[1:]
    if not rest or not all(map(is_number, filter(None, compress(first, columns.numeric)))):
        return False
    index = [row.cells[0] for row in rest]
    is_in_doubt = False
    if not first[0] and len(first) > 1 and all(first[1:]) and all(index):
        is_indexed = not columns.numeric[0] or _counts_from(0, index)
        if is_indexed or _counts_from(0, first[1:]):
            return True
        is_in_doubt = all(map(is_integer, index)) or _is_scale(index)
    elif _counts_from(0, first) or (all(map(is_integer, first)) and _is_scale(first)):
        is_in_doubt = not any(is_integer(cell) for row in rest for cell in row.cells)
        if is_in_doubt and len(first) > 2 and _counts_from(0, first):
            return True
    elif not all(columns.numeric):
        is_in_doubt = all(map(is_integer, compress(first, columns.numeric)))
    if is_in_doubt:
        _refuse_in_doubt(data[0])
    if _counts_from(0, first) and columns.width > 1:  # It may be pandas' header all the same.
        remarks.append("the first row, 0, 1, …, is read as data")
    return False


def _is_scale(cells: list[str]) -> bool:
    """Return whether these are three or more numbers that rise or fall, as years or times do."""
    if len(cells) < 3 or not all(map(is_number, cells)):
        return False
    steps = np.diff(as_numbers(cells).real)
    return bool((steps > 0).all() or (steps < 0).all())
