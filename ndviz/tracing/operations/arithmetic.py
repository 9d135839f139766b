"""Operations whose axes can be matched by label: elementwise ones, reductions and products."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ndviz.core import axis_rules
from ndviz.core.product_labels import Labels, from_right
from ndviz.tracing import axes as follow
from ndviz.tracing.axes import Axes
from ndviz.tracing.call import NoRule
from ndviz.tracing.code import applied, constant_term
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.maps import Aligned, label_sizes
from ndviz.tracing.operations.formulas import reduction_formula
from ndviz.tracing.operations.moves import reshaped
from ndviz.tracing.operations.unmapped import new, unnamed
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Kind, Step


def aligned(
    kind: Kind,
    operands: Sequence[Step],
    labels: Sequence[Labels],
    output: Labels,
    shape: Shape,
    formula: Formula,
    *,
    gates: Sequence[Array | None] = (),
    shapes: Sequence[Shape] = (),
    sizes: dict[Hashable, int] | None = None,
    operation: str = "",
) -> Effect:
    """Return the effect of any operation whose axes are matched by label: see `Aligned`."""
    actual = tuple(step.shape for step in operands)
    shapes = tuple(shapes) or actual
    gates = tuple(gates) or (None,) * len(operands)
    if sizes is None:
        sizes = label_sizes(labels, shapes)
        if len(output) == len(shape):
            sizes |= dict(zip(output, shape, strict=True))
    if prod(sizes[label] for label in output) != prod(shape):
        raise NoRule("with these arguments")
    element_map = Aligned(tuple(labels), shapes, actual, output, shape, sizes, gates)

    along: tuple[int, ...] = ()
    if labels:
        along = tuple(axis for axis, label in enumerate(labels[0]) if label not in output)
    numbers = tuple(step.number for step in operands)
    axes = _result_axes(kind, operands, element_map)
    return Effect(kind, axes, numbers, element_map, formula, along, operation=operation)


def _result_axes(kind: Kind, operands: Sequence[Step], element_map: Aligned) -> Axes:
    shape = element_map.result
    output = element_map.output
    if len(output) != len(shape):
        keeps_dims = kind == "reduce" and operands[0].ndim == len(shape)
        if not keeps_dims:
            return unnamed(shape)
        output = element_map.labels[0]
    tagged = []
    for step, labelled_shape in zip(operands, element_map.shapes, strict=True):
        if labelled_shape == step.shape:
            tagged.append(axis_rules.tagged(follow.tags_for(step.effect.axes, step.shape)))
        else:  # The labels are for a reshaped form of this operand.
            tagged.append(axis_rules.new_axes(len(labelled_shape)))
    return follow.from_tags(axis_rules.matched_by_label(tagged, element_map.labels, output), shape)


def with_ndim(mask: Array, ndim: int) -> Array:
    """Return a mask with leading axes added, as the gate of an operation with `ndim` axes."""
    return mask.reshape((1,) * (ndim - mask.ndim) + mask.shape)


def elementwise(
    name: str, arguments: Sequence[Any], shape: Shape, gates: Sequence[Array | None] = ()
) -> Effect:
    """Return the effect of an elementwise operator on steps and constants.

    `name` is its common name. `gates` has an entry for each argument, if it is given.
    """
    operands: list[Step] = []
    operand_gates: list[Array | None] = []
    terms = []
    for position, argument in enumerate(arguments):
        if not isinstance(argument, Step):
            terms.append(constant_term(argument))
            continue
        terms.append(f"{{{len(operands)}}}")
        operands.append(argument)
        gate = gates[position] if gates else None
        if gate is not None:
            gate = with_ndim(gate, len(shape))
        operand_gates.append(gate)
    if not operands:
        return new(shape)
    if np.broadcast_shapes(shape, *(step.shape for step in operands)) != shape:
        raise NoRule("on arrays that do not broadcast")
    output = from_right(len(shape))
    return aligned(
        "each",
        operands,
        [from_right(step.ndim) for step in operands],
        output,
        shape,
        Formula(applied(name, terms)),
        gates=operand_gates,
        sizes=dict(zip(output, shape, strict=True)),
        operation=name,
    )


def cast(source: Step, dtype: np.dtype[Any]) -> Effect:
    """Return the effect of a conversion to `dtype`."""
    if dtype == source.dtype:
        return reshaped(source, source.shape, "copy")
    return replace(elementwise(dtype.name, [source], source.shape), operation="cast")


def reduced(name: str, source: Step, along: Sequence[int], shape: Shape) -> Effect:
    """Return the effect of a reduction along some axes."""
    labels = tuple(range(source.ndim))
    output = tuple(axis for axis in labels if axis not in along)
    sizes = label_sizes([labels], [source.shape])
    formula = reduction_formula(name)
    return aligned(
        "reduce", [source], [labels], output, shape, formula, sizes=sizes, operation=name
    )


def mixed(
    name: str,
    source: Step,
    along: Sequence[int],
    shape: Shape,
    others: Sequence[tuple[Step, Sequence[int]]] = (),
) -> Effect:
    """Return the effect of an operation in which each element uses all those along some axes.

    A softmax and a Fourier transform are examples. Each of `others`, such as a weight, comes with
    the axes of the result that it lies along.
    """
    output = tuple(range(source.ndim))
    source_labels = tuple(("mixed", axis) if axis in along else axis for axis in output)
    operands = [source, *(step for step, _ in others)]
    labels = [source_labels, *(tuple(axes) for _, axes in others)]
    effect = aligned("lane", operands, labels, output, shape, SOURCES_ONLY, operation=name)
    return replace(effect, axes=follow.resized(source.effect.axes, shape))


def ranked(source: Step, axis: int, shape: Shape) -> Effect:
    """Return the effect of `argsort`, in which every element along `axis` affects each position."""
    return replace(mixed("argsort", source, [axis], shape), kind="scan")


def sum_of_products(
    factors: Sequence[Step],
    labels: Sequence[Labels],
    output: Labels,
    shape: Shape,
    bias: Step | None = None,
) -> Effect:
    """Return the effect of a product such as `@`, to which a bias may be added."""
    formula = Formula("*".join(f"{{{position}}}" for position in range(len(factors))), " + ")
    if bias is None:
        return aligned("contract", factors, labels, output, shape, formula)
    formula = replace(formula, added=len(factors))
    bias_labels = output[len(output) - bias.ndim :]
    effect = aligned("contract", [*factors, bias], [*labels, bias_labels], output, shape, formula)
    if isinstance(effect.element_map, Aligned) and 0 in effect.element_map.sizes.values():
        return elementwise("copy", [bias], shape)  # A sum of no terms leaves only the bias.
    return effect


def attention(
    query: Step,
    key: Step,
    value: Step | None,
    mask: Step | None,
    allowed: Array | None,
    shape: Shape,
) -> Effect:
    """Return the effect of attention. Without `value`, the result is its weights.

    The operands have the axes batch, head, token and feature. `allowed` says which keys each query
    may use, and broadcasts to (batch, head, query, key).
    """
    given = [
        (query, ("batch", "head", "query", "feature")),
        (key, ("batch", "head", "key", "feature")),
        (value, ("batch", "head", "key", "out")),
        (mask, ("batch", "head", "query", "key")),
    ]
    operands = [step for step, _ in given if step is not None]
    labels = [axes[4 - step.ndim :] for step, axes in given if step is not None]
    sizes: dict[Hashable, int] = {
        "batch": shape[0],
        "head": shape[1],
        "query": shape[2],
        "key": key.shape[2],
        "feature": key.shape[3],
        "out": shape[3],
    }
    gate = None
    if allowed is not None:
        allowed = with_ndim(allowed, 4)
        gate = allowed[..., None, None]
        if value is None:  # A weight that is masked is 0, whatever the scores are.
            gate = gate & allowed[..., None, None, :]
    output = ("batch", "head", "query", "out")
    gates = [gate] * len(operands)
    effect = aligned(
        "composite", operands, labels, output, shape, SOURCES_ONLY, gates=gates, sizes=sizes
    )
    return replace(effect, along=(), operation="attention")
