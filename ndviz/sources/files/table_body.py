"""Reads a table's rows of data.

NumPy parses the whole file if every line is a plain row. If not, it is given some thousands of
lines at a time. A batch that it refuses goes through the `csv` module, which is slower but tells
the line of a gap, a comment or a fault.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ndviz.sources.files.table_cells import check_decimal_commas, is_integer, numbers_in
from ndviz.sources.files.table_header import Columns
from ndviz.sources.files.table_text import Dialect, Row, Text, lines_of
from ndviz.sources.source import HostArray

_BATCH_CELLS = 2**16
_EXACT = 2**53  # A float64 holds every integer below this.


class Body:
    """The cells of each column. `numeric` says which columns are read as numbers."""

    def __init__(
        self,
        columns: Columns,
        numeric: Sequence[bool],
        dialect: Dialect,
        *,
        keeps_empty_rows: bool,
        checks_commas: bool,
    ) -> None:
        self._columns = columns
        self._dialect = dialect
        self._keeps_empty_rows = keeps_empty_rows
        self._checks_commas = checks_commas
        self._batches: list[HostArray] = []
        self._wide_integers: dict[int, list[tuple[int, HostArray]]] = defaultdict(list)
        self.numeric = np.array(numeric)
        self.is_integer = self.numeric & [_may_be_integers(one) for one in columns.sampled]
        self.is_filled = np.zeros(columns.width, bool)
        self.count = 0
        self.empty_rows = 0
        self.numbers = np.zeros((0, columns.width))
        """The numbers of all the columns. A column of text has zeros here."""
        self.texts: dict[int, list[str]] = {int(n): [] for n in np.flatnonzero(~self.numeric)}
        self.left_out: list[int] = []
        self.text_counts: Counter[int] = Counter()
        """How many cells of each column of numbers hold text, and are NaN."""
        self.first_text: tuple[int, str] | None = None

    def read(self, text: Text, first_line: int) -> None:
        if not self._add_file(text, first_line):
            lines = islice(lines_of(text.characters), first_line - 1, None)
            line = first_line
            while batch := list(islice(lines, max(1, _BATCH_CELLS // self._columns.width))):
                line = self._add_batch(batch, line, lines)
        if not self.count:
            raise ValueError("it has a header, but no row of data")
        is_one = len(self._batches) == 1
        self.numbers = self._batches[0] if is_one else np.concatenate(self._batches)
        self._batches.clear()

    def has_wide_integers(self, column: int) -> bool:
        return bool(self.is_integer[column]) and column in self._wide_integers

    def column(self, number: int) -> HostArray:
        """Return a column's values, in the type that suits that column alone."""
        if number in self.texts:
            return np.array(self.texts[number])
        values = self.numbers[:, number]
        if not self.is_integer[number]:
            return values if values.imag.any() else values.real
        wide = self._wide_integers.get(number, [])
        is_unsigned = any(part.dtype == np.uint64 for _, part in wide)
        if is_unsigned and (values.real < 0).any():
            return values.real
        with np.errstate(invalid="ignore"):
            integers = values.real.astype(np.uint64 if is_unsigned else np.int64)
        for start, part in wide:
            integers[start : start + len(part)] = part
        return integers

    def _add_file(self, text: Text, first_line: int) -> bool:
        """Try to read the whole file with one call of NumPy, and return whether that worked.

        NumPy is twice as quick on a file as on a list of short lines.
        """
        characters = text.characters
        # NumPy would keep a byte order mark in a first cell that is text.
        if self._may_mislead_numpy(characters) or (first_line == 1 and 0 in self.texts):
            return False
        breaks = characters.count("\n")
        last_breaks = len(characters) - len(characters.rstrip("\n"))
        last_line = breaks - last_breaks + 1
        count = last_line - first_line + 1
        options = {"skiprows": first_line - 1, "encoding": text.encoding}
        if not self._add_plain(text.path.absolute(), count, **options):
            return False
        self.left_out += range(last_line + 1, breaks + 1)
        return True

    def _add_batch(self, batch: list[str], line: int, later_lines: Iterator[str]) -> int:
        """Read some lines, and return the number of the next one.

        A quoted cell may go on beyond the batch, and then takes some of `later_lines`.
        """
        end = line + len(batch)
        characters = "\n".join(batch)
        if not self._may_mislead_numpy(characters) and self._add_plain(batch, len(batch)):
            return end
        if '"' not in characters and "#" not in characters and self._keeps_empty_rows:
            cells = self._dialect.split(batch)
            if set(map(len, cells)) == {self._columns.width} and [""] not in cells:
                self._add_cells(cells, range(line, end))
                return end
        rows = []
        for row in self._dialect.rows(chain(batch, later_lines), line):
            if self._is_data(row):
                rows.append(row)
            if row.last_line + 1 >= end:
                break
        if rows:
            self._add_cells([one.cells for one in rows], [one.line for one in rows])
        return row.last_line + 1

    def _may_mislead_numpy(self, characters: str) -> bool:
        """Return whether NumPy could misread this text without raising an error.

        It accepts an open quote. In a column of text it keeps comments, and quotes after a space.
        """
        if '"' in characters and characters.count('"') % 2:
            return True
        if not self.texts:
            return False
        return "#" in characters or (not self._dialect.is_padded and ' "' in characters)

    def _add_plain(self, lines: Path | list[str], count: int, **options: Any) -> bool:
        """Read lines with `np.loadtxt`. Return False unless that gives `count` rows."""
        types = np.where(self.numeric, np.where(self.is_integer, "i8", "f8"), "O")
        is_uniform = (types == types[0]).all() and not self.texts
        try:
            # Older versions only warn when they cut 1.5 to an integer.
            with warnings.catch_warnings(action="error"):
                table = np.loadtxt(
                    lines,
                    types[0] if is_uniform else [("", kind) for kind in types],
                    comments=None,
                    delimiter=None if self._dialect.is_padded else self._dialect.separator,
                    quotechar='"',
                    ndmin=2 if is_uniform else 1,
                    **options,
                )
        except (ValueError, Warning):
            return False
        if len(table) != count or (is_uniform and table.shape[1] != len(types)):
            return False
        numbers = table.astype(float, copy=False) if is_uniform else np.zeros((count, len(types)))
        fields = table.dtype.names or ()
        for column, name in enumerate(fields):
            if column not in self.texts:
                numbers[:, column] = table[name]
        if self.is_integer.any() and _has_wide_values(numbers, self.is_integer):
            return False
        for column, texts in self.texts.items():
            cells = list(map(str.strip, table[fields[column]]))
            self.is_filled[column] |= any(cells)
            texts += cells
        self.is_filled |= self.numeric
        self._add(numbers)
        return True

    def _add_cells(self, rows: list[list[str]], lines: Sequence[int]) -> None:
        columns = list(zip(*rows, strict=True))
        if self._checks_commas:
            of_numbers = [cells for number, cells in enumerate(columns) if number not in self.texts]
            check_decimal_commas(of_numbers, lines, self._dialect.separator)
        self.is_filled |= list(map(any, columns))
        self.empty_rows += rows.count([""] * len(columns))
        values = [self._parsed(number, cells, lines) for number, cells in enumerate(columns)]
        dtype = np.result_type(float, *{column.dtype for column in values})
        self._add(np.stack(values, axis=1, dtype=dtype))

    def _is_data(self, row: Row) -> bool:
        is_empty = not any(row.cells)
        is_full = len(row.cells) == self._columns.width
        if (is_empty and not (is_full and self._keeps_empty_rows)) or self._columns.is_comment(row):
            self.left_out += range(row.line, row.last_line + 1)
            return False
        if not is_full:
            cells = "1 cell" if len(row.cells) == 1 else f"{len(row.cells)} cells"
            raise ValueError(
                f"line {row.line} has {cells}, and other rows have "
                f"{self._columns.width}: {', '.join(row.cells)[:60]!r}"
            )
        return True

    def _parsed(self, column: int, cells: Sequence[str], lines: Sequence[int]) -> HostArray:
        if column in self.texts:
            self.texts[column] += map(str.strip, cells)
            return np.zeros(len(cells))
        values, with_text = numbers_in(cells, lines)
        if with_text:
            self.text_counts[column] += len(with_text)
            first = (lines[with_text[0]], cells[with_text[0]].strip())
            self.first_text = min(first, self.first_text or first)
        if values.dtype.kind not in "iu":
            self.is_integer[column] = False
        elif np.abs(values.astype(float)).max() >= _EXACT:
            self._wide_integers[column].append((self.count, values))
        return values

    def _add(self, numbers: HostArray) -> None:
        self._batches.append(numbers)
        self.count += len(numbers)


def _may_be_integers(sampled: Sequence[str]) -> bool:
    """The last cell is the one that is surely no header's."""
    return is_integer(sampled[-1])


def _has_wide_values(numbers: HostArray, is_counted: HostArray) -> bool:
    """Return whether a float64 may have rounded an integer in the columns that are counted."""
    counted = numbers if is_counted.all() else numbers[:, is_counted]
    return bool(max(counted.max(), -counted.min()) >= _EXACT)
