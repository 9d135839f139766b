"""Which of PyTorch's storages hold a NaN, an infinity or wrong values, and from which step.

Views share a storage, so the taint belongs to the storage. On the CPU a step goes to the ledger at
once. From the first step on another device, steps wait in a queue with their figures unread, and
go to the ledger at the end. So no operation has to wait for the device.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from ndviz.watching.positions import Layout, seen_through
from ndviz.watching.record import Record
from ndviz.watching.step import Figures, Step
from ndviz.watching.taint import Birth, Operand, Taint
from ndviz.watching.torch_figures import are_finite, dense, fetched, is_on_host, measured


@dataclass(slots=True, eq=False)
class _Slot:
    """What a storage holds, from one write to the next."""

    taint: Taint | None
    """None for an input that has not been looked at, or a step in the queue."""
    figures: Any
    size: int = -1
    """The number of elements that the figures are of, if those are all of the storage's."""
    values: Any = None
    """In the queue, the output, until something writes over it."""
    whole: Any = None
    """Of an input: the weight itself, which says more than a layer's transpose of it."""
    previous: _Slot | None = None
    """What the storage held before this write, until the ledger has seen the write."""
    layout: Layout | None = None
    is_input: bool = False
    is_partial: bool = False
    """Whether the write left a part of the storage as it was."""


_CLEAN = _Slot(Taint(), Figures())
_UNINITIALISED = _Slot(Taint(), Figures())
_SCRATCH = _Slot(Taint(), Figures())


class Use(NamedTuple):
    """A tensor as an operand."""

    operand: Operand
    slot: _Slot | None = None
    layout: Layout | None = None

    def holding(self, values: Any) -> Use:
        if self.slot and self.slot.whole is not None:
            self.slot.whole = values
        return self._replace(operand=self.operand._replace(values=values))


class _Entry(NamedTuple):
    step: Step
    uses: Sequence[Use]
    slot: _Slot | None
    """None if the step only reads its operands."""
    is_cellwise: bool = False
    is_extra: bool = False


