"""Why a call failed: its shapes lined up, the axes that clash, and fixes that have been run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Literal

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.tracing import labels
from ndviz.tracing.call import Call, NoRule, Operand, mapped, operands_in, values_in
from ndviz.tracing.code import code_of, with_labels
from ndviz.tracing.fixes import (
    Dialect,
    Fix,
    axis_fixes,
    layout_fixes,
    mask_fixes,
    reshape_fixes,
    sizes_of,
)
from ndviz.tracing.layout import Shape
from ndviz.tracing.maps import Labels

MOST_FIXES = 2
_FINDERS = {"reshape": reshape_fixes, "layout": layout_fixes, "mask": mask_fixes}
_JOINS = {"concatenate", "stack", "vstack", "hstack"}

Need = Literal["broadcast", "product", "join", "mask", "reshape", "layout", ""]


@dataclass(frozen=True, slots=True)
class AlignedShape:
    """One operand: for each column of the alignment, which of its axes stands there, if any."""

    label: str
    shape: Shape
    axes: tuple[int | None, ...]
    step: int | None


@dataclass(frozen=True, slots=True)
class Failure:
    code: str
    need: Need
    """What the call asks of its shapes."""
    rows: tuple[AlignedShape, ...]
    clashes: tuple[int, ...]
    fixes: tuple[Fix, ...]
    is_write: bool
    wanted: Shape = ()
    """The sizes that a view could not have."""


def diagnose(call: Call, dialect: Dialect, names: Sequence[str]) -> Failure:
    """`names` are the labels of the steps. Each operand has its `text`."""
    try:
        need, arguments, axis_labels, clashing = _alignment(call)
    except (NoRule, LookupError, TypeError, ValueError):
        need, arguments, axis_labels, clashing = "", [], [], set()
    if not clashing:  # the shapes are not to blame, or not in a way that can be lined up
        arguments = list(operands_in(call.args))[: 1 if call.path == "setitem" else 4]
        axis_labels = [tuple(range(operand.step.ndim)) for operand in arguments]
        need = _reshape_need(call)
    operands = [operand for operand in operands_in(call.args) if operand.step.number >= 0]
    used = list(dict.fromkeys(label for row in axis_labels for label in row))
    columns = sorted(used, key=lambda label: label if isinstance(label, int) else len(used))
    rows = tuple(
        AlignedShape(
            _label(call, argument, names),
            labels.shape_of(argument),
            tuple(row.index(label) if label in row else None for label in columns),
            argument.step.number if any(argument is operand for operand in operands) else None,
        )
        for argument, row in zip(arguments, axis_labels, strict=True)
        if row or type(argument) is Operand
    )
    fixes: list[Fix] = []
    if need in _FINDERS:
        fixes = _FINDERS[need](call)
    elif need and call.path != "linear":  # There it is the layer's size that is wrong.
        fixes = axis_fixes(call, dialect, need == "product")
    clashes = tuple(column for column, label in enumerate(columns) if label in clashing)
    wanted = fixes[0].shape or () if need == "layout" and fixes else ()
    code = _labelled(call, names)
    return Failure(code, need, rows, clashes, tuple(fixes[:MOST_FIXES]), bool(call.target), wanted)


def _labelled(call: Call, names: Sequence[str]) -> str:
    """The call with the labels of the picture. A fix has the user's own text instead."""

    def labelled(leaf: Any) -> Any:
        return replace(leaf, text="") if type(leaf) is Operand and leaf.traced else leaf

    args, kwargs = mapped((call.args, call.kwargs), labelled)
    return with_labels(code_of(replace(call, args=args, kwargs=kwargs)), names)


def _label(call: Call, argument: Any, names: Sequence[str]) -> str:
    if type(argument) is not Operand:
        return "value"
    if call.path == "setitem" and all(argument is not arg for arg in call.args):
        return _labelled(replace(call, spelling="[]"), names)
    return names[argument.step.number] if argument.traced else argument.text


def _alignment(call: Call) -> tuple[Need, Sequence[Any], Sequence[Labels], set[Any]]:
    need: Need = "broadcast"
    if call.path == "getitem" and type(mask := call.args[1]) is Operand and mask.step.dtype == bool:
        pairs = enumerate(zip(call.subject.step.shape, mask.step.shape, strict=False))
        axes = [tuple(range(operand.step.ndim)) for operand in call.args]
        return "mask", call.args, axes, {axis for axis, (n, m) in pairs if n != m}
    if call.name in labels.PRODUCTS and not call.path.startswith("ufunc.o"):
        need, plan = "product", labels.PRODUCTS[call.name](call)
        if plan.flat:
            raise NoRule
    elif call.path in _JOINS:
        need, plan = "join", labels.broadcast(call.args[0])
    elif call.path == "setitem":
        place = np.broadcast_to(False, call.subject.step.shape)[values_in(call.args[1])]
        where = Operand(replace(call.subject.step, shape=place.shape), place, False)
        plan = labels.broadcast([where, call.args[2]])
    elif call.path in ("ufunc.__call__", "where", "clip", "isclose"):
        plan = labels.broadcast(call.args)
    else:
        raise NoRule
    sizes: dict[Any, list[int]] = {}
    for axis_labels, shape in zip(plan.labels, plan.shapes, strict=True):
        for label, size in zip(axis_labels, shape, strict=True):
            sizes.setdefault(label, []).append(size)
    if need == "join":
        axis = {"vstack": 0, "hstack": 1}.get(
            call.path, call.argument("axis", call.kwargs.get("dim", 0))
        )
        free = None if call.path == "stack" else plan.output[axis]
        clashing = {k for k, met in sizes.items() if len(set(met)) > 1 and k != free}
        if call.path != "vstack":  # which adds the missing axis itself
            clashing |= {k for k, met in sizes.items() if len(met) < len(plan.labels)}
    else:
        ignored = {k: {1} if k in plan.output or call.name == "einsum" else set() for k in sizes}
        clashing = {k for k, met in sizes.items() if len(set(met) - ignored[k]) > 1}
        if call.target is not None and need == "broadcast":  # what is written to cannot grow
            fixed = dict(zip(plan.labels[0], plan.shapes[0], strict=True))
            clashing |= {k for k, met in sizes.items() if fixed.get(k, 1) == 1 < max(met)}
    return need, plan.arguments, plan.labels, clashing


def _reshape_need(call: Call) -> Need:
    """Whether a reshape's sizes are to blame, or else the order of the cells in memory."""
    if call.path not in ("reshape", "view") or not call.args or type(call.args[0]) is not Operand:
        return ""
    request, source = sizes_of(call), call.subject
    if not request or min(request) < -1 or request.count(-1) > 1 or "copy" in call.kwargs:
        return ""
    known, count = prod(size for size in request if size != -1), source.step.size
    if known == count or (-1 in request and known and not count % known):
        return "layout" if call.path == "view" else ""
    is_code = 0 in request and isinstance(source.value, NDArray)
    return "" if is_code else "reshape"
