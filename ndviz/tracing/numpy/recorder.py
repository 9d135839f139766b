"""Runs each operation on the real values, and writes down what it did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from threading import get_ident
from types import FrameType
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.tracing import checks
from ndviz.tracing.call import Call, Operand, leaves, mapped, memory_of, operands_in, values_in
from ndviz.tracing.code import code_of, literal, reference
from ndviz.tracing.internal import call_for_user
from ndviz.tracing.journal import SMALL, Journal
from ndviz.tracing.memory import seen_again, touches
from ndviz.tracing.naming import inspect_frames
from ndviz.tracing.numpy import remarks
from ndviz.tracing.numpy.memory import Buffer, Held, Keeper
from ndviz.tracing.numpy.rules import (
    TAKES_LISTS,
    effect_of,
    may_write,
    takes_no_constants,
    targets_of,
)
from ndviz.tracing.numpy.tracer import Tracer, plain
from ndviz.tracing.operations import leaked, unnamed
from ndviz.tracing.sites import Loops, frames_below, is_users, package_of, site_of, users_frame
from ndviz.tracing.step import Effect, Turn

_MAX_STEPS = 5000
_TAKE_NO_VALUES = {"zeros", "ones", "empty", "eye", "zeros_like", "ones_like", "empty_like"}
_NUMBERS = (bool, int, float, complex)
# In these calls a list is an array of values, not a shape or a list of axes.
_LISTS_ARE_ARRAYS = {"ufunc.__call__", "ufunc.outer", "where", "clip", "dot", "inner", "outer"}


def is_array(value: Any) -> bool:
    """Whether `value` follows NumPy's rules: a subclass such as a masked array does not."""
    if isinstance(value, NDArray):
        return value.context.device_type == "cpu"
    return type(value) is np.ndarray or isinstance(value, np.generic)


def _is_foreign(value: Any) -> bool:
    """Whether it brings values by a way of its own, as a table or a masked array does."""
    is_known = type(value) is Tracer or is_array(value) or isinstance(value, type)
    return not is_known and hasattr(value, "__array__")


