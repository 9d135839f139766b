"""Runs each operator on the real tensors, and writes down what it did."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FrameType
from typing import Any

import torch

from ndviz.tracing import operations
from ndviz.tracing.call import leaves, mapped
from ndviz.tracing.code import reference
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.internal import call_for_user, is_internal
from ndviz.tracing.memory import seen_again, touches
from ndviz.tracing.naming import inspect_frames
from ndviz.tracing.sites import frames_below, is_users, package_of, site_of
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.torch import private, remarks, rules
from ndviz.tracing.torch.dispatch import Operators, Origins
from ndviz.tracing.torch.guard import Guard, is_plain
from ndviz.tracing.torch.operator import Operator, signature_of
from ndviz.tracing.torch.tensors import (
    Held,
    Tensors,
    dtype_of,
    layout_of,
    shape_of,
    specials_of,
    values_of,
)

_READERS = ("tolist", "numpy")
_CONVERSIONS = {
    "__array__": "a conversion to NumPy",
    "__dlpack__": "DLPack",
    "__reduce_ex__": "pickle",
}
_READS_ITEMS = {"tensor", "as_tensor", "asarray", "new_tensor"}
_HANDOVERS = {"start", "submit", "put", "put_nowait"}
_THREADING = {"threading", "concurrent", "queue", "multiprocessing"}


def _owns_memory(tensor: Any) -> bool:
    return bool(tensor.untyped_storage().resizable())


def _has_values(tensor: Any) -> bool:
    return is_plain(tensor) and not private.is_implicit_zeros(tensor)


def _hands_over(frame: FrameType) -> bool:
    """Whether the function gives work to another thread. A progress bar's own does not count."""
    caller = frame
    while caller.f_back and package_of(caller) in _THREADING:
        caller = caller.f_back
    is_own = is_users(caller.f_code.co_filename) or package_of(caller) in ("torch", "joblib")
    return caller is not frame and is_own


