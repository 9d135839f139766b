"""Watches each NumPy call on the function's arrays, through the tracers of `explain`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import is_
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, leaves, mapped
from ndviz.tracing.numpy.scope import Scope
from ndviz.tracing.numpy.tracer import Tracer, plain
from ndviz.tracing.sites import is_users
from ndviz.watching.ledger import Operand, Taint, number_operand
from ndviz.watching.record import Record
from ndviz.watching.step import Step, figures_of, running_places, where_of

_CELLWISE = {"ufunc.__call__", "where", "clip", "astype"}
_DEEPEST = 32


@dataclass(slots=True)
class _Held:
    value: Any
    taint: list[Taint | None]
    """Shared by the views of one array, since a write to one reaches all."""


class NumpyWatcher:
    """It stands where a tracer expects its recorder, and lets it have the real arrays."""

    def __init__(self, record: Record, top: CodeType) -> None:
        self._record, self._top, self._is_open = record, top, False
        self.scope = Scope(self.make)
        self._written: dict[int, Any] = {}
        self._called: list[Any] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._is_open = True
        try:
            with np.errstate(all="ignore"):  # The verdict says it better.
                yield
        finally:
            self._is_open = False
            self.scope.close()

    def stand_in(self, function: Any) -> Any:
        self._called.append(function)
        return self.scope.stand_in(function)

    def traced(self, tree: Any) -> Any:
        """A dict or a list is changed in place, so that the function's changes to it last."""
        if type(tree) in (dict, list):
            for key in list(tree) if type(tree) is dict else range(len(tree)):
                tree[key] = self.traced(tree[key])
            return tree
        if type(tree) is np.ndarray:
            return self._tracer(tree, [None])
        return _changed_tuple(tree, self.traced)

    def take_back(self, variables: list[Any]) -> None:
        """Leaves plain arrays wherever the function stored its own, which are weights."""
        stored: list[Any] = []
        _untraced([variables, self._called], stored, {})
        self._written |= {id(x): x for x in stored if id(plain(x)) not in self._record.names}
        self._called.clear()

    def untraced(self, tree: Any) -> Any:
        return _untraced(tree, [], {})

    def _tracer(self, value: Any, taint: list[Taint | None]) -> Any:
        return Tracer(self, _Held(value, taint))  # type: ignore[arg-type]

    def make(self, path: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return self.apply(Call(path, f"np.{path}", function, args, kwargs))

    def apply(self, call: Call) -> Any:
        args, kwargs = plain(call.args), plain(call.kwargs)
        if not self._is_open:
            return call.function(*args, **kwargs)
        given = leaves((call.args, {k: v for k, v in call.kwargs.items() if k != "out"}))
        where = where_of("", running_places(self._top))
        name = call.name.replace("true_divide", "divide")
        is_write = call.is_augmented or call.path == "setitem"
        target = call.args[0] if is_write else next(iter(leaves(call.kwargs.get("out"))), None)
        before = np.array(args[0]) if call.is_augmented else None
        try:
            result = call.function(*args, **kwargs)
        except Exception as error:
            arrays = (plain(x) for x in given if isinstance(plain(x), np.ndarray))
            shapes = [(self._record.names.get(id(x), ""), x.shape) for x in arrays]
            self._record.refuse(error, name, name, where, shapes)
            self._record.refused_operands = [x for x in given if type(x) is Tracer]
            raise

        def recorded(value: Any) -> Any:
            if type(value) is not np.ndarray and not isinstance(value, np.generic):
                return value
            step = Step(name, value.shape, value.dtype, figures_of(value), where, False, name)
            operands = []
            if not step.figures.is_finite:
                operands = [
                    self._operand(x, step, before if x is target else None)
                    for x in given
                    if _is_value(x)
                ]
            taint = self._record.ledger.record(step, value, operands, _is_cellwise(call))
            if type(target) is Tracer:
                if call.path == "setitem" and (rest := _taint_of(target)[0]):
                    is_hiding = rest.inf and (not taint.inf or taint.inf.is_mask)
                    taint = Taint(taint.nan or rest.nan, rest.inf if is_hiding else taint.inf)
                _taint_of(target)[0] = taint
                if id(plain(target)) in self._record.names:
                    self._written[id(target)] = target
                return target
            shared = (
                _taint_of(x)
                for x in given
                if type(x) is Tracer
                and value.base is not None
                and np.may_share_memory(value, plain(x))
            )
            made = self._tracer(value, next(shared, [taint]))
            if value is target and id(target) in self._record.names:
                self._written[id(target)] = made
            return made

        if call.path == "setitem":
            written = np.asarray(args[0][args[1]])
            if not figures_of(written).is_finite:
                given = leaves(call.args[2])
                recorded(written)
            return result
        return mapped(result, recorded)

    def _operand(self, leaf: Any, user: Step | None, before: Any = None) -> Operand:
        value = plain(leaf) if before is None else before
        if type(value) in (int, float):
            return number_operand(value)
        shared: list[Taint | None] = _taint_of(leaf) if type(leaf) is Tracer else [None]
        operand = Operand(
            value, figures_of(value), shared[0], self._record.names.get(id(plain(leaf)), "")
        )
        if shared[0] is None and not operand.figures.is_finite:
            shared[0] = self._record.ledger.traced(operand, user)
        return operand._replace(taint=shared[0])

    def finish(self, results: Sequence[Any]) -> None:
        record = self._record
        returned = {id(x) for x in results if id(plain(x)) not in record.names}
        weights = {id(x): x for x in self._written.values() if id(x) not in returned}
        for kind, group in (("result", results), ("weight", weights.values())):
            tracers = (x for x in group if type(x) is Tracer)
            record.outcome += [
                (kind, record.ledger.traced(self._operand(x, None))) for x in tracers
            ]

    # What a tracer asks of a recorder that makes cell maps.
    def only_chooses(self, how: str) -> bool:
        return True

    def is_written_back(self, tracer: Tracer, key: Any, value: Any) -> bool:
        return False

    def release(self, tracer: Tracer, how: str) -> Any:
        return plain(tracer)

    def set_attribute(self, tracer: Tracer, name: str, value: Any) -> None:
        setattr(plain(tracer), name, value)


def _changed_tuple(tree: Any, change: Callable[[Any], Any]) -> Any:
    """`tree` itself, unless it is a tuple and `change` replaces an item."""
    if not issubclass(kind := type(tree), tuple) or not (kind is tuple or hasattr(kind, "_make")):
        return tree
    items = list(map(change, tree))
    return tree if all(map(is_, items, tree)) else getattr(kind, "_make", tuple)(items)


def _untraced(tree: Any, found: list[Any], seen: dict[int, Any], depth: int = 0) -> Any:
    """In place, through containers and the user's objects and functions. Adds to `found`."""
    if (kind := type(tree)) is Tracer:
        found.append(tree)
        return plain(tree)
    if kind in (int, float, str) or id(tree) in seen or depth > _DEEPEST:
        return tree
    inner = partial(_untraced, found=found, seen=seen, depth=depth + 1)
    if issubclass(kind, tuple):
        return _changed_tuple(tree, inner)
    seen[id(tree)], members, keys = tree, tree, list[Any]()
    if issubclass(kind, list | dict):
        keys = list(range(len(tree)) if isinstance(tree, list) else tree)
    elif kind is MethodType:
        inner([tree.__self__, tree.__func__])
    elif kind is FunctionType and is_users(tree.__code__.co_filename):
        members = tree.__globals__
        keys = [name for name in tree.__code__.co_names if name in members]
        for cell in tree.__closure__ or ():
            with suppress(ValueError):  # Not assigned yet.
                cell.cell_contents = inner(cell.cell_contents)
    elif _is_users_class(kind):
        inner(getattr(tree, "__dict__", None))
    for key in keys:
        if (item := inner(members[key])) is not members[key]:
            members[key] = item
    return tree


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind is SimpleNamespace or kind.__module__ == "__main__" or bool(file and is_users(file))


def _is_cellwise(call: Call) -> bool:
    """`matmul` and its kin are ufuncs too, but have a signature."""
    return call.path in _CELLWISE and not (call.ufunc and call.ufunc.signature)


def _is_value(leaf: Any) -> bool:
    return type(leaf) in (Tracer, int, float, np.ndarray) or isinstance(leaf, np.generic)


def _taint_of(tracer: Any) -> list[Taint | None]:
    held: _Held = tracer._held
    return held.taint
