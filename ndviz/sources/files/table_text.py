"""A table's file as text, and that text as rows of cells."""

import bz2
import csv
import gzip
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.table_cells import is_meant_as_number, is_spreadsheet_error

MAX_BYTES = 2**26
SAMPLED_ROWS = 200
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# With more to choose from, the library takes a short header such as "T (°C)" for Chinese.
_REMARKS_BY_ENCODING: dict[str, list[str]] = {
    "utf_8": [],
    "utf_16": ["read as UTF-16"],
    "cp1252": ["read as Windows-1252: encoding= gives another"],
}
_PIECES = 8  # Of a long text, whose lines show how its cells are separated and what they hold.
_PIECE = 2**14  # Characters.
_SPLIT_AT_ONCE = 2**20  # Characters. A list of all the lines would be many times the file's size.


@dataclass(frozen=True, slots=True)
class Text:
    path: Path
    characters: str
    """Every line in it ends with a plain line feed."""
    encoding: str
    remarks: list[str]


def text_of(path: Path, encoding: str | None) -> Text:
    opener = _OPENERS.get(path.suffix.lower(), open)
    check_whole(path.stat().st_size, MAX_BYTES)
    with opener(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"decompressed, it is over the limit of {MAX_BYTES // 2**20} MiB")
    if encoding:
        text = data.decode(encoding).removeprefix("\ufeff")
        remarks = [f"read as {encoding}"]
    else:
        text, encoding = _decoded(data)
        remarks = _REMARKS_BY_ENCODING[encoding].copy()
    if "\0" in text:
        raise ValueError("it is not text: it has a zero byte. If it is UTF-16, encoding= reads it")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Text(path, text, encoding, remarks)


def _decoded(data: bytes) -> tuple[str, str]:
    # A table is mostly punctuation, which the library's usual threshold rejects as noise.
    matches = from_bytes(
        data, cp_isolation=list(_REMARKS_BY_ENCODING), threshold=100, preemptive_behaviour=False
    )
    # Of the encodings that fit, UTF-8 is the one that hardly ever fits by chance.
    match = min(matches, key=lambda one: one.encoding != "utf_8", default=None)
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252: encoding= gives another")
    return str(match), match.encoding


def lines_of(text: str) -> Iterator[str]:
    def pieces() -> Iterator[list[str]]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + _SPLIT_AT_ONCE) + 1 or len(text)
            yield text[start:end].removesuffix("\n").split("\n")
            start = end

    return chain.from_iterable(pieces())


def sampled_lines(text: str) -> list[str]:
    """Return all the lines of a short text, or some from each part of a long one."""
    if len(text) <= 2 * _PIECES * _PIECE:
        return list(lines_of(text))
    lines: list[str] = []
    end = 0
    for number in range(_PIECES + 1):
        middle = (len(text) - _PIECE) * number // _PIECES
        start = max(end, text.rfind("\n", 0, middle) + 1)
        end = text.find("\n", max(start, middle + _PIECE)) + 1 or len(text)
        lines += lines_of(text[start:end])
    return lines


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """The number of its first line, from 1."""
    last_line: int
    cells: list[str]
    """Its cells. A blank line has none."""
    is_indented: bool = False

    @property
    def begins_as_comment(self) -> bool:
        return bool(self.cells) and begins_as_comment(self.cells[0])


def begins_as_comment(cell: str) -> bool:
    return cell.startswith("#") and not is_spreadsheet_error(cell)


@dataclass(frozen=True, slots=True)
class Dialect:
    separator: str
    is_padded: bool = False
    """True if any number of spaces separates two cells."""

    def cells_of(self, line: str) -> list[str]:
        """Return the cells of one line, which may be from the middle of a quoted cell."""
        return [cell.strip() for cell in next(self._reader([line]), [])]

    def split(self, lines: list[str]) -> list[list[str]]:
        """Return the cells of lines that hold no quote. The cells may end in spaces."""
        return list(self._reader(lines))

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Row]:
        """Yield the rows of these lines. A line is not taken until a row needs it."""
        remaining = iter(lines)
        number = first_line
        for line in remaining:
            taken = [line]
            if '"' in line and not line.startswith("# "):
                cells = self._quoted_cells(taken, remaining, number)
            elif line.strip(" ") or (line and self.separator == " " and not self.is_padded):
                cells = next(self._reader(taken))
            else:
                cells = []
            last_line = number + len(taken) - 1
            yield Row(number, last_line, list(map(str.strip, cells)), line.startswith(" "))
            number = last_line + 1

    def _quoted_cells(self, taken: list[str], remaining: Iterator[str], number: int) -> list[str]:
        """A quoted cell may go on in the next lines, which are then added to `taken`."""

        def with_line_ends() -> Iterator[str]:
            yield f"{taken[0]}\n"
            for line in remaining:
                taken.append(line)
                yield f"{line}\n"

        try:
            cells = next(self._reader(with_line_ends()))
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                next(self._reader(taken, strict=True))  # A stray quote must not swallow rows.
        except csv.Error:
            raise ValueError(f"line {number} opens a quote that is not closed") from None
        return cells

    def _reader(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        if self.is_padded:
            lines = (line.rstrip() + "\n" * line.endswith("\n") for line in lines)
        skips = self.is_padded or self.separator != " "
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=skips, strict=strict)


def dialect_of(sample: list[str]) -> Dialect:
    """Find the separator that gives the most numbers. A comma may also be a decimal point."""
    lines = [line for line in sample if line.strip() and not line.startswith("# ")]
    with_digits = [line for line in lines if re.search(r"\d", line) and line[0] != "#"]
    judged = spread(with_digits or lines)
    unquoted = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in judged]

    def is_in_most(separator: str) -> bool:
        return 2 * sum(separator in line for line in unquoted) > len(unquoted)

    def merit(dialect: Dialect) -> tuple[int, int]:
        cells = chain.from_iterable(map(dialect.cells_of, judged))
        return sum(map(is_meant_as_number, cells)), _agreement(dialect, lines[:1] + judged)

    candidates = [Dialect(separator) for separator in "\t;|," if is_in_most(separator)]
    if candidates:
        return max(candidates, key=merit) if len(candidates) > 1 else candidates[0]
    padded = Dialect(" ", is_padded=True)
    single = Dialect(" ")
    # pandas writes a missing value as nothing, also between single spaces.
    rows = [line for line in sample if line and line[0] != "#"]
    if rows and " " in rows[0] and _agreement(padded, rows) < _agreement(single, rows) == len(rows):
        return single
    if is_in_most(" "):
        return padded
    return Dialect(";")  # There is only one column, so any separator that is absent will do.


def _agreement(dialect: Dialect, lines: list[str]) -> int:
    """Count the lines that have the most common number of cells."""
    return max(Counter(len(dialect.cells_of(line)) for line in lines).values())


def spread(items: list[Any]) -> list[Any]:
    """Return up to `SAMPLED_ROWS` items, evenly spaced, with the last among them."""
    step = len(items) // SAMPLED_ROWS + 1
    return items[::-step][::-1]
