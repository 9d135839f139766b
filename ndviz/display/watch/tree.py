"""The modules of a run as a tree, in which like layers that follow each other are one branch."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from math import hypot, isfinite, nan, sqrt
from operator import itemgetter

from ndviz.analysis.statistics import Statistics
from ndviz.core.formatting import brief, printable, shape_text
from ndviz.display.look.folding import merged_row, standing_out
from ndviz.display.look.rows import Row, row_from_scan
from ndviz.watching.record import ROOT, Output, thin_scan
from ndviz.watching.step import specials_text

_MIN_FOLDED = 3


@dataclass
class Branch:
    name: str
    kind: str = ""
    rows: list[Row] = field(default_factory=list)
    """One for each call of each of the layers that it stands for."""
    gradient: float | None = None
    """The L2 norm of its parameters' gradients. Of several layers, the largest."""
    children: list["Branch"] = field(default_factory=list)
    count: int = 1
    is_marked: bool = False

    @cached_property
    def row(self) -> Row | None:
        return merged_row(self.name, self.rows) if self.rows else None

    @property
    def remarks(self) -> str:
        """With no indices, for which there is no room."""
        if not (row := self.row) or not (known := row.statistics):
            return row.note if row else ""
        return specials_text(known.nan, known.posinf + known.neginf) or row.note

    @property
    def gradient_text(self) -> str:
        if self.gradient is None:
            return ""
        return brief(self.gradient) if isfinite(self.gradient) else "NaN or inf"

    @property
    def form(self) -> Hashable:
        own = [(row.shape, row.dtype) for row in self.rows[:1]]
        return self.kind, *own, *((child.name, child.form) for child in self.children)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Branch"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)


def tree_of(
    outputs: Mapping[str, Output], gradients: Mapping[str, Statistics], culprit: str | None
) -> Branch:
    """The branches on the way to the `culprit`'s scope are marked, and never folded."""
    branches = {"": Branch(ROOT)}

    def branch(path: str) -> Branch:
        if path not in branches:
            parent, _, name = path.rpartition(".")
            branches[path] = Branch(printable(name, 40))
            branch(parent).children.append(branches[path])
        return branches[path]

    for key, output in outputs.items():
        path = key.partition("#")[0]
        own = branch("" if path == ROOT else path)
        own.kind = printable(output.kind, 40)
        own.rows.append(_row(key, output))
    for path, found in gradients.items():
        size = nan if found.nan or found.posinf or found.neginf else _norm(found)
        for own in (branches[prefix] for prefix in _prefixes(path) if prefix in branches):
            own.gradient = hypot(own.gradient or 0, size)
    for prefix in _prefixes(culprit) if culprit else ():
        if prefix in branches:
            branches[prefix].is_marked = True
    return _folded(branches[""])


def _prefixes(path: str) -> list[str]:
    parts = path.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts) + 1)]


def _norm(found: Statistics) -> float:
    return sqrt(found.size) * hypot(abs(found.mean or 0), found.std or 0)


def _row(name: str, output: Output) -> Row:
    facts = (name, output.dtype, shape_text(output.shape), 0, 0)
    scan = output.scan if output.array is None else thin_scan(output.array)
    return row_from_scan(facts, scan) if scan else Row(*facts, note="let go")


def _folded(branch: Branch) -> Branch:
    children = []
    for _, run in groupby(map(_folded, branch.children), _likeness):
        layers = list(run)
        columns = zip(
            *([one.row for _, one in layer.walk() if one.rows] for layer in layers), strict=True
        )
        odd = (
            {number for column in columns for number in standing_out(column)}
            if layers[1:]
            else set()
        )
        apart = [number in odd or layer.is_marked for number, layer in enumerate(layers)]
        for is_odd, part in groupby(zip(apart, layers, strict=True), itemgetter(0)):
            alike = [layer for _, layer in part]
            children += alike if is_odd or len(alike) < _MIN_FOLDED else [_merged(alike)]
    branch.children = children
    if len(children) == 1 and not branch.rows and branch.name != ROOT:  # Such as a ModuleList.
        children[0].name = f"{branch.name}.{children[0].name}"
        return children[0]
    return branch


def _likeness(branch: Branch) -> Hashable:
    stem = branch.name.rstrip("0123456789")
    return (stem, branch.form) if stem != branch.name else id(branch)


def _merged(layers: Sequence[Branch]) -> Branch:
    first, last = layers[0], layers[-1]
    sizes = [layer.gradient for layer in layers if layer.gradient is not None]
    is_run = first.name != last.name
    return Branch(
        f"{first.name}–{last.name.removeprefix(first.name.rstrip('0123456789'))}"
        if is_run
        else first.name,
        first.kind,
        [row for layer in layers for row in layer.rows],
        max(sizes, key=lambda size: (not isfinite(size), size), default=None),
        [_merged(same) for same in zip(*(layer.children for layer in layers), strict=True)],
        len(layers) if is_run else first.count,
    )
