"""Watches each NumPy call on the function's arrays, through the tracers of `explain`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, leaves, mapped
from ndviz.tracing.numpy.scope import Scope
from ndviz.tracing.numpy.tracer import Tracer, plain
from ndviz.watching.ledger import Operand, Taint, number_operand
from ndviz.watching.record import Record
from ndviz.watching.step import Figures, Step, figures_of, running_places, where_of

_CELLWISE = {"ufunc.__call__", "where", "clip", "astype"}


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

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._is_open = True
        try:
            with np.errstate(all="ignore"):  # The verdict says it better.
                yield
        finally:
            self._is_open = False
            self.scope.close()

    def traced(self, tree: Any) -> Any:
        """A dict or a list is changed in place, so that the function's changes to it last."""
        if type(tree) in (dict, list):
            for key in list(tree) if type(tree) is dict else range(len(tree)):
                tree[key] = self.traced(tree[key])
            return tree
        return self._tracer(tree, [None]) if type(tree) is np.ndarray else tree

    def untraced(self, tree: Any) -> Any:
        if type(tree) in (dict, list):
            for key in list(tree) if type(tree) is dict else range(len(tree)):
                tree[key] = self.untraced(tree[key])
            return tree
        return plain(tree)

    def _tracer(self, value: Any, taint: list[Taint | None]) -> Any:
        return Tracer(self, _Held(value, taint))  # type: ignore[arg-type]

    def make(self, path: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return self.apply(Call(path, f"np.{path}", function, args, kwargs))

    def apply(self, call: Call) -> Any:
        args, kwargs = plain(call.args), plain(call.kwargs)
        if not self._is_open:
            return call.function(*args, **kwargs)
        given = leaves((call.args, {k: v for k, v in call.kwargs.items() if k != "out"}))
        where, name = (
            where_of("", running_places(self._top)),
            call.name.replace("true_divide", "divide"),
        )
        is_write = call.is_augmented or call.path == "setitem"
        target = call.args[0] if is_write else next(iter(leaves(call.kwargs.get("out"))), None)
        before = np.array(args[0]) if call.is_augmented else None
        try:
            result = call.function(*args, **kwargs)
        except Exception as error:
            arrays = (plain(x) for x in given if isinstance(plain(x), np.ndarray))
            shapes = [(self._record.names.get(id(x), ""), x.shape) for x in arrays]
            self._record.refused = (
                error,
                Step(name, (), np.dtype(float), Figures(), where, False, name),
                shapes,
            )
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
            taint = self._record.ledger.record(step, value, operands, call.path in _CELLWISE)
            if type(target) is Tracer:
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
            return self._tracer(value, next(shared, [taint]))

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
        for kind, group in (("result", results), ("weight", self._written.values())):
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


def _is_value(leaf: Any) -> bool:
    return type(leaf) in (Tracer, int, float, np.ndarray) or isinstance(leaf, np.generic)


def _taint_of(tracer: Any) -> list[Taint | None]:
    held: _Held = tracer._held
    return held.taint
