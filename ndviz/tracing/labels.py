"""Writes broadcasting and every kind of product as einsum would: a label for each axis.

Labels depend only on the arguments, so they also line up the shapes of a call that failed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, NoRule, Operand, values_in
from ndviz.tracing.layout import Shape
from ndviz.tracing.maps import Labels


@dataclass(frozen=True, slots=True)
class Plan:
    """Some arguments of a call, a label for each of their axes, and the labels of the result."""

    arguments: Sequence[Any]
    labels: Sequence[Labels]
    output: Labels
    flat: bool = False
    """Whether each argument is flattened first."""

    @property
    def shapes(self) -> list[Shape]:
        shapes = [shape_of(argument) for argument in self.arguments]
        return [(prod(shape),) for shape in shapes] if self.flat else shapes


def shape_of(argument: Any) -> Shape:
    return argument.step.shape if type(argument) is Operand else np.shape(values_in(argument))


def from_right(ndim: int) -> Labels:
    return tuple(range(-ndim, 0))


def _own(name: str, ndim: int) -> Labels:
    return tuple((name, axis) for axis in range(ndim))


def broadcast(arguments: Sequence[Any]) -> Plan:
    ndims = [len(shape_of(argument)) for argument in arguments]
    return Plan(arguments, [from_right(ndim) for ndim in ndims], from_right(max(ndims)))


def _stacked(call: Call, left: Labels, right: Labels, output: Labels) -> Plan:
    """A product of the last axes, broadcast over the others."""
    if call.kwargs.keys() & {"axes", "keepdims"}:
        raise NoRule("with axes or keepdims")
    pair = call.args[:2]
    spare = [len(shape_of(a)) - len(core) for a, core in zip(pair, (left, right), strict=True)]
    labels = [from_right(spare[0]) + left, from_right(spare[1]) + right]
    if (axis := call.kwargs.get("axis", -1)) != -1:  # Only vecdot takes one.
        places = [axis % len(own) for own in labels]
        labels = [(*k[:at], k[-1], *k[at:-1]) for k, at in zip(labels, places, strict=True)]
    return Plan(pair, labels, from_right(max(spare)) + output)


def _matmul(call: Call) -> Plan:
    rows = ("row",) if len(shape_of(call.args[0])) > 1 else ()
    columns = ("column",) if len(shape_of(call.args[1])) > 1 else ()
    return _stacked(call, (*rows, "sum"), ("sum", *columns), rows + columns)


def _paired(pair: Sequence[Any], left: Sequence[int], right: Sequence[int]) -> Plan:
    """Axes `left` of one array are summed against axes `right` of the other."""
    a, b = (list(_own(name, len(shape_of(x)))) for name, x in zip("ab", pair, strict=True))
    for i, j in zip(left, right, strict=True):
        b[j] = a[i]
    output = tuple(label for label in a + b if (label in a) != (label in b))
    return Plan(pair, [tuple(a), tuple(b)], output)


def _dot(call: Call) -> Plan:
    pair = call.args[:2]
    ndims = [len(shape_of(argument)) for argument in pair]
    if 0 in ndims:
        return _paired(pair, [], [])
    return _paired(pair, [-1], [-2 if call.name == "dot" and ndims[1] > 1 else -1])


def _tensordot(call: Call) -> Plan:
    axes = values_in(call.argument("axes", 2))
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    return _paired(call.args[:2], np.ravel(left).tolist(), np.ravel(right).tolist())


def _einsum(call: Call) -> Plan:
    terms: list[list[Any]]
    if isinstance(call.args[0], str):
        arguments = call.args[1:]
        inputs, arrow, result = call.args[0].replace(" ", "").replace("...", ".").partition("->")
        written = [*inputs.split(","), result] if arrow else inputs.split(",")
        terms = [[... if letter == "." else letter for letter in term] for term in written]
    else:
        arguments = call.args[: len(call.args) // 2 * 2 : 2]
        terms = [list(t) for t in call.args[1::2] + call.args[len(arguments) * 2 :]]
    spare = [len(shape_of(x)) - len(term) + 1 for x, term in zip(arguments, terms, strict=False)]
    widest = max([n for n, term in zip(spare, terms, strict=False) if ... in term], default=0)
    if len(terms) == len(arguments):
        uses = Counter(label for term in terms for label in term if label is not ...)
        terms.append([..., *sorted(label for label, count in uses.items() if count == 1)])
    *labels, output = (
        tuple(k for label in term for k in (from_right(ndim) if label is ... else [label]))
        for term, ndim in zip(terms, [*spare, widest], strict=True)
    )
    return Plan(arguments, labels, output)


PRODUCTS: dict[str, Callable[[Call], Plan]] = {
    "matmul": _matmul,
    "vecdot": lambda call: _stacked(call, ("sum",), ("sum",), ()),
    "matvec": lambda call: _stacked(call, ("row", "sum"), ("sum",), ("row",)),
    "vecmat": lambda call: _stacked(call, ("sum",), ("sum", "column"), ("column",)),
    "dot": _dot,
    "inner": _dot,
    "linear": _dot,
    "vdot": lambda call: Plan(call.args[:2], [("sum",), ("sum",)], (), flat=True),
    "outer": lambda call: Plan(call.args[:2], [("a",), ("b",)], ("a", "b"), flat=True),
    "tensordot": _tensordot,
    "einsum": _einsum,
}


def outer(call: Call) -> Plan:
    """For `ufunc.outer`, which keeps the axes of both arrays."""
    return _paired(call.args[:2], [], [])
