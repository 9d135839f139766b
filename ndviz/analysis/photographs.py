"""The one definition of the shape of a photograph."""

from collections.abc import Sequence

MIN_SIDE = 16
"""An array with a shorter side is more likely a table or a kernel than a photograph."""
CHANNEL_COUNTS = (3, 4)
"""A colour photograph has red, green and blue, and it may have alpha."""


def is_photograph_plane(sides: Sequence[int]) -> bool:
    """Return whether at least two of these axis sizes are long enough for a photograph."""
    return sum(side >= MIN_SIDE for side in sides) >= 2


def may_hold_colours(shape: Sequence[int], axis: int) -> bool:
    """Return whether an axis has the size and the place of a photograph's colour channels.

    The channels are either the last axis, or the axis before the rows and the columns.
    """
    if len(shape) < 3 or shape[axis] not in CHANNEL_COUNTS:
        return False
    if axis == len(shape) - 1:
        return is_photograph_plane(shape[-3:-1])
    return axis == len(shape) - 3 and is_photograph_plane(shape[-2:])
