"""The effects of arrays that have no map, because they are new or because it is unknown."""

from __future__ import annotations

from collections.abc import Sequence

from ndviz.tracing.axes import Axes
from ndviz.tracing.layout import Shape
from ndviz.tracing.step import Effect, Step


def unnamed(shape: Shape) -> Axes:
    """Return axes that come from no input."""
    return ((),) * len(shape)


def new(shape: Shape) -> Effect:
    """Return the effect of an array that is made from no other array."""
    return Effect("new", unnamed(shape))


def outside(shape: Shape) -> Effect:
    """Return the effect of a constant from outside the function."""
    return Effect("outside", unnamed(shape))


def unknown(operands: Sequence[Step], shape: Shape, reason: str) -> Effect:
    """Return the effect of a call whose operands are known, but whose map is not."""
    numbers = dict.fromkeys(step.number for step in operands)
    return Effect("unknown", unnamed(shape), tuple(numbers), reason=reason)


def leaked(shape: Shape, reason: str) -> Effect:
    """Return the effect of an array that may hold values which left the trace."""
    return Effect("unknown", unnamed(shape), reason=reason, hides_operands=True)