class Lineage:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._ledger = record.ledger
        self._slots: WeakKeyDictionary[Any, _Slot] = WeakKeyDictionary()
        self._queue: list[_Entry] = []

    def may_have_faults(self) -> bool:
        return bool(self._ledger.faults or self._queue)

    def is_suspect(self, values: Any) -> bool:
        """Whether a tensor may carry a fault, so that even a finite result of it matters."""
        slot = self._slots.get(values.untyped_storage())
        if slot is None:
            return False
        return not slot.is_input if slot.taint is None else bool(slot.taint.faults)

    def is_written(self, values: Any) -> bool:
        slot = self._slots.get(values.untyped_storage())
        return slot is not None and not slot.is_input

    def is_uninitialised(self, values: Any) -> bool:
        return self._slots.get(values.untyped_storage()) is _UNINITIALISED

    def use(self, values: Any, name: str, base: Any, figures: Any = None) -> Use:
        """On the CPU it is measured afresh, since code that is not watched may have changed it."""
        storage = values.untyped_storage()
        slot = self._slots.get(storage)
        if slot is _SCRATCH:
            return Use(Operand(values))
        if slot is None:
            slot = self._input_slot(values, base)
            if figures is None and _covers(slot, values):
                figures = slot.figures
        if figures is None and _covers(slot, values) and slot.taint and slot.taint.inf:
            figures = slot.figures if slot.taint.inf.is_mask else None  # Every layer reads a mask.
        if figures is None and not is_on_host(values):
            is_known = slot in (_CLEAN, _UNINITIALISED) or _covers(slot, values)
            figures = slot.figures if is_known else None
        if figures is None:
            figures = measured(values)
        if slot in (_CLEAN, _UNINITIALISED) and not are_finite(figures):
            slot = self._slots[storage] = _Slot(Taint(), figures)
        operand = Operand(values, figures, None, name, isinstance(base, torch.nn.Parameter))
        return Use(operand, slot, _layout_of(values))

    def _input_slot(self, values: Any, base: Any) -> _Slot:
        whole = base if dense(base) is base and _fills(base) else values
        slot = _Slot(None, measured(whole), whole.numel(), is_input=True)
        if not are_finite(slot.figures):  # To hold a finite one would keep every batch alive.
            slot.whole = whole
        if _fills(whole):
            self._slots[values.untyped_storage()] = slot
        return slot

    def before_write(self, storage: Any) -> None:
        if (slot := self._slots.get(storage)) is not None:
            slot.values = None

    def add_uninitialised(self, values: Any) -> None:
        self._slots[values.untyped_storage()] = _UNINITIALISED

    def add_scratch(self, values: Any) -> None:
        """For a kernel's notes to its own backward pass, which it may pad with infinities."""
        self._slots[values.untyped_storage()] = _SCRATCH

    def add_clean(self, step: Step, values: Any) -> None:
        """For a finite result of operands that carry no fault."""
        if self._queue:
            self.add(step, values, ())
            return
        storage = values.untyped_storage()
        previous = self._slots.get(storage)
        if _fills(values):
            self._slots[storage] = _CLEAN
            self._ledger.settle(previous.taint if previous else None)
        elif previous is not None:
            previous.size = -1
        self._ledger.steps.append(step)

    def add(
        self,
        step: Step,
        values: Any,
        uses: Sequence[Use],
        is_cellwise: bool = False,
        is_extra: bool = False,
    ) -> Birth | None:
        """Gives the birth, if it is known already that there is one here."""
        storage = values.untyped_storage()
        slot = _Slot(None, step.figures, values=values, previous=self._slots.get(storage))
        slot.layout = _layout_of(values)
        slot.is_partial = not _fills(values)
        if not slot.is_partial:
            slot.size = values.numel()
        self._slots[storage] = slot
        if type(step.figures) is Figures and not self._queue:
            self._settle(_Entry(step, uses, slot, is_cellwise, is_extra))
            births = slot.taint.faults if slot.taint else []
            return next((birth for birth in births if birth.step is step), None)
        if not self._record.may_keep(storage.nbytes()):
            slot.values = None
            uses = [Use(u.operand._replace(values=None), u.slot) if u.slot else u for u in uses]
        self._queue.append(_Entry(step, uses, slot, is_cellwise, is_extra))
        return None

    def add_read(self, reader: Step, use: Use) -> None:
        entry = _Entry(reader, [use], None)
        if type(use.operand.figures) is Figures and not self._queue:
            self._settle(entry)
        else:
            self._queue.append(entry)

    def _settle(self, entry: _Entry) -> None:
        step, uses, slot, is_cellwise, is_extra = entry
        operands = [self._operand(use, step) for use in uses]
        if slot is None:
            self._ledger.note_read(operands[0], step)
            return
        taint = self._ledger.record(step, slot.values, operands, is_cellwise, is_extra)
        earlier = slot.previous.taint if slot.previous else None
        if earlier and slot.is_partial:
            taint = self._ledger.merge(taint, earlier)
        else:
            self._ledger.settle(earlier)
        slot.taint = taint
        slot.values = slot.previous = None

    def _operand(self, use: Use, user: Step | None) -> Operand:
        operand, slot, layout = use
        if slot is None:
            return operand
        if not operand.figures.is_finite:
            if slot.taint is None:
                whole = operand._replace(values=slot.whole, figures=slot.figures)
                slot.taint = self._ledger.admit(whole, user)
                slot.whole = None
            slot.taint = self._ledger.admit(operand._replace(taint=slot.taint), user)
        positions = None
        if slot.taint and slot.layout and layout:
            positions = seen_through(slot.taint.used_at, slot.layout, layout)
        return operand._replace(taint=slot.taint, used_at=positions)

    def finish(self, outcome: Sequence[tuple[str, Use]]) -> list[tuple[str, Operand]]:
        """Reads the queue's figures from their devices, and gives its steps to the ledger."""
        uses = [use for entry in self._queue for use in entry.uses]
        uses += [use for _, use in outcome]
        slots = [entry.slot for entry in self._queue if entry.slot]
        slots += [use.slot for use in uses if use.slot]
        waiting = [*(use.operand.figures for use in uses), *(slot.figures for slot in slots)]
        known = fetched([one for one in waiting if type(one) is not Figures])

        def read(use: Use) -> Use:
            figures = known.get(id(use.operand.figures), use.operand.figures)
            return use._replace(operand=use.operand._replace(figures=figures))

        for slot in slots:
            slot.figures = known.get(id(slot.figures), slot.figures)
        for entry in self._queue:
            if entry.slot:
                entry.step.figures = entry.slot.figures
            self._settle(entry._replace(uses=list(map(read, entry.uses))))
        return [(kind, self._operand(read(use), None)) for kind, use in outcome]


def _covers(slot: _Slot, tensor: Any) -> bool:
    """Whether the slot's figures are the tensor's. A view may have left the NaN behind."""
    return bool(slot.size == tensor.numel() and 0 not in tensor.stride())


def _fills(tensor: Any) -> bool:
    """Whether it is all of its storage."""
    size = tensor.numel() * tensor.element_size()
    return bool(size == tensor.untyped_storage().nbytes() and 0 not in tensor.stride())


def _layout_of(tensor: Any) -> Layout:
    size = tensor.element_size()
    strides = tuple(stride * size for stride in tensor.stride())
    return Layout(tensor.storage_offset() * size, tuple(tensor.shape), strides, size)