class Recorder:
    def __init__(self, grouping: Grouping, top: FrameType | None) -> None:
        self.grouping, self.journal = grouping, grouping.journal
        self.tensors, self.guard = Tensors(), Guard()
        self.origins = Origins(top, self.guard.note_model)
        self.leak = ""
        """How values of an input first left the trace. Any later constant may hold them."""
        self.used_numpy = False
        self.fault: Exception | None = None
        """An error of the recorder's own. PyTorch may swallow it, as `x * 2` does a TypeError."""
        self._mode, self._top = Operators(self._handle), top
        self._is_busy = self._has_lone_value = self._has_threads = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        # `tolist` and `numpy` run no operator, so only a profiler sees values leave by them.
        is_free = sys.getprofile() is None
        if not is_free:
            self.leak = "a profiler is running, which hides where values go"
        try:
            with self._mode.running():
                if is_free:
                    sys.setprofile(self._notice)
                yield
        finally:
            if is_free:
                sys.setprofile(None)
            self.origins.close()
            del self._mode, self._top

    def admit(self, tensor: Any, name: str, effect: Effect, scope: str = "") -> Held:
        """A tensor that no operator of the function made."""
        storage = self.tensors.admit(tensor, len(self.journal.steps), effect.kind != "input")
        layout = layout_of(tensor, storage.number)
        step = self.journal.add(name, layout.shape, dtype_of(tensor), effect, layout, scope=scope)
        self._keep(step, tensor)
        return self.tensors.bind(tensor, Held(step, storage, 0))

    def current(self, tensor: Any) -> Held:
        """A tensor's state, after a step for any writes that reached it through other views."""
        held = self.tensors.find(tensor) or self._outside(tensor)
        storage, old = held.storage, held.step
        writes = [w for w in storage.writes[held.writes_seen :] if touches(w.layout, old.layout)]
        held.writes_seen = len(storage.writes)
        if writes:
            self._revise(held, seen_again(old, writes), tensor)
        # NumPy or another thread may have written to it, and may do so again at any time.
        is_shared = storage.is_shared or self._has_threads
        may_hold_input = self.leak or held.step.number in self.journal.derived
        if is_shared and may_hold_input and not held.step.effect.hides_operands:
            reason = self.leak or f"{reference(old.number)} shares its memory with NumPy"
            self._revise(held, operations.leaked(old.shape, reason), tensor)
        return held

    def check_written(self, tensor: Any) -> Held:
        """Memory that is used though no operator filled it was filled by a kernel of its own."""
        held = self.current(tensor)
        if held.storage.is_blank and not held.storage.writes and held.step.size:
            reason = "an empty tensor is used, which only code outside PyTorch can have filled"
            self._revise(held, operations.leaked(held.step.shape, reason), tensor)
        return held

    def _outside(self, tensor: Any) -> Held:
        shape, storage = shape_of(tensor), self.tensors.storage(tensor)
        _, name = self.origins.parameters.get(id(tensor), (None, ""))
        effect = Effect("outside", operations.unnamed(shape))
        if storage is not None and not storage.is_outside:
            effect = operations.leaked(shape, "a view was made without an operator")
        elif self.leak and not name and is_plain(tensor) and not _owns_memory(tensor):
            effect = operations.leaked(shape, self.leak)  # `frombuffer` runs no operator.
        self.guard.note_tensor(tensor)
        held = self.admit(
            tensor, "constant", effect, name and (self.grouping.group.origin.scope or name)
        )
        if name:
            self.journal.names[held.step.number] = name
        return held

    def _revise(self, held: Held, effect: Effect, tensor: Any) -> None:
        old, grouping = held.step, self.grouping
        if any(map(grouping.is_own, (old.number, *effect.operands))):
            for number in effect.operands:
                grouping.read(self.journal.steps[number])
            held.step = grouping.add(old.shape, old.dtype, effect, old.layout)
        else:
            for number in (old.number, *effect.operands):
                grouping.keep(number)
            code, turn = reference(old.number), grouping.group.origin.turn
            held.step = self.journal.add(
                "update", old.shape, old.dtype, effect, old.layout, code, turn=turn
            )
        self.journal.revises[held.step.number] = old.number
        self._keep(held.step, tensor)

    def _keep(self, step: Step, tensor: Any, operands: dict[int, Any] | None = None) -> None:
        """`operands` has the tensors that it was made from, by step number."""
        if _has_values(tensor):
            self.journal.masking.note(step, tensor, operands or {})
        if self.grouping.wants_values(step) and is_plain(tensor) and not step.dtype.hasobject:
            self.journal.values[step.number] = values_of(tensor)
        self._has_lone_value |= step.size == 1 and step.number in self.journal.derived

    def _handle(self, overload: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._is_busy or not hasattr(overload, "_schema") or overload.namespace == "profiler":
            return call_for_user(overload, *args, **kwargs)
        profiler = sys.getprofile() == self._notice
        if profiler:
            sys.setprofile(None)
        try:
            if origin := self.origins.new_call():
                self.grouping.begin(origin)
            return self._record(overload, args, kwargs)
        except Exception as error:
            if is_internal(error):
                self.fault = self.fault or error
            raise
        finally:
            if profiler:
                sys.setprofile(self._notice)

    def _record(self, overload: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        signature, site = signature_of(overload), self.grouping.group.origin.site
        given = signature.bind(args, kwargs)
        if signature.name == "detach" and not (site and site.name in ("detach", "detach_", "data")):
            result, held = (
                call_for_user(overload, *args),
                self.tensors.find(args[0]),
            )  # Autograd's own doing.
            if held is not None:
                self.tensors.bind(result, held)
            return result
        if signature.name == "lift_fresh" and self.tensors.find(args[0]) is None:
            return self._lifted(call_for_user(overload, *args))
        if signature.name == "copy" and self._is_same(*args[:2]):  # the end of `x[0] += 1`
            return call_for_user(overload, *args, **kwargs)
        helds = {id(x): self.current(x) for x in leaves(given) if isinstance(x, torch.Tensor)}
        targets = signature.targets(given)
        if not (overload.is_view or signature.name.endswith("_like") or "new_" in signature.name):
            for tensor in (
                x for x in leaves(given) if id(x) in helds and id(x) not in map(id, targets)
            ):
                self.check_written(tensor)
        self._learn_names(given, helds)
        steps = mapped(given, lambda x: helds[id(x)].step if isinstance(x, torch.Tensor) else x)
        op = Operator(
            overload, signature, steps, self._prepare(signature, given, targets), self.grouping
        )
        before = specials_of(leaves(given)) if targets and not signature.only_reshapes else None
        result = call_for_user(overload, *args, **kwargs)
        op.results = [x for x in leaves(result) if isinstance(x, torch.Tensor)]
        if not op.results and result is not None:
            self._note_item(helds)
        made = self._record_results(op, helds, targets)
        for step, tensor in made:
            remarks.check(op, step, tensor, before, self.journal)
        shown = [step for step, _ in made[: 1 if op.name in rules.ONE_RESULT else None]]
        self.grouping.note(op.name, op.explicit, self._as_written(shown, helds, targets))
        return result

    def _is_same(self, a: Any, b: Any) -> bool:
        storage = self.tensors.storage(a) if isinstance(b, torch.Tensor) else None
        is_shared = (
            storage is not None and storage is self.tensors.storage(b) and a.dtype == b.dtype
        )
        return is_shared and layout_of(a, 0) == layout_of(b, 0) and a.is_conj() == b.is_conj()

    def _learn_names(self, given: dict[str, Any], helds: dict[int, Held]) -> None:
        steps = {key: held.step for key, held in helds.items()}
        fresh = {key: s for key, s in steps.items() if not self.grouping.is_own(s.number)}
        nameless = [
            x
            for x in leaves(given)
            if id(x) in fresh and fresh[id(x)].number not in self.journal.names
        ]
        names = inspect_frames(self.origins.frames, nameless)[0] if nameless else {}
        for key, name in names.items():
            self.journal.names[fresh[key].number] = name
        for step in fresh.values():
            self.grouping.read(step)

    def _prepare(self, signature: Any, given: dict[str, Any], targets: list[Any]) -> dict[str, Any]:
        """Save what is about to be written over. Gives the arguments as they are before that."""
        written = [self.tensors.storage(tensor) for tensor in targets]
        for tensor, storage in zip(targets, written, strict=True):
            if storage is not None and storage.is_outside and signature.only_reshapes:
                self.guard.before_reshaping(tensor)
            elif storage is not None and storage.is_outside:
                self.guard.before_write(tensor)

        to_integers = any(not tensor.is_floating_point() for tensor in targets)

        def as_before(x: Any) -> Any:
            # Rules read indices and masks, and remarks read all that goes into integers.
            is_read = isinstance(x, torch.Tensor) and (to_integers or not x.is_floating_point())
            return x.clone() if is_read and self.tensors.storage(x) in written else x

        return mapped(given, as_before) if targets else given

    def _record_results(
        self, op: Operator, helds: dict[int, Held], targets: list[Any]
    ) -> list[tuple[Step, Any]]:
        made = []
        operands = {
            step.number: tensor
            for step, tensor in zip(leaves(op.arguments), leaves(op.tensors), strict=True)
            if isinstance(step, Step) and _has_values(tensor) and id(tensor) not in map(id, targets)
        }
        unreturned = [x for x in targets if all(x is not own for own in op.results)]
        for position, tensor in enumerate([*op.results, *unreturned]):
            shape, old = shape_of(tensor), helds.get(id(tensor))
            is_target = old is not None and any(tensor is x for x in targets)
            if (
                position
                and op.name in rules.ONE_RESULT
                and not (is_target or op.name in rules.ALL_MAPPED)
            ):
                effect = rules.no_rule(op, shape, "beyond its first result")
            else:
                effect = self._effect(op, shape, position)
            storage = self.tensors.admit(tensor, len(self.journal.steps), False)
            storage.is_blank |= "empty" in op.name
            in_place = is_target and not self.grouping.is_own(storage.number)
            layout = layout_of(tensor, storage.number)
            step = self.grouping.add(shape, dtype_of(tensor), effect, layout, in_place)
            if is_target and not op.signature.only_reshapes:
                storage.writes.append(step)
                if storage.is_shared and step.number in self.journal.derived:
                    self.leak = self.leak or "a tensor that NumPy shares was written to"
            base = next((h for h in helds.values() if h.storage is storage), None)
            if base and self.grouping.is_own(base.step.number):
                base = base.base
            held = Held(step, storage, len(storage.writes), None if base is old else base)
            if old is not None and is_target:
                self.journal.revises[step.number] = old.step.number
                old.step, old.storage, old.writes_seen, held = step, storage, held.writes_seen, old
            self.tensors.bind(tensor, held)
            self._keep(step, tensor, operands)
            made.append((step, tensor))
        return made

    def _as_written(
        self, steps: list[Step], helds: dict[int, Held], targets: list[Any]
    ) -> list[Step]:
        """`x[0] = 1` writes through a view that the user never sees, so its step is all of `x`."""
        site = self.grouping.group.origin.site
        if not (steps and targets and site and site.symbol == "[]="):
            return steps
        held, write = helds[id(targets[0])], steps[0]
        base = held.base if self.grouping.is_own(self.journal.revises[write.number]) else None
        if base is not None and not base.step.layout.may_overlap:
            old = base.step
            base.step = self.grouping.add(
                old.shape, old.dtype, seen_again(old, [write]), old.layout, True
            )
            base.writes_seen, base.storage.writes[-1] = len(base.storage.writes), base.step
            self.journal.revises[base.step.number] = old.number
            sizes = (
                tuple(n // old.layout.itemsize for n in own)
                for own in (old.layout.strides, [old.layout.offset])
            )
            strides, (offset,) = sizes
            self._keep(base.step, targets[0].as_strided(old.shape, strides, offset))
            write = base.step
        remarks.check_assignment(write, site, self.grouping)
        return [write]

    def _effect(self, op: Operator, shape: tuple[int, ...], position: int) -> Effect:
        effect = rules.effect_of(op, shape, position)
        if effect is None:
            effect = self._decomposed(op, shape, position)
        site = self.grouping.group.origin.site
        if self.leak and (numbers := op.numbers):
            is_library = site is not None and package_of(self.origins.caller) == "torch"  # type: ignore[arg-type]
            if not (is_library or (site and site.spells_out(numbers))):
                return replace(
                    effect, kind="unknown", cells=None, reason=self.leak, hides_operands=True
                )
        return effect

    def _decomposed(self, op: Operator, shape: tuple[int, ...], position: int) -> Effect:
        """Run the operator again as simpler ones, for their map alone: the values stay its own."""
        if op.parts is None:
            op.parts, state = [], (self.leak, len(self.grouping.group.operations))
            if decompose := rules.decomposition_of(op):
                fault = self.fault
                with suppress(Exception), self._mode:
                    op.parts = [x for x in leaves(decompose()) if isinstance(x, torch.Tensor)]
                self.fault = fault  # Only this operator's map is lost.
            self.leak, self.grouping.group.results = state[0], []
            del self.grouping.group.operations[state[1] :]
        if position < len(op.parts) and shape_of(op.parts[position]) == shape:
            step = self.current(op.parts[position]).step
            return operations.reshaped(step, shape, "copy")
        return rules.no_rule(op, shape)

    def _lifted(self, tensor: Any) -> Any:
        """A tensor made from Python's or NumPy's values, which may have been an input's."""
        site, shape = self.grouping.group.origin.site, shape_of(tensor)
        reason = self.leak
        if (
            site
            and self._has_lone_value
            and (site.name in _READS_ITEMS or site.name.endswith("Tensor"))
        ):
            reason = reason or self._items_read()
        is_written_out = site is not None and site.is_literal
        effect = (
            operations.leaked(shape, reason)
            if reason and not is_written_out
            else operations.new(shape)
        )
        is_borrowed = not _owns_memory(tensor)  # from a NumPy array
        storage = self.tensors.admit(tensor, len(self.journal.steps), is_borrowed)
        step = self.grouping.add(shape, dtype_of(tensor), effect, layout_of(tensor, storage.number))
        storage.is_shared = is_borrowed
        self.tensors.bind(tensor, Held(step, storage, 0))
        self._keep(step, tensor)
        self.grouping.note("tensor", (), [step])
        return tensor

    def _items_read(self) -> str:
        """`torch.tensor([a, b])` reads tensors of one cell without running an operator."""
        frame = self.origins.caller
        assert frame is not None
        node = site_of(frame).node
        data = node.args[0] if isinstance(node, ast.Call) and node.args else None
        if data and not any(isinstance(n, ast.Call | ast.comprehension) for n in ast.walk(data)):
            variables = {**frame.f_globals, **frame.f_locals}
            values = [variables.get(n.id) for n in ast.walk(data) if isinstance(n, ast.Name)]
            if all(isinstance(leaf, int | float | range) for leaf in leaves(values)):
                return ""
        return "torch.tensor reads values out of the trace, where torch.stack would keep them"

    def _note_item(self, helds: dict[int, Held]) -> None:
        """An operator gave a Python number."""
        site = self.grouping.group.origin.site
        chooses = site and (
            site.is_condition or site.symbol == "[]" or site.name in ("range", "one_hot")
        )
        # PyTorch's own checks, such as those of a distribution's arguments, only choose too.
        asker = next((f for f in frames_below(self._top)[::-1] if package_of(f) != "ndviz"), None)
        chooses = chooses or (asker and site_of(asker).is_condition)
        is_printed = any(frame.f_code.co_name == "__format__" for frame in self.origins.frames)
        for held in () if chooses or is_printed else helds.values():
            self._note_leak(held, f"{site.name}()" if site and site.name else "a Python number")

    def _note_leak(self, held: Held, how: str) -> None:
        self.grouping.keep(held.step.number)
        reason = f"the values of {reference(held.step.number)} left the trace through {how}"
        if held.step.number in self.journal.derived:
            self.leak = self.leak or reason

    def _notice(self, frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call":
            if event == "call" and frame.f_code.co_name in _HANDOVERS and _hands_over(frame):
                self._has_threads = True
                self.leak = self.leak or "work was handed to another thread, which is not followed"
            return
        if not isinstance(getattr(function, "__self__", None), torch.Tensor):
            if function is private.TO_DLPACK and is_users(frame.f_code.co_filename):
                self.leak = self.leak or "a tensor left the trace through DLPack"
            return
        name, conversion = function.__name__, _CONVERSIONS.get(frame.f_code.co_name)
        is_direct = package_of(frame) not in ("torch", "ndviz") or is_users(
            frame.f_code.co_filename
        )
        if not (conversion or (is_direct and name in _READERS)):
            return
        if self.tensors.storage(function.__self__) is None:
            return
        self._is_busy = True
        try:
            held = self.current(function.__self__)
            variables, _ = inspect_frames(frames_below(self._top), [function.__self__])
            for variable in variables.values():
                self.journal.names.setdefault(held.step.number, variable)
            if held.step.number in self.journal.derived:
                self.used_numpy |= frame.f_code.co_name == "__array__"
                self._note_leak(held, conversion or f".{name}()")
            held.storage.is_shared |= name != "tolist"
            if name != "tolist" and held.storage.is_outside:
                self.guard.before_write(function.__self__)
        finally:
            self._is_busy = False
