"""Writes every kind of product as `einsum` would, with a label for each axis.

Axes with the same label are lined up. Those whose label is not in the output are summed over.
Labels depend only on how many axes the operands have, so they also describe a call that failed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Labels: TypeAlias = tuple[Hashable, ...]


@dataclass(frozen=True, slots=True)
class ProductCall:
    """The arguments of a product. `ndim_at` gives the number of axes of the one at a position."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    ndim_at: Callable[[int], int]


@dataclass(frozen=True, slots=True)
class ProductLabels:
    """The labels of the operands of a product, and those of its result."""

    operands: Sequence[Labels]
    output: Labels
    positions: Sequence[int] = (0, 1)
    """These are the positions of the operands among the arguments."""
    flattens: bool = False
    """This is true if each operand is first made into a vector."""


def label_product(name: str, call: ProductCall) -> ProductLabels | None:
    """Return the labels for a name in `PRODUCTS`, or None if an option moves the axes.

    >>> label_product("matmul", ProductCall([], {}, lambda position: 2)).output
    ('row', 'column')
    """
    return PRODUCTS[name](call)


def from_right(ndim: int) -> Labels:
    """Return labels that line up from the right, as in broadcasting."""
    return tuple(range(-ndim, 0))


def _stacked(
    left: Labels, right: Labels, output: Labels, call: ProductCall
) -> ProductLabels | None:
    """Label a product of the last axes, which is broadcast over the other axes."""
    if call.kwargs.keys() & {"axes", "keepdims"}:
        return None
    left_stack = call.ndim_at(0) - len(left)
    right_stack = call.ndim_at(1) - len(right)
    operands = [from_right(left_stack) + left, from_right(right_stack) + right]
    summed_axis = call.kwargs.get("axis", -1)  # Only vecdot takes this option.
    if summed_axis != -1:
        operands = [_with_last_moved(labels, summed_axis) for labels in operands]
    return ProductLabels(operands, from_right(max(left_stack, right_stack)) + output)


def _with_last_moved(labels: Labels, axis: int) -> Labels:
    place = axis % len(labels)
    return (*labels[:place], labels[-1], *labels[place:-1])


def _matmul(call: ProductCall) -> ProductLabels | None:
    rows = ("row",) if call.ndim_at(0) > 1 else ()
    columns = ("column",) if call.ndim_at(1) > 1 else ()
    return _stacked((*rows, "sum"), ("sum", *columns), rows + columns, call)


def _paired(
    call: ProductCall, left_axes: Sequence[int] = (), right_axes: Sequence[int] = ()
) -> ProductLabels:
    """Label a product that sums some axes of the left operand against some of the right one."""
    left = [("a", axis) for axis in range(call.ndim_at(0))]
    right = [("b", axis) for axis in range(call.ndim_at(1))]
    for left_axis, right_axis in zip(left_axes, right_axes, strict=True):
        right[right_axis] = left[left_axis]
    summed = set(left) & set(right)
    output = tuple(label for label in left + right if label not in summed)
    return ProductLabels([tuple(left), tuple(right)], output)


def _inner(call: ProductCall) -> ProductLabels:
    if call.ndim_at(0) == 0 or call.ndim_at(1) == 0:
        return _paired(call)
    return _paired(call, [-1], [-1])


def _dot(call: ProductCall) -> ProductLabels:
    if call.ndim_at(0) > 0 and call.ndim_at(1) > 1:
        return _paired(call, [-1], [-2])
    return _inner(call)


def _tensordot(call: ProductCall) -> ProductLabels:
    axes = call.args[2] if len(call.args) > 2 else call.kwargs.get("axes", 2)
    if not np.iterable(axes):
        return _paired(call, range(-axes, 0), range(axes))
    left_axes, right_axes = axes
    return _paired(call, np.ravel(left_axes).tolist(), np.ravel(right_axes).tolist())


def _einsum(call: ProductCall) -> ProductLabels:
    positions, terms = _einsum_terms(call.args)
    operands = []
    widest_ellipsis = 0
    for position, term in zip(positions, terms, strict=False):
        ellipsis_width = call.ndim_at(position) - len(term) + 1
        if ... in term:
            widest_ellipsis = max(widest_ellipsis, ellipsis_width)
        operands.append(_expanded(term, ellipsis_width))
    if len(terms) == len(positions):
        # Without an output term, the result has the labels that are used once, in sorted order.
        uses = Counter(label for term in terms for label in term if label is not ...)
        output = [..., *sorted(label for label, count in uses.items() if count == 1)]
    else:
        (output,) = terms[len(positions) :]
    return ProductLabels(operands, _expanded(output, widest_ellipsis), positions)


def _einsum_terms(args: Sequence[Any]) -> tuple[range, list[list[Any]]]:
    """Return the positions of the operands, and their terms followed by any output term."""
    if isinstance(args[0], str):
        subscripts = args[0].replace(" ", "").replace("...", ".").replace("->", ",")
        terms = [
            [... if letter == "." else letter for letter in term] for term in subscripts.split(",")
        ]
        return range(1, len(args)), terms
    # In the other form, each operand is followed by a list of labels.
    end_of_pairs = len(args) // 2 * 2
    terms = [list(term) for term in (*args[1::2], *args[end_of_pairs:])]
    return range(0, end_of_pairs, 2), terms


def _expanded(term: list[Any], ellipsis_width: int) -> Labels:
    labels: list[Hashable] = []
    for label in term:
        if label is ...:
            labels += from_right(ellipsis_width)
        else:
            labels.append(label)
    return tuple(labels)


PRODUCTS: dict[str, Callable[[ProductCall], ProductLabels | None]] = {
    "matmul": _matmul,
    "vecdot": partial(_stacked, ("sum",), ("sum",), ()),
    "matvec": partial(_stacked, ("row", "sum"), ("sum",), ("row",)),
    "vecmat": partial(_stacked, ("sum",), ("sum", "column"), ("column",)),
    "dot": _dot,
    "inner": _inner,
    "linear": _inner,
    "vdot": lambda call: ProductLabels([("sum",), ("sum",)], (), flattens=True),
    "outer": lambda call: ProductLabels([("a",), ("b",)], ("a", "b"), flattens=True),
    "ufunc.outer": _paired,
    "tensordot": _tensordot,
    "einsum": _einsum,
}
