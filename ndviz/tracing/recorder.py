"""Runs each operation on the real values, and writes down what it did."""

from __future__ import annotations

from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.tracing.call import Call, Operand, leaves, mapped, memory_of, operands_in, values_in
from ndviz.tracing.code import code_of, literal, reference
from ndviz.tracing.journal import SMALL, Journal
from ndviz.tracing.memory import Buffer, Held, seen_again, touches
from ndviz.tracing.naming import inspect_frames
from ndviz.tracing.rules import effect_of, rule_for, targets_of
from ndviz.tracing.step import Effect
from ndviz.tracing.tracer import Tracer, plain

_NUMBERS = (bool, int, float, complex)
# In these calls a list is an array of values, not a shape or a list of axes.
_LISTS_ARE_ARRAYS = {"ufunc.__call__", "ufunc.outer", "where", "clip", "dot", "inner", "outer"}


def is_array(value: Any) -> bool:
    """Whether `value` follows NumPy's rules: a subclass such as a masked array does not."""
    if isinstance(value, NDArray):
        return value.context.device_type == "cpu"
    return type(value) is np.ndarray or isinstance(value, np.generic)


class Recorder:
    def __init__(self, journal: Journal, top: FrameType | None, user_globals: Any) -> None:
        self.journal = journal
        self.user_globals = user_globals
        self.is_open = True
        self.leak = ""
        """How values first left the trace."""
        self.leaked_by_conversion = False
        self.refused: tuple[Exception, Call] | None = None
        self._top = top
        self._outside: dict[int, Held] = {}

    def apply(self, call: Call) -> Any:
        if not self.is_open:
            return call.function(*plain(call.args), **plain(call.kwargs))
        tracers: dict[Operand, Tracer] = {}
        within = self._read_arguments(call, tracers)
        targets = targets_of(call)
        has_rule = rule_for(call) is not None
        for operand in targets if has_rule else list(tracers):
            if operand in tracers:
                self.journal.before_write(tracers[operand]._held.buffer)
        for operand, tracer in tracers.items():
            operand.value = tracer._held.value
        call.target = targets[0] if targets else None
        # What is written in place must be read first: a sort needs the values as they were.
        before = {
            target: effect_of(call, target.step.shape, position if len(targets) > 1 else None)
            for position, target in enumerate(targets)
        }
        try:
            result = call.function(*values_in(call.args), **values_in(call.kwargs))
        except Exception as error:
            self.refused = error, call
            if targets and isinstance(error, ArithmeticError | Warning):  # raised after the write
                self._leak(f"{code_of(call)} was cut short")
            raise
        if targets:
            return self._record_writes(call, before, tracers, result)
        if not has_rule and any(self.journal.has_changed(t._held) for t in tracers.values()):
            self._leak(f"{code_of(call)} changed an array in place")
        return self._record_results(call, tracers, result, within)

    def close(self) -> None:
        """Stop recording. The frames that were kept refer back here, and would pin the arrays."""
        self.is_open, self._top, self.refused = False, None, None

    def current(self, tracer: Tracer) -> Held:
        """The tracer's state, after a step for any writes that reached it through other views."""
        held = tracer._held
        unseen = held.buffer.writes[held.writes_seen :]
        held.writes_seen = len(held.buffer.writes)
        if writes := [write for write in unseen if touches(write.layout, held.step.layout)]:
            code = reference(held.step.number)
            self._revise(held, "update", code, seen_again(held.step, writes), in_place=False)
        return held

    def note_leak(self, tracer: Tracer, how: str, by_conversion: bool = False) -> None:
        if self.is_open and not self.leak:
            self.leaked_by_conversion = by_conversion
            number = self.current(tracer).step.number
            if name := inspect_frames(self._top, [tracer])[0].get(id(tracer)):
                self.journal.names.setdefault(number, name)
            self._leak(f"the values of {reference(number)} left the trace through {how}")

    def release(self, tracer: Tracer, how: str) -> Any:
        """The real value, for code that may write to it."""
        self.note_leak(tracer, how)
        self.journal.before_write(tracer._held.buffer)
        return tracer._held.value

    def set_attribute(self, tracer: Tracer, name: str, value: Any) -> None:
        held = tracer._held
        if name == "shape" and type(held.value) is np.ndarray:
            reshaped = tracer.reshape(value, copy=False)
            if type(reshaped) is Tracer:
                self.journal.revises[reshaped._held.step.number] = held.step.number
                held.stored, held.step = reshaped._held.value, reshaped._held.step
                return
        setattr(self.release(tracer, f"setting .{name}"), name, value)

    def is_written_back(self, tracer: Tracer, key: Any, value: Any) -> bool:
        """Whether this is the end of `x[0] += 1`, which assigns a view to itself."""
        if type(value) is not Tracer or not value._held.step.in_place:
            return False
        parts = key if type(key) is tuple else (key,)
        is_basic = all(type(part) in (int, slice, type(None), type(...)) for part in parts)
        if value._held.buffer is not tracer._held.buffer or not is_basic:
            return False
        try:
            place = memory_of(tracer._held.value)[key]
        except (IndexError, TypeError):
            return False
        same_cells = tracer._held.buffer.layout_of(memory_of(place)) == value._held.step.layout
        return same_cells and place.dtype == value.dtype and place.flags.writeable

    def outside(self, value: Any) -> Held:
        """The step of an array that is no input, such as one that the function closes over."""
        known = self._outside.get(id(value))
        if known is None or (known.step.size <= SMALL and self.journal.has_changed(known)):
            effect = Effect("outside", ((),) * np.ndim(value))
            known = self.journal.add("constant", "", value, effect, None)
            known.buffer.is_outside = True
            self._outside[id(value)] = known
        return known

    def _read_arguments(self, call: Call, tracers: dict[Operand, Tracer]) -> str:
        """Put an Operand in place of each array, learn names, and return the einops call."""
        nameless: list[tuple[Any, int]] = []

        def as_operand(leaf: Any) -> Any:
            if type(leaf) is Tracer and leaf._recorder is not self:
                leaf = leaf._recorder.release(leaf, "another trace")
            if type(leaf) is Tracer:
                operand = Operand(self.current(leaf).step, leaf._held.value, True)
                tracers[operand] = leaf
            elif type(leaf) is np.ndarray or (isinstance(leaf, NDArray) and is_array(leaf)):
                operand = Operand(self.outside(leaf).step, leaf, False)
            else:
                return leaf
            if operand.step.number not in self.journal.names:
                nameless.append((leaf, operand.step.number))
            return operand

        args = mapped(call.args, as_operand)
        if call.path in _LISTS_ARE_ARRAYS:
            args = tuple(self._list_as_operand(arg) for arg in args)
        call.args, call.kwargs = args, mapped(call.kwargs, as_operand)
        names, within = inspect_frames(self._top, [leaf for leaf, _ in nameless])
        self.journal.names.update({n: names[id(leaf)] for leaf, n in nameless if id(leaf) in names})
        return within

    def _list_as_operand(self, argument: Any) -> Any:
        if type(argument) not in (list, tuple) or any(type(x) is Operand for x in leaves(argument)):
            return argument
        try:
            step = self.outside(np.asarray(argument)).step
        except ValueError:  # ragged: let the call itself say so
            return argument
        self.journal.steps[step.number] = replace(step, code=literal(argument))
        return Operand(step, argument, False)

    def _record_results(
        self, call: Call, tracers: dict[Operand, Tracer], result: Any, within: str
    ) -> Any:
        several = isinstance(result, list | tuple)
        arrays = list(result) if several else [result]
        on_numbers = any(type(operand.value) in _NUMBERS for operand in tracers)
        code = code_of(call)
        if not all(is_array(a) or (on_numbers and type(a) in _NUMBERS) for a in arrays):
            self._leak(f"{code} gave a {type(result).__name__}, which cannot be traced")
            return self._untraced(call, tracers, result)
        traced = []
        for position, value in enumerate(arrays):
            effect = self._trusted(effect_of(call, np.shape(value), position if several else None))
            step_code = f"{code}[{position}]" if several else code
            buffer = self._buffer_holding(value, call, tracers)
            held = self.journal.add(call.name, step_code, value, effect, buffer, within=within)
            traced.append(Tracer(self, held))
        return getattr(result, "_make", type(result))(traced) if several else traced[0]

    def _untraced(self, call: Call, tracers: dict[Operand, Tracer], result: Any) -> Any:
        """A foreign result may wrap the caller's memory, so it is made again on a private copy."""
        if not any(tracer._held.buffer.borrowed for tracer in tracers.values()):
            return result
        for operand, tracer in tracers.items():
            operand.value = self.release(tracer, "")
        return call.function(*values_in(call.args), **values_in(call.kwargs))

    def _buffer_holding(
        self, value: Any, call: Call, tracers: dict[Operand, Tracer]
    ) -> Buffer | None:
        array = memory_of(value)
        for operand in operands_in((call.args, call.kwargs)):
            if np.may_share_memory(array, memory_of(operand.value)):
                held = tracers[operand]._held if operand.traced else self.outside(operand.value)
                return held.buffer
        return None

    def _record_writes(
        self,
        call: Call,
        effects: dict[Operand, Effect],
        tracers: dict[Operand, Tracer],
        result: Any,
    ) -> Any:
        code = code_of(call)
        for target, effect in effects.items():
            held = tracers[target]._held if target.traced else None
            if held is None or held.buffer.is_outside:
                self._leak(f"{code} wrote to an array that is not traced")
                continue
            if held.step.layout.may_overlap:
                reason = f"{code} wrote to cells that share memory"
                effect = replace(effect, kind="unknown", cells=None, reason=reason)
            self._revise(held, call.name, code, effect, in_place=True)
            held.buffer.writes.append(held.step)
            held.writes_seen = len(held.buffer.writes)
        written = {id(target.value): tracers[target] for target in effects if target.traced}
        if any(is_array(leaf) and id(leaf) not in written for leaf in leaves(result)):
            self._leak(f"{code} gave an array that is not traced")
        return mapped(result, lambda leaf: written.get(id(leaf), leaf))

    def _revise(self, held: Held, name: str, code: str, effect: Effect, in_place: bool) -> None:
        effect = self._trusted(effect)
        new = self.journal.add(name, code, held.value, effect, held.buffer, in_place=in_place)
        self.journal.revises[new.step.number] = held.step.number
        held.step = new.step

    def _trusted(self, effect: Effect) -> Effect:
        """After a leak, any constant may hide an input's values, and any array may have changed."""
        if not self.leak:
            return effect
        return replace(effect, kind="unknown", cells=None, reason=self.leak)

    def _leak(self, reason: str) -> None:
        self.leak = self.leak or reason
