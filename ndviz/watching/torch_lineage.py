"""Which of PyTorch's storages hold a NaN, an infinity or wrong values, and from which step.

Views share a storage, so the taint belongs to the storage. On the CPU a step goes to the ledger at
once. From the first step on another device, steps wait in a queue with their statistics unread, and
go to the ledger at the end. So no operation has to wait for the device.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from ndviz.analysis.ranges import ValueRange
from ndviz.watching.positions import MemoryLayout, seen_through
from ndviz.watching.record import Record
from ndviz.watching.step import Step
from ndviz.watching.taint import Birth, Operand, Taint
from ndviz.watching.torch_statistics import are_finite, dense, fetch, is_on_host, measure


@dataclass(slots=True, eq=False)
class _Slot:
    """What a storage holds, from one write to the next."""

    taint: Taint | None
    """This is None for an input that has not been looked at, or for a step in the queue."""
    statistics: Any
    size: int = -1
    """How many elements the statistics cover, if they cover the whole storage."""
    values: Any = None
    """While the step is in the queue, this is its output, until something overwrites it."""
    whole: Any = None
    """For an input, this is the weight itself, which says more than a layer's transpose of it."""
    previous: _Slot | None = None
    """What the storage held before this write, until the ledger has seen the write."""
    layout: MemoryLayout | None = None
    is_input: bool = False
    is_partial: bool = False
    """Whether the write left a part of the storage as it was."""


_CLEAN = _Slot(Taint(), ValueRange())
_UNINITIALISED = _Slot(Taint(), ValueRange())
_SCRATCH = _Slot(Taint(), ValueRange())


class Use(NamedTuple):
    """A tensor as an operand."""

    operand: Operand
    slot: _Slot | None = None
    layout: MemoryLayout | None = None

    def holding(self, values: Any) -> Use:
        """Return this operand with other values, such as a copy from before a write."""
        if self.slot and self.slot.whole is not None:
            self.slot.whole = values
        return self._replace(operand=self.operand._replace(values=values))


class _QueuedStep(NamedTuple):
    step: Step
    uses: Sequence[Use]
    slot: _Slot | None
    """This is None if the step only reads its operands."""
    is_elementwise: bool = False
    is_extra: bool = False