class Recorder:
    def __init__(self, journal: Journal, top: FrameType | None) -> None:
        self.journal, self.keeper = journal, Keeper(journal)
        self.is_open = True
        self.leak = ""
        """How values of an input first left the trace. Any later constant may hold them."""
        self.refused: tuple[Exception, Call] | None = None
        self._top, self._thread = top, get_ident()
        self._outside: dict[int, Held] = {}
        self._loops = Loops()
        self._turn: Turn | None = None

    def apply(self, call: Call) -> Any:
        if not self.is_open:
            return call_for_user(call.function, *plain(call.args), **plain(call.kwargs))
        if len(self.journal.steps) > _MAX_STEPS and self._is_let_go(call):
            return call_for_user(call.function, *plain(call.args), **plain(call.kwargs))
        tracers: dict[Operand, Tracer] = {}
        frames = frames_below(self._top)
        self._turn = self._loops.turn_of(frames)
        within = self._read_arguments(call, tracers, frames)
        targets = targets_of(call)
        given = remarks.numbers_in(call) if targets else []
        # The caller's arrays are copied before a write, so those can be counted later if need be.
        stays = all(
            target in tracers and tracers[target]._held.buffer.borrowed for target in targets
        )
        for operand in list(tracers) if may_write(call) else targets:
            if operand in tracers:
                self.keeper.before_write(tracers[operand]._held.buffer)
        for operand, tracer in tracers.items():
            operand.value = tracer._held.value
        call.target = targets[0] if targets else None
        # What is written in place must be read first: a sort needs the values as they were.
        before = {
            target: self._effect(call, target.step.shape, at if len(targets) > 1 else None, frames)
            for at, target in enumerate(targets)
        }
        args = values_in(call.args)
        is_checked = bool(targets) and call.path != "setitem"
        if is_checked and not stays:
            given = [checks.specials_in(given)]
        old = args
        if targets and targets[0].step.dtype.kind in "iu":  # Remarks read what was written.
            first = 0 if is_checked else 1  # Of an assignment's target they read only the dtype.
            old = [*args[:first], *remarks.as_before_writing(args[first:], targets[0].value)]
        try:
            result = call_for_user(call.function, *args, **values_in(call.kwargs))
        except Exception as error:
            self._refuse(error, call, tracers, frames)
            raise
        if targets:
            result = self._record_writes(call, before, tracers, result)
            if targets[0] in tracers:
                self._check_write(call, tracers[targets[0]], old, given, frames)
            return result
        for tracer in tracers.values() if may_write(call) else ():
            tracer._held.buffer.released = f"{code_of(call)} may change an array in place"
            self._leak(tracer._held.buffer.released)
        return self._record_results(call, tracers, result, within, frames)

    def _is_let_go(self, call: Call) -> bool:
        """A long loop that no input takes part in runs at its own speed, and is not recorded."""
        helds = [leaf._held for leaf in leaves((call.args, call.kwargs)) if type(leaf) is Tracer]
        steps = (
            step for held in helds for step in (held.step, *held.buffer.writes[held.writes_seen :])
        )
        if not helds or any(step.number in self.journal.derived for step in steps):
            return False
        for held in helds:
            self.keeper.before_write(held.buffer)
            held.buffer.released = held.buffer.released or "a loop is too long to follow"
        return True

    def make(
        self, path: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """A call that NumPy would not hand to a tracer, such as `np.zeros(3)`."""
        first = args[0] if args else None
        stays_outside = path.startswith("as") and isinstance(first, np.ndarray | NDArray)
        is_foreign = any(_is_foreign(leaf) for leaf in leaves((args, kwargs)))
        if not self.is_open or get_ident() != self._thread or stays_outside or is_foreign:
            return call_for_user(function, *args, **kwargs)
        if path in TAKES_LISTS:
            if type(first) in (list, tuple) and Tracer in map(type, leaves(first)):
                args = (self.make("array", np.array, (first,), {}), *args[1:])
            return call_for_user(function, *args, **kwargs)
        return self.apply(Call(path, f"np.{path}", function, args, kwargs))

    def close(self) -> None:
        """Stop recording. The frames that were kept refer back here, and would pin the arrays."""
        self.is_open, self._top, self.refused = False, None, None

    def current(self, tracer: Tracer) -> Held:
        """The tracer's state, after a step for any writes that reached it through other views."""
        held = tracer._held
        unseen = held.buffer.writes[held.writes_seen :]
        held.writes_seen = len(held.buffer.writes)
        code = reference(held.step.number)
        if writes := [write for write in unseen if touches(write.layout, held.step.layout)]:
            self._revise(held, "update", code, seen_again(held.step, writes), in_place=False)
            self._follow_masks(held, None)
        # Code that is not traced may have written to it, and may do so again at any time.
        may_hold_input = self.leak or held.step.number in self.journal.derived
        released = held.buffer.released or (self.leak if held.buffer.is_outside else "")
        if released and may_hold_input and not held.step.effect.hides_operands:
            effect = replace(leaked(held.step.shape, released), axes=held.step.effect.axes)
            self._revise(held, "update", code, effect, in_place=False)
        elif released and not may_hold_input and self.keeper.has_changed(held):
            self._revise(held, "update", code, Effect("new", held.step.effect.axes), in_place=False)
        return held

    def only_chooses(self, how: str) -> bool:
        """Whether a value that Python asks for now picks a branch or an item, and feeds nothing."""
        frames = frames_below(self._top) if self.is_open else []
        frame = next((f for f in reversed(frames) if package_of(f) != "ndviz"), None)
        if frame is None or not is_users(frame.f_code.co_filename):
            return False
        site = site_of(frame)
        if how in ("use as an integer", "hash()"):
            return site.symbol in ("[]", "[]=") or site.name == "range" or site.is_condition
        if how == "a conversion to a plain array":
            return site.symbol == "[]"
        return site.is_condition and how in ("bool()", "the in operator", ".item()")

    def note_leak(self, tracer: Tracer, how: str) -> str:
        number = self.current(tracer).step.number if self.is_open else 0
        reason = f"the values of {reference(number)} left the trace through {how}"
        if self.is_open and number in self.journal.derived:
            if name := inspect_frames(frames_below(self._top), [tracer])[0].get(id(tracer)):
                self.journal.names.setdefault(number, name)
            self._leak(reason)
        return reason

    def release(self, tracer: Tracer, how: str) -> Any:
        """The real value, for code that may write to it."""
        buffer, reason = tracer._held.buffer, self.note_leak(tracer, how)
        buffer.released = buffer.released or reason
        self.keeper.before_write(buffer)
        return tracer._held.value

    def set_attribute(self, tracer: Tracer, name: str, value: Any) -> None:
        held = tracer._held
        if name == "shape" and type(held.value) is np.ndarray:
            reshaped = tracer.reshape(plain(value))
            if type(reshaped) is Tracer and np.may_share_memory(reshaped._held.value, held.value):
                self.journal.revises[reshaped._held.step.number] = held.step.number
                held.stored, held.step = reshaped._held.value, reshaped._held.step
                return
        for leaf in leaves(value):
            if type(leaf) is Tracer:
                self.note_leak(leaf, f"setting .{name}")
        call_for_user(setattr, self.release(tracer, f"setting .{name}"), name, plain(value))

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
        is_stale = known is not None and (
            (known.step.size <= SMALL and self.keeper.has_changed(known))
            or (bool(self.leak) and known.step.effect.kind == "outside")
        )
        if known is None or is_stale:
            shape = np.shape(value)
            effect = leaked(shape, self.leak) if self.leak else Effect("outside", unnamed(shape))
            known = self.keeper.add("constant", "", value, effect, None)
            known.buffer.is_outside = True
            self._outside[id(value)] = known
        return known

    def _effect(
        self, call: Call, shape: tuple[int, ...], output: int | None, frames: list[FrameType]
    ) -> Effect:
        """After a leak, a number that is not written out in the call may be an input's value."""
        effect = effect_of(call, shape, output)
        if not self.leak or takes_no_constants(call):
            return effect
        given = call.args[2:] if call.path == "setitem" else (call.args, call.kwargs)
        given = () if call.name in _TAKE_NO_VALUES else given
        inert = Operand | type | np.dtype | None
        numbers = [leaf for leaf in leaves(given) if not isinstance(leaf, inert)]
        frame = users_frame(frames)
        if not numbers or (frame and site_of(frame).spells_out(numbers)):
            return effect
        return replace(effect, kind="unknown", cells=None, reason=self.leak, hides_operands=True)

    def _refuse(
        self, error: Exception, call: Call, tracers: dict[Operand, Tracer], frames: list[FrameType]
    ) -> None:
        self.refused = error, call
        frame = users_frame(frames)
        names = inspect_frames([frame] if frame else [], tracers.values())[0]
        for operand, tracer in tracers.items():
            operand.text = names.get(id(tracer), "")
            if operand is call.target and isinstance(error, ArithmeticError | Warning):
                tracer._held.buffer.released = f"{code_of(call)} was cut short"  # after the write
                self._leak(tracer._held.buffer.released)

    def _follow_masks(self, held: Held, call: Call | None) -> None:
        operands = operands_in((call.args, call.kwargs)) if call else ()
        overwritten = call.target.step if call and call.target else None
        arrays = {o.step.number: o.value for o in operands if o.step is not overwritten}
        self.journal.masking.note(held.step, memory_of(held.value), arrays)

    def _check(self, call: Call, held: Held, args: Any, given: list[Any]) -> None:
        step = held.step
        self.journal.remark(step.number, remarks.on_result(call, step.effect, args, held.value))
        is_moved = step.effect.kind in ("move", "sort") and "dtype" not in call.kwargs
        if not is_moved and step.effect.kind != "new":
            made = checks.specials_in([memory_of(held.value)])
            self.journal.note_specials(step.number, made, lambda: checks.specials_in(given))

    def _check_write(
        self,
        call: Call,
        target: Tracer,
        args: Any,
        given: list[Any],
        frames: list[FrameType],
    ) -> None:
        held, journal = target._held, self.journal
        if call.path != "setitem":
            self._check(call, held, args, given)
            return
        value = call.args[2]
        is_read_back = type(value) is Operand and value.step.in_place
        found = remarks.on_assignment(args[0], args[1], args[2], is_read_back)
        frame = users_frame(frames)
        if frame and site_of(frame).writes_to_temporary and held.buffer.number not in journal.names:
            found |= checks.lost_write(journal.steps[held.buffer.number])
        journal.remark(held.step.number, found)

    def _read_arguments(
        self, call: Call, tracers: dict[Operand, Tracer], frames: list[FrameType]
    ) -> str:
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
        names, within = inspect_frames(frames, [leaf for leaf, _ in nameless])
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
        self,
        call: Call,
        tracers: dict[Operand, Tracer],
        result: Any,
        within: str,
        frames: list[FrameType],
    ) -> Any:
        several = isinstance(result, list | tuple)
        arrays = list(result) if several else [result]
        on_numbers = any(type(operand.value) in _NUMBERS for operand in tracers)
        code = code_of(call)
        if not all(is_array(a) or (on_numbers and type(a) in _NUMBERS) for a in arrays):
            if not (type(result) is bool and self.only_chooses("bool()")):
                self._leak(f"{code} gave a {type(result).__name__}, which cannot be traced")
            return result if type(result) in _NUMBERS else self._untraced(call, tracers, result)
        traced = []
        for position, value in enumerate(arrays):
            effect = self._effect(call, np.shape(value), position if several else None, frames)
            step_code = f"{code}[{position}]" if several else code
            buffer = self._buffer_holding(value, call, tracers)
            held = self.keeper.add(
                call.name, step_code, value, effect, buffer, within=within, turn=self._turn
            )
            self._follow_masks(held, call)
            self._check(call, held, values_in(call.args), remarks.numbers_in(call))
            traced.append(Tracer(self, held))
        return getattr(result, "_make", type(result))(traced) if several else traced[0]

    def _untraced(self, call: Call, tracers: dict[Operand, Tracer], result: Any) -> Any:
        """A foreign result may wrap the caller's memory, so it is made again on a private copy."""
        is_borrowed = any(tracer._held.buffer.borrowed for tracer in tracers.values())
        for operand, tracer in tracers.items():
            operand.value = self.release(tracer, call.name)
        if not is_borrowed:
            return result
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
            self._follow_masks(held, call)
            held.buffer.writes.append(held.step)
            held.writes_seen = len(held.buffer.writes)
        written = {id(target.value): tracers[target] for target in effects if target.traced}
        if any(is_array(leaf) and id(leaf) not in written for leaf in leaves(result)):
            self._leak(f"{code} gave an array that is not traced")
        return mapped(result, lambda leaf: written.get(id(leaf), leaf))

    def _revise(self, held: Held, name: str, code: str, effect: Effect, in_place: bool) -> None:
        new = self.keeper.add(
            name, code, held.value, effect, held.buffer, in_place=in_place, turn=self._turn
        )
        self.journal.revises[new.step.number] = held.step.number
        held.step = new.step

    def _leak(self, reason: str) -> None:
        self.leak = self.leak or reason
