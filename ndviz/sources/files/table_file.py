"""Tables of numbers in text, as NumPy, pandas and spreadsheets write them."""

from collections.abc import Sequence
from itertools import compress, takewhile
from pathlib import Path

import numpy as np

from ndviz.sources.columns import joined
from ndviz.sources.files.table_body import Body
from ndviz.sources.files.table_cells import remarks_on_points
from ndviz.sources.files.table_header import Columns, find_heading
from ndviz.sources.files.table_text import dialect_of, lines_of, sampled_lines, text_of
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning, step_between
from ndviz.sources.source import HostArray

_MAX_RUNS_NAMED = 3


def read(
    path: Path, decode: bool, header: bool | None = None, encoding: str | None = None
) -> HostArray:
    text = text_of(path, encoding)
    sample = sampled_lines(text.characters)
    dialect = dialect_of(sample)
    columns = Columns.of(sample, dialect)
    rows = dialect.rows(lines_of(text.characters))
    heading = find_heading(rows, columns, dialect, header, decode)
    remarks = text.remarks + heading.remarks
    if decode:
        sampled = list(compress(columns.sampled, columns.numeric))
        remarks += remarks_on_points(sampled, dialect.separator)

    def body_with(numeric: Sequence[bool]) -> Body:
        # pandas writes a row of NaNs just as a spreadsheet writes an empty row.
        keeps_empty_rows = not (decode and heading.is_spreadsheet)
        body = Body(
            columns, numeric, dialect, keeps_empty_rows=keeps_empty_rows, checks_commas=decode
        )
        body.read(text, heading.first_line)
        return body

    body = body_with(columns.numeric)
    if of_text := _columns_of_text(body, decode):
        body = body_with([one and n not in of_text for n, one in enumerate(columns.numeric)])
    if decode and not body.numeric.any():
        raise ValueError("it is not a table of numbers: every column is mostly text")
    if body.empty_rows:
        remarks.append(f"rows of empty cells read as NaN: {body.empty_rows:,}")
    if left_out := heading.left_out + body.left_out:
        remarks.append(f"left out as titles, comments or empty: {_lines_text(left_out)}")
    if body.first_text:
        line, cell = body.first_text
        more = body.text_counts.total() - 1
        others = f", and {more:,} more," if more else ""
        remarks.append(f"{cell[:20]!r} on line {line:,}{others} read as NaN")
    return _table(heading.names, body, remarks)


def _columns_of_text(body: Body, decode: bool) -> set[int]:
    """Return the columns read as numbers that are mostly text or, without `decode`, have any."""

    def is_mostly_text(column: int) -> bool:
        numbers = int(np.count_nonzero(~np.isnan(body.numbers[:, column])))
        return body.text_counts[column] > numbers

    return {column for column in body.text_counts if not decode or is_mostly_text(column)}


def _lines_text(lines: list[int]) -> str:
    """Return line numbers as a short text, such as "lines 1–3, 7"."""
    runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1)[:_MAX_RUNS_NAMED] + 1)
    named = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    if len(runs) > _MAX_RUNS_NAMED:
        named[-1] = f"and {len(runs[-1]):,} more"
    return f"{'line' if len(lines) == 1 else 'lines'} {', '.join(named)}"


def _table(header: list[str] | None, body: Body, remarks: list[str]) -> HostArray:
    width = len(body.numeric)
    names = header or [""] * width
    kept = [n for n in range(width) if names[n] or body.is_filled[n]]  # Some rows end in ",".
    if not header:  # Between other columns, an empty one holds NaNs.
        kept = list(range(kept[0], kept[-1] + 1))
    if len(kept) < width:
        remarks.append(f"empty columns with no name left out: {width - len(kept)}")
    rows, kept = _row_labels(header, body, kept, remarks)
    names = [names[n] for n in kept]
    if len(kept) == 1:
        values = np.ascontiguousarray(body.column(kept[0]))
        return described(values, Meaning([rows], names[0] or None, remarks=remarks))
    table = _matrix(body, kept)
    if table is None:
        table = joined(names, list(map(body.column, kept)))
    if body.count == 1 and not header and table.ndim == 2:  # As np.loadtxt gives it.
        table = table[0]
        rows = Axis()
    axes = [rows, Axis(coordinates=names if header else None)][: table.ndim]
    return described(table, Meaning(axes, remarks=remarks))


def _row_labels(
    header: list[str] | None, body: Body, kept: list[int], remarks: list[str]
) -> tuple[Axis, list[int]]:
    """Return the axis of the rows, and the columns that are left once its labels are taken out."""
    first, *rest = kept
    levels = list(takewhile(lambda n: not header[n], kept[:-1])) if header else []
    if len(levels) > 1:  # pandas' index of several levels.
        texts = (map(str, body.column(level)) for level in levels)
        remarks.append("the unnamed columns label the rows")
        return Axis(None, list(map(", ".join, zip(*texts, strict=True)))), kept[len(levels) :]
    is_only_text = first in body.texts and rest and body.numeric[rest].all()
    if not (levels or is_only_text):
        return Axis(), kept
    if first in body.texts:
        remarks.append("the first column labels the rows")
        name = header[first] if header else ""
        return Axis(name or None, body.texts[first]), rest
    labels = body.column(first).copy()
    if np.array_equal(labels, np.arange(body.count)):
        return Axis(), rest
    return Axis(None, labels, step_between(labels)), rest


def _matrix(body: Body, kept: list[int]) -> HostArray | None:
    """Return the columns as one matrix, with few copies, if they are all ordinary numbers."""
    if not body.numeric[kept].all() or any(map(body.has_wide_integers, kept)):
        return None
    numbers = body.numbers if len(kept) == len(body.numeric) else body.numbers.take(kept, axis=1)
    return numbers.real.astype(np.int64) if body.is_integer[kept].all() else numbers