class TorchLineage:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._ledger = record.ledger
        self._slots: WeakKeyDictionary[Any, _Slot] = WeakKeyDictionary()
        self._queue: list[_QueuedStep] = []

    def may_have_faults(self) -> bool:
        return bool(self._ledger.faults or self._queue)

    def is_suspect(self, values: Any) -> bool:
        """Return whether a tensor may carry a fault, so that even a finite result of it matters."""
        slot = self._slots.get(values.untyped_storage())
        if slot is None:
            return False
        if slot.taint is None:
            return not slot.is_input
        return bool(slot.taint.faults)

    def is_written(self, values: Any) -> bool:
        slot = self._slots.get(values.untyped_storage())
        return slot is not None and not slot.is_input

    def is_uninitialised(self, values: Any) -> bool:
        return self._slots.get(values.untyped_storage()) is _UNINITIALISED

    def use(self, values: Any, name: str, base: Any, statistics: Any = None) -> Use:
        """Return a tensor as an operand, with the statistics that it has now."""
        storage = values.untyped_storage()
        slot = self._slots.get(storage)
        if slot is _SCRATCH:
            return Use(Operand(values))
        is_new = slot is None
        if slot is None:
            slot = self._input_slot(values, base)
        if statistics is None:
            is_current = _are_statistics_current(slot, values, is_new)
            if is_current:
                statistics = slot.statistics
            else:
                statistics = measure(values)
        if slot in (_CLEAN, _UNINITIALISED) and not are_finite(statistics):
            slot = _Slot(Taint(), statistics)
            self._slots[storage] = slot
        operand = Operand(values, statistics, None, name, isinstance(base, torch.nn.Parameter))
        return Use(operand, slot, _layout_of(values))

    def _input_slot(self, values: Any, base: Any) -> _Slot:
        """Measure a storage that no step wrote to, through the tensor that `values` views."""
        whole = values
        if dense(base) is base and _fills_storage(base):
            whole = base
        slot = _Slot(None, measure(whole), whole.numel(), is_input=True)
        if not are_finite(slot.statistics):  # To hold a finite one would keep every batch alive.
            slot.whole = whole
        if _fills_storage(whole):
            self._slots[values.untyped_storage()] = slot
        return slot

    def before_write(self, storage: Any) -> None:
        """Let go of a queued output that is about to be overwritten."""
        slot = self._slots.get(storage)
        if slot is not None:
            slot.values = None

    def add_uninitialised(self, values: Any) -> None:
        self._slots[values.untyped_storage()] = _UNINITIALISED

    def add_scratch(self, values: Any) -> None:
        """Mark a kernel's notes to its own backward pass, which it may pad with infinities."""
        self._slots[values.untyped_storage()] = _SCRATCH

    def add_clean(self, step: Step, values: Any) -> None:
        """Add a step with a finite result, whose operands carry no fault."""
        if self._queue:
            self.add(step, values, ())
            return
        storage = values.untyped_storage()
        previous = self._slots.get(storage)
        if _fills_storage(values):
            self._slots[storage] = _CLEAN
            if previous is not None:
                self._ledger.settle(previous.taint)
        elif previous is not None:
            previous.size = -1
        self._ledger.steps.append(step)

    def add(
        self,
        step: Step,
        values: Any,
        uses: Sequence[Use],
        is_elementwise: bool = False,
        is_extra: bool = False,
    ) -> Birth | None:
        """Add a step. Return its birth, if it is already known to have one."""
        storage = values.untyped_storage()
        slot = _Slot(None, step.statistics, values=values, previous=self._slots.get(storage))
        slot.layout = _layout_of(values)
        slot.is_partial = not _fills_storage(values)
        if not slot.is_partial:
            slot.size = values.numel()
        self._slots[storage] = slot
        if type(step.statistics) is ValueRange and not self._queue:
            self._give_to_ledger(_QueuedStep(step, uses, slot, is_elementwise, is_extra))
            births = (slot.taint or Taint()).faults
            return next((birth for birth in births if birth.step is step), None)
        if not self._record.may_keep(storage.nbytes()):
            slot.values = None
            uses = [_without_values(use) for use in uses]
        self._queue.append(_QueuedStep(step, uses, slot, is_elementwise, is_extra))
        return None

    def add_read(self, reader: Step, use: Use) -> None:
        entry = _QueuedStep(reader, [use], None)
        if type(use.operand.statistics) is ValueRange and not self._queue:
            self._give_to_ledger(entry)
        else:
            self._queue.append(entry)

    def _give_to_ledger(self, entry: _QueuedStep) -> None:
        step, uses, slot, is_elementwise, is_extra = entry
        operands = [self._operand(use, step) for use in uses]
        if slot is None:
            self._ledger.note_read(operands[0], step)
            return
        taint = self._ledger.record(step, slot.values, operands, is_elementwise, is_extra)
        earlier = slot.previous.taint if slot.previous else None
        if earlier and slot.is_partial:
            taint = self._ledger.merge(taint, earlier)
        else:
            self._ledger.settle(earlier)
        slot.taint = taint
        slot.values = None
        slot.previous = None

    def _operand(self, use: Use, user: Step | None) -> Operand:
        operand, slot, layout = use
        if slot is None:
            return operand
        if not operand.statistics.is_finite:
            if slot.taint is None:
                whole = operand._replace(values=slot.whole, statistics=slot.statistics)
                slot.taint = self._ledger.admit(whole, user)
                slot.whole = None
            slot.taint = self._ledger.admit(operand._replace(taint=slot.taint), user)
        positions = None
        if slot.taint and slot.layout and layout:
            positions = seen_through(slot.taint.used_at, slot.layout, layout)
        return operand._replace(taint=slot.taint, used_at=positions)

    def finish(self, outcome: Sequence[tuple[str, Use]]) -> list[tuple[str, Operand]]:
        """Read the queue's statistics from their devices, and give its steps to the ledger."""
        uses = [use for entry in self._queue for use in entry.uses]
        uses += [use for _, use in outcome]
        slots = [entry.slot for entry in self._queue if entry.slot]
        slots += [use.slot for use in uses if use.slot]
        waiting = [*(use.operand.statistics for use in uses), *(slot.statistics for slot in slots)]
        known = fetch([one for one in waiting if type(one) is not ValueRange])

        def read(use: Use) -> Use:
            statistics = known.get(id(use.operand.statistics), use.operand.statistics)
            return use._replace(operand=use.operand._replace(statistics=statistics))

        for slot in slots:
            slot.statistics = known.get(id(slot.statistics), slot.statistics)
        for entry in self._queue:
            if entry.slot:
                entry.step.statistics = entry.slot.statistics
            self._give_to_ledger(entry._replace(uses=list(map(read, entry.uses))))
        return [(kind, self._operand(read(use), None)) for kind, use in outcome]


def _without_values(use: Use) -> Use:
    """Return an operand that no longer keeps its tensor alive. A number stays as it is."""
    if use.slot is None:
        return use
    return Use(use.operand._replace(values=None), use.slot)


def _are_statistics_current(slot: _Slot, tensor: Any, is_new: bool) -> bool:
    """Return whether a slot's statistics can be used, so that the tensor is not measured again."""
    if not is_on_host(tensor):
        return slot in (_CLEAN, _UNINITIALISED) or _covers(slot, tensor)
    # On the CPU, code that is not watched may have changed the values, as through `.numpy()`.
    # A mask is trusted all the same, because every layer reads it.
    is_mask = bool(slot.taint and slot.taint.inf and slot.taint.inf.is_mask)
    return (is_new or is_mask) and _covers(slot, tensor)


def _covers(slot: _Slot, tensor: Any) -> bool:
    """Return whether a slot's statistics cover just this tensor. A view may leave out the NaN."""
    return bool(slot.size == tensor.numel() and 0 not in tensor.stride())


def _fills_storage(tensor: Any) -> bool:
    """Return whether a tensor is all of its storage."""
    size = tensor.numel() * tensor.element_size()
    return bool(size == tensor.untyped_storage().nbytes() and 0 not in tensor.stride())


def _layout_of(tensor: Any) -> MemoryLayout:
    size = tensor.element_size()
    strides = tuple(stride * size for stride in tensor.stride())
    return MemoryLayout(tensor.storage_offset() * size, tuple(tensor.shape), strides, size)
