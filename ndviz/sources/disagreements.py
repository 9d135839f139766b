"""Where two arrays say different things of their axes or their unit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ndviz.core.formatting import axis_name
from ndviz.sources.meaning import EvenCoordinates
from ndviz.sources.source import HostArray, Source

_COMPATIBLE_NAMES = ({"channel", "rgb"}, {"channel", "rgba"}, {"page", "z"}, {"page", "time"})
"""A vague name agrees with a more exact one."""


def disagreements(actual: Source, expected: Source) -> Iterator[str]:
    """Yield each reason why elements at the same index of two arrays may mean different things.

    Only what both arrays state is compared.
    """
    if actual.unit and expected.unit and actual.unit != expected.unit:
        yield f"units differ, and are not converted: {actual.unit} against {expected.unit}"
    if len(actual.shape) != len(expected.shape):
        return
    if actual.names and expected.names and any(map(_names_clash, actual.names, expected.names)):
        ours = ", ".join(name or "?" for name in actual.names)
        theirs = ", ".join(name or "?" for name in expected.names)
        yield f"axes differ, and are not aligned: ({ours}) against ({theirs})"
        return
    for axis in sorted(actual.labels.keys() & expected.labels.keys()):
        name = axis_name(actual.names, axis)
        our_unit = actual.axis_units.get(axis)
        their_unit = expected.axis_units.get(axis)
        if our_unit and their_unit and our_unit != their_unit:
            yield f"the coordinates of {name} are in {our_unit} against {their_unit}"
        elif how := _difference(actual.labels[axis], expected.labels[axis]):
            yield f"the coordinates of {name} {how}, and are not aligned"


def _names_clash(ours: str | None, theirs: str | None) -> bool:
    if not ours or not theirs or ours == theirs:
        return False
    return {ours, theirs} not in _COMPATIBLE_NAMES


def _difference(first: Sequence[Any], second: Sequence[Any]) -> str | None:
    if len(first) != len(second):
        return None
    if isinstance(first, EvenCoordinates) and isinstance(second, EvenCoordinates) and first:
        # Evenly spaced coordinates agree everywhere if they agree at both ends.
        first = [first[0], first[-1]]
        second = [second[0], second[-1]]
    ours = np.asarray(first)
    theirs = np.asarray(second)
    unequal = ~_same(ours, theirs)
    if not unequal.any():
        return None
    if _same(ours[::-1], theirs).all():
        return "run opposite ways"
    return f"differ ({ours[unequal.argmax()]} against {theirs[unequal.argmax()]})"


def _same(first: HostArray, second: HostArray) -> HostArray:
    """Compare coordinates elementwise. Many files store float32, so its rounding is allowed."""
    same: HostArray = (first == second) | ((first != first) & (second != second))
    kinds = {first.dtype.kind, second.dtype.kind}
    if "f" in kinds and kinds <= set("iuf") and np.isfinite(first).all() and first.size:
        same |= np.abs(first - second) <= 1e-6 * np.ptp(first.astype(float))
        same |= (first == second.astype(np.float32)) | (first.astype(np.float32) == second)
    return same
