"""Shortens the table of a model: repeated layers become one row, unless one of them stands out.

Rows are similar if they have the same dtype and shape, and their names differ only in numbers.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from ndviz.analysis.merging import merge_statistics
from ndviz.analysis.scan import Scan
from ndviz.core.formatting import brief
from ndviz.display.look.rows import Row, row_from_scan

_MAX_UNFOLDED_ROWS = 40
_MIN_SIMILAR = 3
"""Fewer rows than this are not merged, and cannot tell what is usual among them."""
_UNUSUAL_RATIO = 20
"""A row stands out if its values are this many times larger or smaller than is usual."""
_NUMBER_IN_NAME = re.compile(r"(?<![^._/\[a-z])\d+(?=[._/\]]|$)")


def unusual_rows(rows: Sequence[Row | None]) -> dict[int, str]:
    """Return the positions of the rows that differ from most, each with a sentence or ""."""
    present = {position: row for position, row in enumerate(rows) if row}
    most_are_healthy = 2 * sum(row.unhealthy for row in present.values()) <= len(rows)
    unusual = {at: "" for at, row in present.items() if row.unhealthy == most_are_healthy}

    sizes = {position: _largest_magnitude(row) for position, row in present.items()}
    known = {position: size for position, size in sizes.items() if size is not None}
    if len(known) < _MIN_SIMILAR:
        return unusual
    usual = median(known.values())
    for position, size in known.items():
        if usual == 0 or size == 0:
            if size != usual:
                unusual[position] = ""
        elif not 1 / _UNUSUAL_RATIO < size / usual < _UNUSUAL_RATIO:
            unusual[position] = f"It is {brief(size / usual)} times as large as similar arrays."
    return unusual


def _largest_magnitude(row: Row) -> float | None:
    statistics = row.statistics
    if statistics is None or statistics.min is None:
        return None
    if np.asarray(statistics.min).dtype.kind in "mMb":
        return None
    return max(-float(statistics.min), float(statistics.max))


def merged_row(name: str, rows: Sequence[Row]) -> Row:
    """Return one row with the statistics of all the values of these rows together."""
    first = rows[0]
    scans = [row.scan for row in rows if row.scan]
    if len(rows) == 1 or len(scans) < len(rows):
        return replace(first, name=name, count=len(rows))
    merged = merge_statistics([scan.drawn for scan in scans])
    sample = np.concatenate([scan.sample for scan in scans])
    scan = Scan(merged, merged, sample, {}, steps=scans[0].steps)
    size = sum(row.size for row in rows)
    nbytes = sum(row.nbytes for row in rows)
    row = row_from_scan((name, first.dtype, first.shape, size, nbytes), scan, first.quantity)
    return replace(row, count=len(rows))


def marked(rows: Sequence[Row]) -> list[Row]:
    """Return the same rows, with a mark and a note on each that stands out among similar rows."""
    rows = list(rows)
    for group in _similar_groups(rows):
        for position, reason in unusual_rows([rows[number] for number in group]).items():
            row = rows[group[position]]
            rows[group[position]] = replace(row, is_odd=True, note=f"{row.note} {reason}".strip())
    return rows


def folded(rows: Sequence[Row]) -> list[Row]:
    """Merge the similar rows of a long table, after `marked`. Any that stands out follows them."""
    if len(rows) <= _MAX_UNFOLDED_ROWS:
        return list(rows)
    short = []
    for numbers in _similar_groups(rows):
        group = [rows[number] for number in numbers]
        ordinary = [row for row in group if not _needs_own_row(row)]
        if len(ordinary) >= _MIN_SIMILAR:
            ordinary = [merged_row(f"{_name_pattern(ordinary)} ×{len(ordinary):,}", ordinary)]
        short += ordinary
        short += [row for row in group if _needs_own_row(row)]
    return short


def _needs_own_row(row: Row) -> bool:
    return row.is_odd or row.unhealthy or row.is_tied


def _similar_groups(rows: Sequence[Row]) -> list[list[int]]:
    groups = defaultdict(list)
    for number, row in enumerate(rows):
        groups[_NUMBER_IN_NAME.sub("*", row.name), row.dtype, row.shape].append(number)
    return list(groups.values())


def _name_pattern(rows: Sequence[Row]) -> str:
    """Return the name with a star for each number that differs, as in "layer2.*.conv1.weight"."""
    columns = zip(*(_NUMBER_IN_NAME.findall(row.name) for row in rows), strict=True)
    texts = (column[0] if len(set(column)) == 1 else "*" for column in columns)
    return _NUMBER_IN_NAME.sub(lambda _: next(texts), rows[0].name)
