"""Like layers as one row, less those that stand out from the others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.analysis.specials import SPECIALS
from ndviz.analysis.statistics import Statistics
from ndviz.core.formatting import brief
from ndviz.display.look.rows import Row, row_from_scan

_LONGEST_UNFOLDED = 40
_MIN_ALIKE = 3
_ODD = 20  # Times the magnitude that is usual among its like, or a part that small.
_NUMBER = re.compile(r"(?<![^._/\[a-z])\d+(?=[._/\]]|$)")


def _magnitude(row: Row) -> float | None:
    known = row.statistics
    if known is None or known.min is None or np.asarray(known.min).dtype.kind in "mMb":
        return None
    return max(-float(known.min), float(known.max))


def standing_out(rows: Sequence[Row | None]) -> dict[int, str]:
    """Those whose magnitude or health is not that of most, by position, each with the reason."""
    known = {n: row for n, row in enumerate(rows) if row}
    is_rare = 2 * sum(row.unhealthy for row in known.values()) <= len(rows)
    odd = {n: "" for n, row in known.items() if row.unhealthy == is_rare}
    sizes = {n: size for n, row in known.items() if (size := _magnitude(row)) is not None}
    usual = median(sizes.values()) if len(sizes) >= _MIN_ALIKE else None
    for n, size in sizes.items() if usual is not None else ():
        if not (usual and size):
            odd |= {n: ""} if usual != size else {}
        elif not 1 / _ODD < size / usual < _ODD:
            odd[n] = f"{brief(size / usual)} times the size of its like"
    return odd


def merged_row(name: str, rows: Sequence[Row]) -> Row:
    """The figures of all their values together."""
    first, scans = rows[0], [row.scan for row in rows if row.scan]
    if len(rows) == 1 or len(scans) < len(rows):
        return replace(first, name=name, count=len(rows))
    parts = [scan.drawn for scan in scans]
    counts: dict[str, Any] = {
        key: sum(getattr(part, key) for part in parts) for key in ("size", "zeros", *SPECIALS)
    }
    whole = Statistics(parts[0].shape, parts[0].dtype, **counts)
    if finite := [
        p
        for p in parts
        if p.min is not None and p.mean is not None and _magnitude(first) is not None
    ]:
        weights = [p.size - sum(getattr(p, key) for key in SPECIALS) for p in finite]
        means, stds = np.array([(p.mean, p.std) for p in finite], float).T
        with np.errstate(all="ignore"):
            mean = float(np.average(means, weights=weights))
            std = float(np.average(stds**2 + (means - mean) ** 2, weights=weights) ** 0.5)
        whole = replace(
            whole,
            min=min(p.min for p in finite),
            max=max(p.max for p in finite),
            mean=mean,
            std=std,
        )
    scan = Scan(
        whole, whole, np.concatenate([one.sample for one in scans]), {}, steps=scans[0].steps
    )
    facts = (name, first.dtype, first.shape, sum(r.size for r in rows), sum(r.nbytes for r in rows))
    return replace(row_from_scan(facts, scan), count=len(rows))


def marked(rows: Sequence[Row]) -> list[Row]:
    """The same rows, with a note on each that stands out among those named and shaped as it is."""
    rows = list(rows)
    for numbers in _groups(rows):
        for at, reason in standing_out([rows[number] for number in numbers]).items():
            row = rows[numbers[at]]
            rows[numbers[at]] = replace(
                row, is_odd=True, note=", ".join(filter(None, (row.note, reason)))
            )
    return rows


def folded(rows: Sequence[Row]) -> list[Row]:
    """Of a long table that has been `marked`. A row that stands out follows its like."""
    if len(rows) <= _LONGEST_UNFOLDED:
        return list(rows)
    short = []
    for numbers in _groups(rows):
        group = [rows[number] for number in numbers]
        is_apart = [row.is_odd or row.unhealthy or row.is_tied for row in group]
        plain = [row for row, apart in zip(group, is_apart, strict=True) if not apart]
        if len(plain) >= _MIN_ALIKE:
            plain = [merged_row(f"{_pattern(plain)} ×{len(plain):,}", plain)]
        short += [*plain, *(row for row, apart in zip(group, is_apart, strict=True) if apart)]
    return short


def _groups(rows: Sequence[Row]) -> list[list[int]]:
    groups = defaultdict(list)
    for number, row in enumerate(rows):
        groups[_NUMBER.sub("*", row.name), row.dtype, row.shape].append(number)
    return list(groups.values())


def _pattern(rows: Sequence[Row]) -> str:
    """A star for each number that differs, as in "layer2.*.conv1.weight"."""
    columns = zip(*(_NUMBER.findall(row.name) for row in rows), strict=True)
    texts = (column[0] if len(set(column)) == 1 else "*" for column in columns)
    return _NUMBER.sub(lambda _: next(texts), rows[0].name)
