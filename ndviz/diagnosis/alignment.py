"""What a failed call needs of its shapes, and which of their axes do not agree."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.core.product_labels import PRODUCTS, Labels
from ndviz.sources.adapters import is_instance
from ndviz.tracing import labels
from ndviz.tracing.call import Call, NoRule, Operand, leaves, operands_in, values_in
from ndviz.tracing.failure import Need
from ndviz.tracing.operations import new
from ndviz.tracing.refusal import unrecorded

_JOINS = {"concatenate", "stack", "vstack", "hstack"}
_BROADCASTS = {"ufunc.__call__", "where", "clip", "isclose"}
_EXPANSIONS = {"broadcast_to", "expand", "expand_as"}
_MAX_ROWS = 4


@dataclass(frozen=True, slots=True)
class Alignment:
    """The arguments of a failed call. Axes with the same label must agree in size, as in einsum."""

    need: Need
    arguments: Sequence[Any]
    labels: Sequence[Labels]
    clashes: set[Hashable] = field(default_factory=set)


def alignment_of(call: Call) -> Alignment:
    """Line up a call's shapes. If none of their axes clash, the shapes are only listed."""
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
    """Return the axis along which a call joins its arrays."""
    if call.path == "vstack":
        return 0
    if call.path == "hstack":
        return 1
    return int(call.argument("axis", call.kwargs.get("dim", 0)))


def requested_sizes(call: Call) -> list[int]:
    """Return the sizes that a reshape asks for, or none if they are not plain integers."""
    # `leaves` opens only a plain tuple, and `torch.Size` is a subclass.
    given = [tuple(arg) if isinstance(arg, tuple) else arg for arg in values_in(call.args[1:])]
    sizes = leaves(given)
    if not all(isinstance(size, int | np.integer) for size in sizes):
        return []
    return sizes


def _lined_up(call: Call) -> Alignment:
    if call.path == "getitem":
        return _mask(*call.args)
    if call.name in PRODUCTS and call.path != "ufunc.outer":
        return _product(call)
    if call.path in _JOINS:
        return _join(call)
    if call.path == "setitem":
        return _broadcast(call, [_place_written(call), call.args[2]])
    if call.path in _BROADCASTS:
        by_keyword = [value for name, value in call.kwargs.items() if name != "out"]
        return _broadcast(call, [*call.args, *operands_in(by_keyword)])
    if call.path in _EXPANSIONS:
        return _expansion(call)
    raise NoRule


def _expansion(call: Call) -> Alignment:
    """Line an array up with the shape that it is to be stretched to."""
    source = call.subject
    if call.path == "expand_as":
        wanted = call.args[1]
    else:
        shape = tuple(requested_sizes(call))
        if not shape or min(shape) < 0:
            raise NoRule
        step = unrecorded(shape, source.step.dtype)
        wanted = Operand(step, np.broadcast_to(False, shape), False, text="the new shape")
    labelled = labels.broadcast([source, wanted])
    wanted_sizes = dict(zip(labelled.labels[1], labelled.shapes[1], strict=True))
    sizes = zip(labelled.labels[0], labelled.shapes[0], strict=True)
    clashes: set[Hashable] = {
        label for label, size in sizes if size not in (1, wanted_sizes.get(label))
    }
    return Alignment("expand", labelled.arguments, labelled.labels, clashes)


def _sizes_by_label(labelled: labels.LabelledArguments) -> dict[Hashable, list[int]]:
    sizes: dict[Hashable, list[int]] = {}
    for axis_labels, shape in zip(labelled.labels, labelled.shapes, strict=True):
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
    labelled = labels.product(call.name, call)
    if labelled.flattens:
        raise NoRule
    clashes = set()
    for label, sizes in _sizes_by_label(labelled).items():
        may_broadcast = label in labelled.output or call.name == "einsum"
        different = set(sizes)
        if may_broadcast:
            different.discard(1)
        if len(different) > 1:
            clashes.add(label)
    return Alignment("product", labelled.arguments, labelled.labels, clashes)


def _join(call: Call) -> Alignment:
    labelled = labels.broadcast(call.args[0])
    joined = None if call.path == "stack" else labelled.output[join_axis(call)]
    clashes = set()
    for label, sizes in _sizes_by_label(labelled).items():
        differs = len(set(sizes)) > 1 and label != joined
        # Only vstack adds a missing axis itself.
        is_missing = len(sizes) < len(labelled.labels) and call.path != "vstack"
        if differs or is_missing:
            clashes.add(label)
    return Alignment("join", labelled.arguments, labelled.labels, clashes)


def _broadcast(call: Call, arguments: Sequence[Any]) -> Alignment:
    labelled = labels.broadcast(arguments)
    first = dict(zip(labelled.labels[0], labelled.shapes[0], strict=True))
    clashes = set()
    for label, sizes in _sizes_by_label(labelled).items():
        grows_target = call.target is not None and first.get(label, 1) == 1 and max(sizes) > 1
        if len(set(sizes) - {1}) > 1 or grows_target:
            clashes.add(label)
    return Alignment("broadcast", labelled.arguments, labelled.labels, clashes)


def _place_written(call: Call) -> Operand:
    """Return the part of the array that an assignment's index picks."""
    whole = call.subject.step
    place = np.broadcast_to(False, whole.shape)[values_in(call.args[1])]
    return Operand(replace(whole, shape=place.shape, effect=new(place.shape)), place, False)


def _reshape_need(call: Call) -> Need:
    """Return what is to blame for a failed reshape: its sizes, or the layout in memory."""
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
    sizes_fit = known == count or (-1 in request and known != 0 and count % known == 0)
    if sizes_fit and is_view:
        return "layout"
    is_reshape_code = 0 in request and isinstance(call.subject.value, NDArray)
    if sizes_fit or is_reshape_code:
        return ""
    return "reshape"
