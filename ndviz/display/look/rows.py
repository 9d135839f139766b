"""Many arrays as one aligned table: a model's weights, or the fields of a record."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from markupsafe import Markup

from ndviz.analysis.quantities import NO_QUANTITY, overall_quantity
from ndviz.analysis.scan import Scan, even_steps, scan_array, scan_sample, thinned
from ndviz.analysis.statistics import Statistics
from ndviz.core.formatting import byte_size, count_text, counted, printable, shape_text
from ndviz.display.header import Rounded, rounded_statistics
from ndviz.display.histogram import bar_heights, histogram_image
from ndviz.display.markup import render, within_limit
from ndviz.display.progress import progress_bar
from ndviz.scene.legend import Swatch, special_swatches, special_texts
from ndviz.scene.palettes import SEQUENTIAL, palette
from ndviz.scene.reader import is_sampled
from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, UnreadableError, cause_of
from ndviz.sources.members import member_source, members
from ndviz.sources.source import Source
from ndviz.sources.trees import gradient_of, identity_of

COLUMNS = ("min", "max", "mean", "std")
_SAMPLE = 2**20
_MIN_SAMPLE = 2**12
_MIN_ROW_BYTES = 300
_MIN_LINE_BYTES = 40


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    dtype: str
    shape: str
    size: int
    nbytes: int
    statistics: Statistics | None = None
    numbers: tuple[Rounded | None, ...] = (None,) * len(COLUMNS)
    histogram: str = ""
    specials: tuple[Swatch, ...] = ()
    note: str = ""
    scan: Scan | None = None
    """With a small sample, for the histogram of several rows together."""
    is_tied: bool = False
    """Whether its values are those of an earlier row, and so are counted there."""
    is_odd: bool = False
    count: int = 1

    @property
    def remarks(self) -> str:
        return ", ".join(filter(None, (*(one.text for one in self.specials), self.note)))

    @property
    def is_read(self) -> bool:
        return self.statistics is not None and self.statistics.size == self.size

    @property
    def unhealthy(self) -> bool:
        known = self.statistics
        return known is not None and bool(known.nan or known.posinf or known.neginf)


def unread_reason(source: Source, *, exact: bool) -> str | None:
    """Why a view shows no values, if it does not."""
    if source.absent:
        return source.absent
    if not source.size:
        return "empty: there are no values"
    return "not read: exact=True reads it" if source.lazy and not exact else None


def rows_of(collection: Any, *, exact: bool, gradients: bool = False) -> list[Row]:
    """A gradient has a row if it is unhealthy, or with `gradients`.

    The rows of a large file share one sample, so that its table is as quick as a small one's.
    """
    most = None
    if isinstance(collection, Archive) and collection.is_large:
        most = max(_MIN_SAMPLE, _SAMPLE // len(collection))

    def row(name: str, source: Source) -> Row:
        try:
            return row_of(name, source, exact=exact, most=most)
        except UnreadableError as error:  # Such as a damaged chunk.
            absent = AbsentSource(source.shape, source.dtype, cause_of(error))
            return row_of(name, absent, exact=exact)

    rows, firsts = list[Row](), dict[Hashable, tuple[Any, Row]]()
    for name, x in members(collection):
        if (key := identity_of(x)) in firsts:
            first = firsts[key][1]
            rows.append(
                replace(
                    first, name=printable(name, 120), note=f"tied to {first.name}", is_tied=True
                )
            )
            continue
        rows.append(row(name, member_source(x)))
        if key is not None:
            firsts[key] = x, rows[-1]
        if (gradient := gradient_of(x)) is not None:
            own = row(f"{name}.grad", member_source(gradient))
            rows += [own] if gradients or own.unhealthy else []
    return rows


def row_of(name: str, source: Source, *, exact: bool, most: int | None = None) -> Row:
    """Of more than `most` values, so many are sampled."""
    facts = (
        printable(name, 120),
        printable(source.dtype_name, 30),
        printable(shape_text(source.shape, source.names), 80),
        source.size,
        source.nbytes,
    )
    if reason := unread_reason(source, exact=exact):
        return Row(*facts, note=printable(reason))
    quantity = overall_quantity(source.dtype)
    if not exact and (is_sampled(source) or (most and source.size > most)):
        scan = scan_sample(source, quantity, even_steps(source.shape, most or _SAMPLE))
    else:
        with progress_bar(source) as progress:
            scan = scan_array(source, quantity, progress=progress)
    return row_from_scan(facts, scan, quantity.name, source.reading_notes)


def row_from_scan(
    facts: tuple[str, str, str, int, int], scan: Scan, of: str = "value", said: Sequence[str] = ()
) -> Row:
    """`of` names what was measured of each value."""
    drawn = of != NO_QUANTITY and scan.drawn.min is not None
    numbers = rounded_statistics(scan.drawn) if drawn else {}
    notes = {
        f"figures of the {of}": drawn and of != "value",
        "all zero": scan.statistics.zeros == scan.statistics.size > 1,
        f"sampled: {count_text(scan.statistics.size)} values": scan.steps,
    }
    return Row(
        *facts,
        scan.statistics,
        tuple(map(numbers.get, COLUMNS)),
        histogram_image(bar_heights(scan)) if drawn and scan.statistics.size > 1 else "",
        tuple(special_swatches(special_texts(scan.statistics), palette(SEQUENTIAL))),
        ", ".join([*(note for note in notes if notes[note]), *map(printable, said)]),
        thinned(scan),
    )


def table_html(rows: Sequence[Row], noun: str, limit: int) -> Markup:
    """As many rows as fit in `limit` bytes. Unhealthy ones are the last to be left out."""

    def draw(allowance: int) -> str:
        kept, hidden = _most_urgent(rows, allowance // _MIN_ROW_BYTES)
        return render("rows.html", rows=kept, noun=noun, more=len(rows) - len(kept), hidden=hidden)

    return Markup(within_limit(draw, limit))


def _most_urgent(rows: Sequence[Row], count: int) -> tuple[list[Row], int]:
    """That many rows in their order, and how many unhealthy ones are not among them."""
    by_urgency = sorted(range(len(rows)), key=lambda n: (not rows[n].unhealthy, not rows[n].is_odd))
    hidden = sum(rows[number].unhealthy for number in by_urgency[count:])
    return [rows[number] for number in sorted(by_urgency[:count])], hidden


def totals(rows: Sequence[Row]) -> list[str]:
    """How many arrays, values and bytes there are, and whether all is well."""
    tied, rows = sum(row.is_tied for row in rows), [row for row in rows if not row.is_tied]
    unhealthy = sum(row.unhealthy for row in rows)
    read = [row for row in rows if row.is_read]
    health = f"{unhealthy} with NaN or infinity" if unhealthy else "no NaN or infinity"
    if sum(row.size for row in read) < sum(row.size for row in rows):
        health += " in what was read"
    parts = [counted(len(rows), "array"), f"{count_text(sum(row.size for row in rows))} values"]
    parts.append(byte_size(sum(row.nbytes for row in rows)))
    parts += [f"{count_text(tied)} tied, counted once"] * bool(tied)
    return [*parts, health] if any(row.statistics for row in rows) else parts


def table_text(rows: Sequence[Row], limit: int | None) -> str:
    """Of about `limit` bytes at most. Unhealthy rows are the last to be left out."""

    def draw(allowance: int) -> str:
        kept, hidden = _most_urgent(rows, allowance // _MIN_LINE_BYTES)
        if len(kept) == len(rows):
            return _aligned(rows)
        left_out = f"{len(rows) - len(kept):,} more rows, {hidden:,} with NaN or infinity"
        return f"{_aligned(kept)}\n… {left_out}: print() lists them all"

    if not rows:
        return ""
    return _aligned(rows) if limit is None else str(within_limit(draw, limit))


def _aligned(rows: Sequence[Row]) -> str:
    table = [["", "name", "dtype", "shape", *COLUMNS, ""]]
    for row in rows:
        numbers = [number.text if number else "" for number in row.numbers]
        mark = "!" if row.unhealthy else "?" if row.is_odd else ""
        table.append([mark, row.name, row.dtype, row.shape, *numbers, row.remarks])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    aligns = "<<<<" + ">" * len(COLUMNS) + "<"
    formats = [f"{align}{width}" for align, width in zip(aligns, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in table)
