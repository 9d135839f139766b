"""What a failed call asks of its shapes, and which of their axes do not agree."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.sources.adapters import is_instance
from ndviz.tracing import labels
from ndviz.tracing.call import Call, NoRule, Operand, leaves, operands_in, values_in
from ndviz.tracing.failure import Need
from ndviz.tracing.maps import Labels
from ndviz.tracing.operations import new

_JOINS = {"concatenate", "stack", "vstack", "hstack"}
_BROADCASTS = {"ufunc.__call__", "where", "clip", "isclose"}
_MAX_ROWS = 4


@dataclass(frozen=True, slots=True)
class Alignment:
    """Axes with the same label must agree in size, as in einsum."""

    need: Need
    arguments: Sequence[Any]
    labels: Sequence[Labels]
    clashes: set[Hashable] = field(default_factory=set)


def alignment_of(call: Call) -> Alignment:
    try:
        alignment = _lined_up(call)
        if alignment.clashes:
            return alignment
    except (NoRule, LookupError, TypeError, ValueError):
        pass  # The arguments are too malformed to line up, and the library's message says how.
    count = 1 if call.path == "setitem" else _MAX_ROWS
    operands = list(operands_in(call.args))[:count]
    axes = [tuple(range(operand.step.ndim)) for operand in operands]
    return Alignment(_reshape_need(call), operands, axes)


def join_axis(call: Call) -> int:
    if call.path in ("vstack", "hstack"):
        return 0 if call.path == "vstack" else 1
    return int(call.argument("axis", call.kwargs.get("dim", 0)))


def requested_sizes(call: Call) -> list[int]:
    """What a reshape asks for, or nothing if that is not plain sizes."""
    given = [tuple(arg) if isinstance(arg, tuple) else arg for arg in values_in(call.args[1:])]
    sizes = leaves(given)
    return sizes if all(isinstance(size, int | np.integer) for size in sizes) else []


def _lined_up(call: Call) -> Alignment:
    if call.path == "getitem":
        return _mask(*call.args)
    if call.name in labels.PRODUCTS and call.path != "ufunc.outer":
        return _product(call)
    if call.path in _JOINS:
        return _join(call)
    if call.path == "setitem":
        return _broadcast(call, [_place_written(call), call.args[2]])
    if call.path in _BROADCASTS:
        return _broadcast(call, call.args)
    raise NoRule


def _sizes_by_label(plan: labels.Plan) -> dict[Hashable, list[int]]:
    sizes: dict[Hashable, list[int]] = {}
    for axis_labels, shape in zip(plan.labels, plan.shapes, strict=True):
        for label, size in zip(axis_labels, shape, strict=True):
            sizes.setdefault(label, []).append(size)
    return sizes


def _mask(source: Any, mask: Any) -> Alignment:
    if type(source) is not Operand or type(mask) is not Operand or mask.step.dtype != bool:
        raise NoRule
    pairs = enumerate(zip(source.step.shape, mask.step.shape, strict=False))
    clashes: set[Hashable] = {axis for axis, (size, other) in pairs if size != other}
    axes = [tuple(range(operand.step.ndim)) for operand in (source, mask)]
    return Alignment("mask", [source, mask], axes, clashes)


def _product(call: Call) -> Alignment:
    plan = labels.PRODUCTS[call.name](call)
    if plan.flat:
        raise NoRule
    clashes = set()
    for label, sizes in _sizes_by_label(plan).items():
        may_broadcast = label in plan.output or call.name == "einsum"
        if len(set(sizes) - {1} if may_broadcast else set(sizes)) > 1:
            clashes.add(label)
    return Alignment("product", plan.arguments, plan.labels, clashes)


def _join(call: Call) -> Alignment:
    plan = labels.broadcast(call.args[0])
    joined = None if call.path == "stack" else plan.output[join_axis(call)]
    clashes = set()
    for label, sizes in _sizes_by_label(plan).items():
        differs = len(set(sizes)) > 1 and label != joined
        # Only vstack adds a missing axis itself.
        is_missing = len(sizes) < len(plan.labels) and call.path != "vstack"
        if differs or is_missing:
            clashes.add(label)
    return Alignment("join", plan.arguments, plan.labels, clashes)


def _broadcast(call: Call, arguments: Sequence[Any]) -> Alignment:
    plan = labels.broadcast(arguments)
    first = dict(zip(plan.labels[0], plan.shapes[0], strict=True))
    clashes = set()
    for label, sizes in _sizes_by_label(plan).items():
        grows_target = call.target is not None and first.get(label, 1) == 1 < max(sizes)
        if len(set(sizes) - {1}) > 1 or grows_target:
            clashes.add(label)
    return Alignment("broadcast", plan.arguments, plan.labels, clashes)


def _place_written(call: Call) -> Operand:
    """The part of the array that an assignment's index picks."""
    whole = call.subject.step
    place = np.broadcast_to(False, whole.shape)[values_in(call.args[1])]
    return Operand(replace(whole, shape=place.shape, effect=new(place.shape)), place, False)


def _reshape_need(call: Call) -> Need:
    """Whether a reshape's sizes are to blame, or else the order of the elements in memory."""
    if not call.args or type(call.args[0]) is not Operand:
        return ""
    is_view = call.path == "view" and is_instance(call.subject.value, "torch.Tensor")
    if call.path != "reshape" and not is_view:
        return ""
    request = requested_sizes(call)
    if not request or min(request) < -1 or request.count(-1) > 1 or "copy" in call.kwargs:
        return ""
    known = prod(size for size in request if size != -1)
    count = call.subject.step.size
    if known == count or (-1 in request and known and not count % known):
        return "layout" if is_view else ""
    is_reshape_code = 0 in request and isinstance(call.subject.value, NDArray)
    return "" if is_reshape_code else "reshape"
