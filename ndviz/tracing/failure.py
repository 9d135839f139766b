"""Why a call failed: its shapes lined up, the axes that clash, and fixes that have been run."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod
from operator import itemgetter, methodcaller
from typing import Any, Literal

import numpy as np

from ndviz.tracing.call import Call, NoRule, Operand, leaves, mapped, operands_in, values_in
from ndviz.tracing.code import Verbatim, code_of, reference, with_labels
from ndviz.tracing.layout import Shape
from ndviz.tracing.maps import Labels
from ndviz.tracing.memory import like
from ndviz.tracing.rules import labels, targets_of
from ndviz.tracing.step import Step

MOST_FIXES = 2
_LARGEST_TRIAL = 20_000
_JOINS = {"concatenate", "stack", "vstack", "hstack"}

Need = Literal["broadcast", "product", "join", "mask", "reshape", ""]


@dataclass(frozen=True, slots=True)
class AlignedShape:
    """One operand: for each column of the alignment, which of its axes stands there, if any."""

    label: str
    shape: Shape
    axes: tuple[int | None, ...]
    step: int | None


@dataclass(frozen=True, slots=True)
class Fix:
    code: str
    shape: Shape | None
    """What the step then gives; None if it was run on smaller arrays of the same pattern."""


@dataclass(frozen=True, slots=True)
class Failure:
    code: str
    need: Need
    """What the call asks of its shapes."""
    rows: tuple[AlignedShape, ...]
    clashes: tuple[int, ...]
    fixes: tuple[Fix, ...]
    is_write: bool


def diagnose(call: Call, arrays: Sequence[Step]) -> Failure:
    names = [step.label for step in arrays]
    try:
        need, arguments, axis_labels, clashing = _alignment(call)
    except (NoRule, LookupError, TypeError, ValueError):
        need, arguments, axis_labels, clashing = "", [], [], set()
    if not clashing:  # the shapes are not to blame, or not in a way that can be lined up
        arguments = list(operands_in(call.args))[: 1 if call.path == "setitem" else 4]
        axis_labels = [tuple(range(operand.step.ndim)) for operand in arguments]
        need = "reshape" if _has_wrong_sizes(call) else ""
    operands = list(operands_in(call.args))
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
    find_fixes = {"reshape": _reshape_fixes, "mask": _mask_fixes}.get(need, _axis_fixes)
    tried = find_fixes(call) if need else []
    fixes = tuple(replace(fix, code=with_labels(fix.code, names)) for fix in tried[:MOST_FIXES])
    clashes = tuple(column for column, label in enumerate(columns) if label in clashing)
    return Failure(with_labels(code_of(call), names), need, rows, clashes, fixes, bool(call.target))


def _label(call: Call, argument: Any, names: Sequence[str]) -> str:
    if type(argument) is not Operand:
        return "value"
    if call.path == "setitem" and all(argument is not arg for arg in call.args):
        return with_labels(code_of(replace(call, spelling="[]")), names)
    return names[argument.step.number]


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
        axis = {"vstack": 0, "hstack": 1}.get(call.path, call.argument("axis", 0))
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


def _changes(ndim: int) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """Ways to move an array's axes without touching its values, the plainest first."""
    if ndim == 2:
        yield ".T", methodcaller("transpose")
    if ndim > 2:
        yield ".mT", methodcaller("swapaxes", -1, -2)
    for count in (1, 2, 3):
        for at in range(ndim, -1, -1):
            text = ", ".join([":"] * at + ["None"] * count + [":"] * (ndim - at))
            yield f"[{text}]", itemgetter((slice(None),) * at + (None,) * count)
    yield ".squeeze()", methodcaller("squeeze")
    if 2 < ndim <= 4:
        for order in list(permutations(range(ndim)))[2:]:
            yield f".transpose{order}", methodcaller("transpose", order)


