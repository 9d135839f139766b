"""The shapes that a call refused, lined up in columns."""

from dataclasses import dataclass

from ndviz.display.explain.chips import Chip


@dataclass(frozen=True, slots=True)
class Clash:
    rows: list[tuple[str, list[Chip | None]]]
    """Each operand's name, and its axis in each column."""
    columns: tuple[int, ...]
    """Those whose sizes do not agree."""

    def lines(self) -> list[str]:
        indent = max((len(label) for label, _ in self.rows), default=0)
        width = 2 + max((len(str(c.size)) for _, row in self.rows for c in row if c), default=0)
        table = [(label, [chip.size if chip else "" for chip in row]) for label, row in self.rows]
        if self.columns:
            table.append(("", ["^" * (n in self.columns) for n in range(max(self.columns) + 1)]))
        return [
            (label.ljust(indent) + "".join(f"{cell:>{width}}" for cell in cells)).rstrip()
            for label, cells in table
        ]
