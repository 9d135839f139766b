"""Gives each axis of a call's arguments a label, as `einsum` would.

Labels depend only on the arguments, so they also line up the shapes of a call that failed. The
labels of products come from `core/product_labels.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.core.product_labels import Labels, ProductCall, from_right, label_product
from ndviz.tracing.call import Call, NoRule, Operand, values_in
from ndviz.tracing.layout import Shape


@dataclass(frozen=True, slots=True)
class LabelledArguments:
    """Some arguments of a call, a label for each of their axes, and the labels of the result."""

    arguments: Sequence[Any]
    labels: Sequence[Labels]
    output: Labels
    flattens: bool = False
    """This is true if each argument is first made into a vector."""

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each argument, with one size for each of its labels."""
        shapes = [shape_of(argument) for argument in self.arguments]
        if self.flattens:
            return [(prod(shape),) for shape in shapes]
        return shapes


def shape_of(argument: Any) -> Shape:
    """Return the shape of an operand, a number or a list."""
    if type(argument) is Operand:
        return argument.step.shape
    return tuple(np.shape(values_in(argument)))


def broadcast(arguments: Sequence[Any]) -> LabelledArguments:
    """Label arguments that are lined up from the right."""
    ndims = [len(shape_of(argument)) for argument in arguments]
    labels = [from_right(ndim) for ndim in ndims]
    return LabelledArguments(arguments, labels, from_right(max(ndims)))


def product(name: str, call: Call) -> LabelledArguments:
    """Label the arrays of a product. `name` is a key of `product_labels.PRODUCTS`."""

    def ndim_at(position: int) -> int:
        return len(shape_of(call.args[position]))

    labels = label_product(name, ProductCall(values_in(call.args), values_in(call.kwargs), ndim_at))
    if labels is None:
        raise NoRule("with axes or keepdims")
    arguments = [call.args[position] for position in labels.positions]
    return LabelledArguments(arguments, labels.operands, labels.output, labels.flattens)
