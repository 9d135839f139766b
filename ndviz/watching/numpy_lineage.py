"""Which NumPy arrays hold a NaN, an infinity or wrong values, and from which step."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.ranges import ValueRange, value_range
from ndviz.watching.outcome import is_member
from ndviz.watching.positions import MemoryLayout, seen_through
from ndviz.watching.record import Record
from ndviz.watching.step import Step
from ndviz.watching.taint import Operand, Taint

_MAX_SCALARS = 4096
"""A scalar takes no weak reference, so only this many of the latest faulty ones are remembered."""


@dataclass(slots=True)
class _Memory:
    """The memory of an array and its views."""

    owner: weakref.ref[Any]
    taint: Taint
    layout: MemoryLayout | None = None
    """The layout of the array in which `taint.used_at` counts its positions."""
    is_written: bool = False


class NumpyLineage:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._memories: dict[int, _Memory] = {}
        self._scalars: dict[int, tuple[Any, Taint]] = {}
        self._latest: Taint | None = None
        """The taint of the latest faulty array, which a loop may be taking its scalars from."""

    def is_known(self, value: Any) -> bool:
        """Return whether a step made the value, or the user gave it a name."""
        return self.taint_of(value) is not None or id(value) in self._record.names

    def is_written(self, value: Any) -> bool:
        memory = self._memories.get(id(owner_of(value)))
        return id(value) in self._scalars or bool(memory and memory.is_written)

    def taint_of(self, value: Any) -> Taint | None:
        if not isinstance(value, np.ndarray):
            if id(value) in self._scalars:
                return self._scalars[id(value)][1]
            return None
        memory = self._memories.get(id(owner_of(value)))
        if memory:
            return memory.taint
        return None

    def operand(self, value: Any, user: Step | None, earlier: Any = None) -> Operand:
        """Measure a value again. `earlier` is a copy, if the step has overwritten the array."""
        values = value if earlier is None else earlier
        operand = self.part(value, values, value_range(values), user)
        return operand._replace(used_at=self.used_at(value))

    def part(self, value: Any, values: Any, statistics: ValueRange, user: Step | None) -> Operand:
        """Return an operand for some `values` that were taken from the array `value`."""
        ledger = self._record.ledger
        taint = self.taint_of(value)
        name = self._name_of(value)
        if statistics.is_finite:
            return Operand(values, statistics, taint, name)
        if taint is None and isinstance(value, np.generic) and not name:
            taint = self._latest
        if taint is None:
            if np.shape(values) == np.shape(value):
                whole = values
            else:
                whole = value
            is_weight = is_member(name)
            taint = ledger.admit(Operand(whole, value_range(whole), None, name, is_weight), user)
        taint = ledger.admit(Operand(values, statistics, taint), user)
        self._remember(value, taint)
        return Operand(values, statistics, taint, name)

    def used_at(self, value: Any) -> Any:
        """Return which of an array's elements are finite but wrong, if that is known."""
        memory = self._memories.get(id(owner_of(value)))
        if memory is None or memory.layout is None:
            return None
        return seen_through(memory.taint.used_at, memory.layout, _layout_of(value))

    def add(self, value: Any, taint: Taint, is_whole: bool = True) -> None:
        """Note that a step made the array, or wrote to it."""
        earlier = self.taint_of(value)
        is_array = isinstance(value, np.ndarray)
        leaves_a_part = is_array and (not is_whole or value.size < owner_of(value).size)
        if leaves_a_part:
            taint = self._record.ledger.merge(taint, earlier)
        elif earlier is not taint:
            self._record.ledger.settle(earlier)
        if memory := self._remember(value, taint):
            memory.is_written = True
            memory.layout = None
            if taint.used_at is not None:
                memory.layout = _layout_of(value)

    def note_iteration(self, array: Any) -> None:
        operand = self.operand(array, None)
        if not operand.statistics.is_finite:
            self._latest = operand.taint

    def forget(self, array: Any) -> None:
        """Drop the weak reference to an array, because `resize` refuses an array that has one."""
        self._memories.pop(id(array), None)

    def _remember(self, value: Any, taint: Taint) -> _Memory | None:
        if taint.non_finite_faults:
            self._latest = taint
        if not isinstance(value, np.ndarray):
            is_tainted = taint.nan or taint.inf or taint.used
            # There is only one True, so its identity says nothing about where it came from.
            if is_tainted and not isinstance(value, np.bool):
                self._scalars[id(value)] = value, taint
            if len(self._scalars) > _MAX_SCALARS:
                del self._scalars[next(iter(self._scalars))]
            return None
        owner = owner_of(value)
        key = id(owner)
        if key not in self._memories:
            lineage = weakref.ref(self)
            reference = weakref.ref(owner, lambda _: _drop(lineage, key))
            self._memories[key] = _Memory(reference, taint)
        self._memories[key].taint = taint
        return self._memories[key]

    def _name_of(self, value: Any) -> str:
        record = self._record
        keys = (id(value), id(owner_of(value)))
        if not record.finite_at_start.isdisjoint(keys):
            return ""  # A NaN that it has now did not come in with it.
        return next((record.names[key] for key in keys if key in record.names), "")


def _drop(lineage: weakref.ref[NumpyLineage], key: int) -> None:
    if alive := lineage():
        alive._memories.pop(key, None)


def owner_of(value: Any) -> Any:
    """Return the array that owns a view's memory."""
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    return value


def _layout_of(array: Any) -> MemoryLayout:
    address = array.__array_interface__["data"][0]
    return MemoryLayout(address, array.shape, array.strides, array.itemsize)
