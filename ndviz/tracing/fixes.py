"""Changes to a failed call that were probably meant. Each is run before it is offered."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from math import isfinite, prod
from operator import matmul
from typing import Any

import numpy as np

from ndviz.tracing.axes import regrouped
from ndviz.tracing.call import Call, Operand, leaves, mapped, operands_in, values_in
from ndviz.tracing.code import code_of
from ndviz.tracing.layout import Shape

_LARGEST_TRIAL = 10**6


@dataclass(frozen=True, slots=True)
class Dialect:
    """What differs between libraries. `copy` and `ones` make an array of the kind of another."""

    permute: str
    keepdims: str
    copy: Callable[[Any], Any]
    ones: Callable[[Any, Shape], Any]


@dataclass(frozen=True, slots=True)
class Fix:
    code: str
    shape: Shape | None
    """What the step then gives; None if it was run on smaller arrays of the same pattern."""


def axis_fixes(call: Call, dialect: Dialect, is_product: bool) -> list[Fix]:
    """Changes to the axes of one operand, or to the order of two, the likeliest first."""
    operands = list(operands_in(call.args))
    is_large = prod(max(operand.step.size, 1) for operand in operands) > _LARGEST_TRIAL
    if len(operands) > 4 or (is_large and call.path == "setitem"):  # Its key would not fit.
        return []
    sizes = sorted({size for operand in operands for size in operand.step.shape} - {0, 1})
    smaller = {size: rank + 2 for rank, size in enumerate(sizes) if is_large}
    shapes = {o: tuple(smaller.get(size, size) for size in o.step.shape) for o in operands}
    if max(map(prod, shapes.values()), default=0) > _LARGEST_TRIAL:
        return []

    def tried(call: Call, changed: Operand | None = None, suffix: str = "") -> Shape | None:
        def stand_in(leaf: Any) -> Any:
            if type(leaf) is not Operand:
                return leaf
            is_shrunk = is_large and leaf in shapes
            array = (
                dialect.ones(leaf.value, shapes[leaf]) if is_shrunk else dialect.copy(leaf.value)
            )
            return eval(f"array{suffix}", {"array": array}) if leaf is changed else array

        return _shape_from(call, stand_in)

    found: list[tuple[int, Call, Shape]] = []
    rank = max((operand.step.ndim for operand in operands), default=0)
    for operand in reversed(operands):
        if operand is call.target:
            continue
        spare = 0 if is_product else rank - operand.step.ndim
        for suffix in _suffixes(operand.step.shape, spare, dialect):
            shape = tried(call, operand, suffix)
            # Pairing every cell with every other also runs, but is seldom what was meant.
            if shape is None or (call.ufunc and not is_product and shape not in shapes.values()):
                continue
            cost, text = _respelled(operand, suffix, dialect)
            args = mapped(call.args, lambda x: replace(x, text=text) if x is operand else x)  # noqa: B023
            found.append((cost, replace(call, args=args), shape))
    if len(operands) == len(call.args) == 2 and call.target is None:
        if is_product and (shape := tried(swapped := replace(call, args=call.args[::-1]))):
            found.append((2, swapped, shape))
        product = replace(call, spelling="@", function=matmul)
        if call.spelling == "*" and all(o.step.ndim > 1 for o in operands):
            found += [(2, product, shape) for shape in [tried(product)] if shape]
    found.sort(key=lambda fix: fix[0])
    # Where a reduction lost its axis, or a transpose is one too many, nothing else is as likely.
    limit = 0 if found and found[0][0] == 0 else 2 if found and found[0][0] < 3 else 3
    return [
        Fix(_tidy(fixed), None if is_large else shape)
        for cost, fixed, shape in found
        if cost <= limit
    ]


def _suffixes(shape: Shape, spare: int, dialect: Dialect) -> Iterator[str]:
    """Ways to move an array's axes without touching its values, with `spare` new ones."""
    ndim = len(shape)
    if ndim > 1:
        yield ".T" if ndim == 2 else ".mT"
    for count in range(1, min(spare, 3) + 1):
        for at in range(ndim, -1, -1) if ndim else ():
            yield f"[{', '.join([':'] * at + ['None'] * count + [':'] * (ndim - at))}]"
    if 1 in shape:
        yield ".squeeze()"
    if 2 < ndim <= 4:
        yield from (f".{dialect.permute}{order}" for order in list(permutations(range(ndim)))[2:])


