"""Which storages hold a NaN or an infinity, and from which step.

On the CPU a step goes to the ledger at once. From the first on another device, steps wait in a
queue with their figures unread, and go there at the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from ndviz.watching.ledger import Birth, Operand, Taint
from ndviz.watching.record import Record
from ndviz.watching.step import Figures, Step
from ndviz.watching.torch_figures import dense, fetched, measured


@dataclass(slots=True, eq=False)
class _Slot:
    taint: Taint | None
    """None for an input that has not been looked at, or a step in the queue."""
    figures: Any
    size: int = -1
    """The cells that the figures are of, if those are all of the storage's."""
    values: Any = None
    """In the queue, the output, until something writes over it."""
    whole: Any = None
    """Of an input: the weight itself, which says more than a layer's transpose of it."""
    rest: _Slot | None = None
    """What the storage held before a part of it was written."""
    is_input: bool = False


_CLEAN = _Slot(Taint(), Figures())


class Use(NamedTuple):
    operand: Operand
    slot: _Slot | None = None

    def holding(self, values: Any) -> Use:
        if self.slot and self.slot.whole is not None:
            self.slot.whole = values
        return self._replace(operand=self.operand._replace(values=values))


class _Entry(NamedTuple):
    step: Step
    uses: Sequence[Use]
    slot: _Slot
    is_cellwise: bool


class Lineage:
    def __init__(self, record: Record) -> None:
        self._record, self._ledger = record, record.ledger
        self._slots: WeakKeyDictionary[Any, _Slot] = WeakKeyDictionary()
        self._queue: list[_Entry] = []

    def use(self, values: Any, name: str, base: Any) -> Use:
        """A view may have left the storage's NaN behind, so a part is measured by itself."""
        storage = values.untyped_storage()
        if (slot := self._slots.get(storage)) is None:
            whole = base if dense(base) is base and _fills(base) else values
            slot = _Slot(None, measured(whole), whole.numel(), whole=whole, is_input=True)
            if _fills(whole):
                self._slots[storage] = slot
        is_known = slot is _CLEAN or (slot.size == values.numel() and 0 not in values.stride())
        figures = slot.figures if is_known else measured(values)
        return Use(Operand(values, figures, None, name, isinstance(base, torch.nn.Parameter)), slot)

    def is_written(self, tensor: Any) -> bool:
        slot = self._slots.get(tensor.untyped_storage())
        return slot is not None and not slot.is_input

    def before_write(self, storage: Any) -> None:
        if (slot := self._slots.get(storage)) is not None and slot is not _CLEAN:
            slot.values = None

    def add_clean(self, step: Step | None, values: Any) -> None:
        """With no step, the values are uninitialised, and any NaN among them means nothing."""
        storage = values.untyped_storage()
        if _fills(values) or step is None:
            self._slots[storage] = _CLEAN
        elif (slot := self._slots.get(storage)) is not None and slot is not _CLEAN:
            slot.size = -1
        if step and self._queue:
            self._queue.append(_Entry(step, (), _Slot(None, step.figures), False))
        elif step:
            self._ledger.steps.append(step)

    def add(self, step: Step, values: Any, uses: Sequence[Use], is_cellwise: bool) -> Birth | None:
        """Gives the birth, if it is known already that there is one here."""
        storage, slot = values.untyped_storage(), _Slot(None, step.figures, values=values)
        if _fills(values):
            slot.size = values.numel()
        else:
            slot.rest = self._slots.get(storage)
        self._slots[storage] = slot
        if type(step.figures) is Figures and not self._queue:
            self._settle(_Entry(step, uses, slot, is_cellwise))
            return next((b for b in (slot.taint or Taint()).faults if b.step is step), None)
        if not self._record.may_keep(storage.nbytes()):
            slot.values = None
            uses = [Use(u.operand._replace(values=None), u.slot) if u.slot else u for u in uses]
        self._queue.append(_Entry(step, uses, slot, is_cellwise))
        return None

    def _settle(self, entry: _Entry) -> None:
        step, uses, slot, is_cellwise = entry
        operands = [] if step.figures.is_finite else [self._traced(use, step) for use in uses]
        taint = self._ledger.record(step, slot.values, operands, is_cellwise)
        rest = (slot.rest and slot.rest.taint) or Taint()
        inf = taint.inf if taint.inf and not (rest.inf and taint.inf.is_mask) else rest.inf
        slot.taint, slot.values, slot.rest = Taint(taint.nan or rest.nan, inf), None, None

    def _traced(self, use: Use, user: Step | None) -> Operand:
        """An input gets one step, however often it is used."""
        operand, slot = use
        if slot and slot.taint is None and not operand.figures.is_finite:
            whole = operand._replace(values=slot.whole, figures=slot.figures)
            slot.taint, slot.whole = self._ledger.traced(whole, user), None
        return operand._replace(taint=slot.taint) if slot else operand

    def finish(self, outcome: Sequence[tuple[str, Use]]) -> list[tuple[str, Taint]]:
        uses = [*(use for entry in self._queue for use in entry.uses), *(use for _, use in outcome)]
        slots = [*(entry.slot for entry in self._queue), *(use.slot for use in uses if use.slot)]
        waiting = [*(use.operand.figures for use in uses), *(slot.figures for slot in slots)]
        known = fetched([one for one in waiting if type(one) is not Figures])

        def read(use: Use) -> Use:
            figures = known.get(id(use.operand.figures), use.operand.figures)
            return use._replace(operand=use.operand._replace(figures=figures))

        for slot in slots:
            slot.figures = known.get(id(slot.figures), slot.figures)
        for entry in self._queue:
            entry.step.figures = entry.slot.figures
            self._settle(entry._replace(uses=list(map(read, entry.uses))))
        return [(kind, self._ledger.traced(self._traced(read(use), None))) for kind, use in outcome]


def _fills(tensor: Any) -> bool:
    """Whether it is all of its storage."""
    size = tensor.numel() * tensor.element_size()
    return bool(size == tensor.untyped_storage().nbytes() and 0 not in tensor.stride())
