"""Where two arrays say different things of their axes or their unit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ndviz.sources.meaning import EvenCoordinates
from ndviz.sources.source import HostArray, Source

_ALIKE = ({"channel", "rgb"}, {"channel", "rgba"}, {"page", "z"}, {"page", "time"})
"""A vague name agrees with a more exact one."""


def disagreements(actual: Source, expected: Source) -> Iterator[str]:
    """Why cells at one position of two arrays may not mean the same, as far as both say."""
    if actual.unit and expected.unit and actual.unit != expected.unit:
        yield f"units differ, and are not converted: {actual.unit} against {expected.unit}"
    if len(actual.shape) != len(expected.shape):
        return
    names = list(zip(actual.names or (), expected.names or (), strict=False))
    if any(all(pair) and pair[0] != pair[1] and set(pair) not in _ALIKE for pair in names):
        lists = (", ".join(name or "?" for name in side) for side in zip(*names, strict=True))
        yield "axes differ, and are not aligned: ({}) against ({})".format(*lists)
        return
    for axis in sorted(actual.labels.keys() & expected.labels.keys()):
        name = (actual.names and actual.names[axis]) or f"axis {axis}"
        units = [side.axis_units.get(axis) for side in (actual, expected)]
        if all(units) and units[0] != units[1]:
            yield f"the coordinates of {name} are in {units[0]} against {units[1]}"
        elif how := _difference(actual.labels[axis], expected.labels[axis]):
            yield f"the coordinates of {name} {how}, and are not aligned"


def _difference(first: Sequence[Any], second: Sequence[Any]) -> str | None:
    if len(first) != len(second):
        return None
    if isinstance(first, EvenCoordinates) and isinstance(second, EvenCoordinates) and first:
        first, second = [first[0], first[-1]], [second[0], second[-1]]
    ours, theirs = np.asarray(first), np.asarray(second)
    unequal = ~_same(ours, theirs)
    if not unequal.any():
        return None
    if _same(ours[::-1], theirs).all():
        return "run opposite ways"
    return f"differ ({ours[unequal.argmax()]} against {theirs[unequal.argmax()]})"


def _same(first: HostArray, second: HostArray) -> HostArray:
    """Floats may differ by float32's rounding, in which many files store coordinates."""
    same: HostArray = (first == second) | ((first != first) & (second != second))
    kinds = {first.dtype.kind, second.dtype.kind}
    if "f" in kinds and kinds <= set("iuf") and np.isfinite(first).all() and first.size:
        same |= np.abs(first - second) <= 1e-6 * np.ptp(first.astype(float))
        same |= (first == second.astype(np.float32)) | (first.astype(np.float32) == second)
    return same