def _respelled(operand: Operand, suffix: str, dialect: Dialect) -> tuple[int, str]:
    """How far-fetched the change is, and the operand's text with it."""
    text, effect = operand.text, operand.step.effect
    if suffix in (".T", ".mT") and text.endswith(suffix):
        return 0, text.removesuffix(suffix)
    if effect.kind == "reduce" and "None" in suffix and "keepdim" not in text:
        added = tuple(i for i, item in enumerate(suffix[1:-1].split(", ")) if item == "None")
        if added == effect.along:
            is_call = text.endswith(")") and not text.startswith("(")
            return 0, f"{text[:-1]}, {dialect.keepdims}=True)" if is_call else text + suffix
    return 3 if suffix.startswith(f".{dialect.permute}") else 1, text + suffix


def _shape_from(call: Call, stand_in: Callable[[Any], Any] = values_in) -> Shape | None:
    """The shape that a call gives, if it runs."""
    try:
        args, kwargs = mapped(call.args, stand_in), mapped(call.kwargs, stand_in)
        with warnings.catch_warnings(action="ignore"):
            result = call.function(*args, **kwargs)
    except Exception:
        return None
    return tuple(np.shape(args[0] if result is None else leaves(result)[0]))


def _running(calls: list[Call]) -> list[Fix]:
    return [Fix(_tidy(c), shape) for c in calls if (shape := _shape_from(c)) is not None]


def mask_fixes(call: Call) -> list[Fix]:
    """The mask on later axes, where it fits."""
    source, mask = call.args
    keys = [(*[slice(None)] * skipped, mask) for skipped in range(1, source.step.ndim)]
    return _running([replace(call, args=(source, key)) for key in keys])


def layout_fixes(call: Call) -> list[Fix]:
    """For a `view` whose sizes are right, of cells that do not lie in that order."""

    def reshape(x: Any, *sizes: Any) -> Any:
        return x.reshape(*sizes)

    def view_a_copy(x: Any, *sizes: Any) -> Any:
        return x.contiguous().view(*sizes)

    ways = {".reshape(": reshape, ".contiguous().view(": view_a_copy}
    return _running([replace(call, spelling=text, function=way) for text, way in ways.items()])


def sizes_of(call: Call) -> list[int]:
    """What a reshape asks for; nothing if that is not plain sizes."""
    request = leaves([tuple(a) if isinstance(a, tuple) else a for a in values_in(call.args[1:])])
    return list(map(int, request)) if all(isinstance(n, int | np.integer) for n in request) else []


def reshape_fixes(call: Call) -> list[Fix]:
    """Requests that keep the batch as it is. Any size that merely divides would mix the samples."""
    request, old = sizes_of(call), call.subject.step.shape
    if -1 not in request and any(prod(old[i:]) == prod(request) for i in range(1, len(old))):
        guesses = [[-1, *request]]
    elif -1 not in request:
        guesses = [[*request[:i], -1, *request[i + 1 :]] for i in reversed(range(len(request)))]
    elif len(request) == 2 and request[0] == -1:
        guesses = [[-1, prod(old[1:])]] if len(old) > 2 else []
    else:
        guesses = [[old[0], *request[1:]]] if len(old) > 1 and request[0] != -1 else []
    subject = call.subject
    calls = [(subject, *sizes) if call.is_method else (subject, tuple(sizes)) for sizes in guesses]
    fixes = _running([replace(call, args=args) for args in calls])
    tidy = [fix for fix in fixes if fix.shape and _only_splits_and_merges(old, fix.shape)]
    return tidy or ([] if -1 in request else fixes)


def _only_splits_and_merges(old: Shape, new: Shape) -> bool:
    return 0 not in old and all(1 in map(len, group) for group in regrouped(old, new))


class _PastableFloat(float):
    def __repr__(self) -> str:
        return repr(float(self)) if isfinite(self) else f"float('{float(self)}')"


def _tidy(call: Call) -> str:
    """The call's code, ready to paste, without the brackets that it does not need."""
    args, kwargs = mapped(
        (call.args, call.kwargs), lambda x: _PastableFloat(x) if type(x) is float else x
    )
    call = replace(call, args=args, kwargs=kwargs)
    try:
        return ast.unparse(ast.parse(code_of(call)))
    except (SyntaxError, ValueError):
        return code_of(call)


def bracketed(code: str) -> str:
    """`code` in a form that can stand before a dot, or beside an operator."""
    try:
        node = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError):
        return code
    is_whole = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List)
    return code if is_whole else f"({code})"
