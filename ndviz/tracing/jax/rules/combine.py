"""Rules for primitives that compute: elementwise, along an axis, as products or over windows."""

from __future__ import annotations

import numpy as np

from ndviz.tracing import operations
from ndviz.tracing.call import NoRule
from ndviz.tracing.jax.equation import Equation, dtype_of
from ndviz.tracing.jax.rules.moves import with_axes_in_order
from ndviz.tracing.layout import Shape
from ndviz.tracing.links import numbered
from ndviz.tracing.operators import common_name
from ndviz.tracing.step import Effect
from ndviz.tracing.windows import Taps, sliding


def elementwise(eq: Equation, shape: Shape, output: int) -> Effect:
    name = common_name(eq.name, "jax")
    if eq.name == "div" and dtype_of(eq.results[0]).kind in "iu":
        name = "div"  # This rounds toward zero, so neither / nor // would be a true formula.
    arguments = list(eq.arguments)
    if eq.name == "integer_pow":
        arguments.append(eq["y"])
    return operations.elementwise(name, arguments, shape)


def select(eq: Equation, shape: Shape, output: int) -> Effect:
    condition, *cases = eq.arguments
    chosen = eq.values(0)
    gates = [np.asarray(chosen == position) for position in range(len(cases))]
    if chosen.dtype != bool:
        return operations.elementwise("select", eq.arguments, shape, [None, *gates])
    # JAX has the case for False first, and `where` has it last.
    return operations.elementwise("where", [condition, *cases[::-1]], shape, [None, *gates[::-1]])


def reduce(eq: Equation, shape: Shape, output: int) -> Effect:
    return operations.reduced(common_name(eq.name, "jax"), eq.first, eq["axes"], shape)


def scan(eq: Equation, shape: Shape, output: int) -> Effect:
    return operations.running(eq.name, eq.first, eq["axis"], eq["reverse"])


def fourier_transform(eq: Equation, shape: Shape, output: int) -> Effect:
    along = range(len(shape) - len(eq["fft_lengths"]), len(shape))
    return operations.mixed("fft", eq.first, along, shape)


def product(eq: Equation, shape: Shape, output: int) -> Effect:
    """Follow `dot_general`, whose result has the batch axes and then each operand's free axes."""
    left, right = eq.steps()
    summed, batch = eq["dimension_numbers"]
    left_labels = [("left", axis) for axis in range(left.ndim)]
    right_labels = [("right", axis) for axis in range(right.ndim)]
    for left_axes, right_axes in (summed, batch):
        for left_axis, right_axis in zip(left_axes, right_axes, strict=True):
            right_labels[right_axis] = left_labels[left_axis]
    shared = set(left_labels) & set(right_labels)
    batch_labels = [left_labels[axis] for axis in batch[0]]
    free_labels = [label for label in left_labels + right_labels if label not in shared]
    labels = [tuple(left_labels), tuple(right_labels)]
    return operations.sum_of_products([left, right], labels, (*batch_labels, *free_labels), shape)


def convolution(eq: Equation, shape: Shape, output: int) -> Effect:
    """Follow a convolution, with its axes put in the order batch, channel, space and back."""
    if eq["batch_group_count"] != 1:
        raise NoRule("with groups in the batch")
    source_order, weight_order, result_order = eq["dimension_numbers"]
    source = with_axes_in_order(eq, eq.step(0), source_order)
    weight = with_axes_in_order(eq, eq.step(1), weight_order)
    ordered_shape = tuple(shape[axis] for axis in result_order)
    options = (eq["window_strides"], _leading_padding(eq), eq["rhs_dilation"], eq["lhs_dilation"])
    taps = list(map(sliding, source.shape[2:], ordered_shape[2:], weight.shape[2:], *options))
    groups = eq["feature_group_count"]
    filters = numbered(weight.shape[:2])
    effect = operations.convolved(source, weight, None, ordered_shape, taps, groups, filters)
    if list(result_order) == sorted(result_order):
        return effect
    return operations.permuted(
        eq.add_part(effect, ordered_shape), np.argsort(result_order).tolist()
    )


def pool(eq: Equation, shape: Shape, output: int) -> Effect:
    source = eq.first
    options = (
        eq["window_strides"],
        _leading_padding(eq),
        eq["window_dilation"],
        eq["base_dilation"],
    )
    taps: list[Taps | None] = list(
        map(sliding, source.shape, shape, eq["window_dimensions"], *options)
    )
    for axis, size in enumerate(source.shape):
        # JAX gives every axis a window. One of size 1 leaves the positions as they are.
        if np.array_equal(np.asarray(taps[axis]), np.arange(size)[:, None]):
            taps[axis] = None
    return operations.pooled(eq.name.removeprefix("reduce_window_"), source, taps, shape)


def _leading_padding(eq: Equation) -> list[int]:
    return [before for before, _ in eq["padding"]]
