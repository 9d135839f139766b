"""The shapes that a call refused, lined up in columns."""

from dataclasses import dataclass

from ndviz.display.explain.chips import Chip


@dataclass(frozen=True, slots=True)
class Clash:
    rows: list[tuple[str, list[Chip | None]]]
    """Each operand has a name, and an axis or nothing in each column."""
    columns: tuple[int, ...]
    """The sizes in these columns do not agree."""

    def lines(self) -> list[str]:
        """Return the shapes as aligned text, with a ^ under each column that does not agree."""
        table = [(name, [_size_text(chip) for chip in chips]) for name, chips in self.rows]
        name_width = max((len(name) for name, _ in table), default=0)
        width = 2 + max((len(size) for _, sizes in table for size in sizes), default=0)
        if self.columns:
            markers = [""] * (max(self.columns) + 1)
            for column in self.columns:
                markers[column] = "^"
            table.append(("", markers))
        lines = []
        for name, texts in table:
            line = name.ljust(name_width) + "".join(text.rjust(width) for text in texts)
            lines.append(line.rstrip())
        return lines


def _size_text(chip: Chip | None) -> str:
    if chip is None:
        return ""
    return str(chip.size)