def _axis_fixes(call: Call) -> list[Fix]:
    """Changes to one operand with which the call runs, those with the smallest result first."""
    operands = list(operands_in(call.args))
    if len(operands) > 4:
        return []
    is_large = prod(max(operand.step.size, 1) for operand in operands) > _LARGEST_TRIAL**2 // 400
    sizes = sorted({size for operand in operands for size in operand.step.shape} - {0, 1})
    smaller = {size: rank + 2 for rank, size in enumerate(sizes) if is_large}
    if is_large and call.path == "setitem":  # its key would not fit the smaller arrays
        return []
    costed: list[tuple[int, Fix]] = []
    for operand in reversed(operands):
        if operand in targets_of(call) or not operand.step.ndim:
            continue
        for suffix, change in _changes(operand.step.ndim):
            shape = _trial(call, smaller, operand, change)
            if shape is not None:
                written = Verbatim(reference(operand.step.number) + suffix)
                args = mapped(call.args, lambda x, o=operand, w=written: w if x is o else x)  # type: ignore[misc]
                fix = Fix(code_of(replace(call, args=args)), None if is_large else shape)
                costed.append((prod(shape) * 8 + len(shape), fix))
    costed.sort(key=itemgetter(0))
    if not costed:
        return []
    # A fix that pairs every cell with every other also runs, but is seldom what was meant.
    same_size = [fix for cost, fix in costed if cost == costed[0][0]]
    return same_size if call.name not in labels.PRODUCTS else _plainest(costed)


def _plainest(costed: list[tuple[int, Fix]]) -> list[Fix]:
    transposes = [fix for _, fix in costed if ".T" in fix.code or ".mT" in fix.code]
    return sorted(transposes, key=lambda fix: not fix.code.endswith("T")) or [costed[0][1]]


def _trial(
    call: Call, smaller: dict[int, int], changed: Operand, change: Callable[[Any], Any]
) -> Shape | None:
    """The shape that the call gives on fresh arrays with one of them changed, if it runs."""

    def stand_in(leaf: Any) -> Any:
        if type(leaf) is not Operand:
            return leaf
        shape = tuple(smaller.get(size, size) for size in leaf.step.shape)
        if prod(shape) > _LARGEST_TRIAL * 50:
            raise MemoryError
        array = np.ones(shape, leaf.step.dtype) if smaller else np.array(leaf.value)
        array = like(leaf.value, array)
        return change(array) if leaf is changed else array

    try:
        args, kwargs = mapped(call.args, stand_in), mapped(call.kwargs, stand_in)
        with warnings.catch_warnings(action="ignore"):
            result = call.function(*args, **kwargs)
    except Exception:
        return None
    return tuple(np.shape(args[0] if result is None else leaves(result)[0]))


def _mask_fixes(call: Call) -> list[Fix]:
    """The mask on later axes, where it fits."""
    source, mask = call.args
    probe, fixes = np.broadcast_to(False, source.step.shape), []
    for skipped in range(1, source.step.ndim):
        key = (*[slice(None)] * skipped, mask)
        with suppress(IndexError):
            shape = probe[values_in(key)].shape
            fixes.append(Fix(code_of(replace(call, args=(source, key))), shape))
    return fixes


def _has_wrong_sizes(call: Call) -> bool:
    """Whether this is a reshape whose sizes are to blame, and not its layout or the memory."""
    if call.path != "reshape" or not call.args or type(call.args[0]) is not Operand:
        return False
    request = leaves(values_in(call.args[1:]))
    are_sizes = request and all(isinstance(size, int | np.integer) for size in request)
    return bool(are_sizes) and request.count(-1) < 2 and _reshaped(call, call.args[1:]) is None


def _reshaped(call: Call, request: tuple[Any, ...]) -> Shape | None:
    """The shape that a request gives on a stand-in that takes no memory, if it runs."""
    probe = like(call.subject.value, np.broadcast_to(False, call.subject.step.shape))
    try:
        return tuple(call.function(probe, *values_in(request), **values_in(call.kwargs)).shape)
    except (TypeError, ValueError):
        return None


def _reshape_fixes(call: Call) -> list[Fix]:
    """The request with one size left for NumPy to infer."""
    request, source = [int(size) for size in leaves(values_in(call.args[1:]))], call.subject
    fixes: list[Fix] = []
    for position in reversed(range(len(request))):
        known = [size for size in request if size != -1]
        sizes = (*request[:position], -1, *request[position + 1 :])
        if len(known) < len(request) and request[position] != -1:
            # Only one size can be inferred, so this one takes the nearest value that divides.
            rest = abs(prod(known) // (request[position] or 1)) or 1
            wanted = request[position]
            near = sorted(range(max(2, wanted - 999), wanted + 999), key=lambda n: abs(n - wanted))
            size = next((n for n in near if source.step.size % (n * rest) == 0), 1)
            sizes = (*request[:position], size, *request[position + 1 :])
        args = (source, *sizes) if call.is_method else (source, sizes)
        if (shape := _reshaped(call, args[1:])) is not None:
            fixes.append(Fix(code_of(replace(call, args=args)), shape))
    return fixes
