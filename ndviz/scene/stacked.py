"""Several arrays of one shape as a single source, so that they can share a pair of axes."""

from collections.abc import Sequence

import numpy as np

from ndviz.analysis.quantities import overall_quantity
from ndviz.core.formatting import shape_text
from ndviz.core.kinds import kind_of
from ndviz.scene.plots import as_places
from ndviz.sources.source import Block, Source
from ndviz.sources.windows import Index, Window, origin_of


class Stacked(Source):
    """The arrays lie along a new last axis, so their own axes keep their numbers.

    The values are floats. Dates are days, and complex numbers are magnitudes.
    """

    def __init__(self, members: Sequence[Source], titles: Sequence[str]) -> None:
        _check_alike(members, titles)
        first = members[0]
        self.members = members
        self.shape = (*first.shape, len(members))
        self.dtype = np.dtype(float)
        self.lazy = any(member.lazy for member in members)
        if names := next((member.names for member in members if member.names), None):
            self.names = (*names, None)
        placed = max(members, key=lambda member: len(member.labels))
        self.axis_units = placed.axis_units
        self.axis_steps = placed.axis_steps
        if first.chunks:
            self.chunks = (*first.chunks, 1)
        if len({member.name for member in members}) == 1:
            self.name = first.name
        if len({member.unit for member in members}) == 1:
            self.unit = first.unit
        self.labels = {**placed.labels, len(first.shape): list(map(_label, members, titles))}

    def axis_order(self) -> Index:
        return (len(self.shape) - 1, *self.members[0].axis_order())

    def block(self, window: Window) -> Block:
        parts = [
            as_places(overall_quantity(member.dtype).of(member).read(window[:-1]))
            for member in self.members[window[-1]]
        ]
        if len(parts) == 1:
            return Block(parts[0][..., None], origin_of(window))
        return Block(np.moveaxis(np.stack(parts), 0, -1), origin_of(window))


def holds_dates(source: Source, position: int) -> bool:
    """Return whether a source holds dates. For several arrays, `position` says which is meant."""
    if isinstance(source, Stacked):
        source = source.members[position]
    return source.dtype.kind == "M"


def _label(member: Source, title: str) -> str:
    if member.dtype.kind == "c":
        title = f"magnitude of {title}"
    if member.unit:
        return f"{title} ({member.unit})"
    return title


def _check_alike(members: Sequence[Source], titles: Sequence[str]) -> None:
    for member, title in zip(members, titles, strict=True):
        if kind_of(member.dtype) in ("text", "object", "record"):
            raise ValueError(f"{title} has no place on an axis, because it holds {member.dtype}.")
        if member.shape != members[0].shape:
            raise ValueError(
                f"{titles[0]} has shape {shape_text(members[0].shape)}, but {title} has shape "
                f"{shape_text(member.shape)}, so they cannot share an axis. "
                "Leave out view= to give each its own panel."
            )
    for axis in range(len(members[0].shape)):
        labelled = [pair for pair in zip(members, titles, strict=True) if axis in pair[0].labels]
        for member, title in labelled[1:]:
            first, first_title = labelled[0]
            has_same_unit = member.axis_units.get(axis) == first.axis_units.get(axis)
            if not has_same_unit or not np.array_equal(member.labels[axis], first.labels[axis]):
                raise ValueError(
                    f"{first_title} and {title} have different coordinates along axis {axis}, so "
                    "they cannot share it. Leave out view= to give each its own panel."
                )
